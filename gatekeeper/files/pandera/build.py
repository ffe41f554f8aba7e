"""From a topic to its pandera schema: a column for each field, and a check for each rule."""

from collections.abc import Collection, Iterator

import pandera.polars as pa

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.rules import OnlyWritten, Rule
from gatekeeper.files.columns.layout import natural_dtype
from gatekeeper.files.not_run import NEEDS_AVRO, avro_schema_fields, beyond_files, require_skippable
from gatekeeper.files.pandera.checks import RuleCheck, SharedTopic, why_not_run
from gatekeeper.files.pandera.schema import ContractColumn, ContractSchema, forbids_duplicates, forbids_nulls
from gatekeeper.formats.widening import widened


def pandera_schema(topic: Topic, skip: Collection[str] = ()) -> pa.DataFrameSchema:
    """The frame is one window. `metadata["not_run"]` gives the reason for each rule that the schema can't judge.

    Such a rule fails every frame, unless it is skipped, only warns, or is one that no frame could show.
    """
    if isinstance(skip, str):
        raise TypeError(f"skip takes a list of rule ids, such as {[skip]}")
    topic = widened(topic)
    require_skippable(skip, topic, topic.rules)
    left_out = beyond_files(topic) | dict.fromkeys(skip, "it is skipped")
    rules = [*topic.rules, *_avro_schema_rules(topic)]
    written = {rule.id: why_not_run(rule.test) for rule in rules if isinstance(rule.test, OnlyWritten)}
    shared = SharedTopic(topic)
    checks = [RuleCheck(rule, shared) for rule in rules if rule.id not in left_out]
    schema = ContractSchema(
        {field.name: _column(field, shared, checks) for field in topic.record.children},
        [check for check in checks if not check.rule.path],
        name=topic.name,
        description=topic.record.description or None,
        metadata={"not_run": written | left_out},
    )
    schema.shared, schema.rule_ids = shared, [check.rule.id for check in checks]
    return schema


def _avro_schema_rules(topic: Topic) -> Iterator[Rule]:
    for name, field in avro_schema_fields(topic).items():
        yield Rule(name, OnlyWritten(NEEDS_AVRO, reads=(field.path,), on_files=NEEDS_AVRO), field.path, "conformity")


def _column(field: Field, shared: SharedTopic, checks: list[RuleCheck]) -> pa.Column:
    own = [check for check in checks if check.rule.path[:1] == field.path]
    return ContractColumn(
        shared=shared,
        field_name=field.name,
        dtype=natural_dtype(field),
        checks=own,
        nullable=not any(forbids_nulls(check.rule, field) for check in own),
        unique=any(forbids_duplicates(check.rule, field) for check in own),
        required=not field.may_be_absent,
        description=field.description or None,
    )
