"""The rules that a check of files doesn't run: those that need a topic or Avro, and those that the user skips."""

from collections.abc import Iterable

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Kind, show_path
from gatekeeper.contract.model.rules import Age, OnlyWritten, Rule, Window
from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.engine.rules.columns import over_values
from gatekeeper.errors import UsageError
from gatekeeper.files.row_flags import active_rules

NEEDS_AVRO = "the field's avroSchema can be checked only in an Avro file"
BUILT_IN = {"malformed": "must be well-formed", "schema": "must have the contract's fields and types"}


class NotRunError(Exception):
    """The rule can't be judged on this data. It is listed with the reason, and never as passed."""


def beyond_files(topic: Topic, promises: Iterable[Rule] = ()) -> dict[str, str]:
    """The rules that can't be checked on any file, by id, with the reason. They are listed, and fail nothing."""
    reasons, active = {}, {rule.id for rule in (*active_rules(topic), *promises)}
    for rule in (*topic.rules, *promises):
        test = rule.test
        if isinstance(test, OnlyWritten) and not test.on_files:
            reasons[rule.id] = test.reason
        elif rule.id not in active:
            reasons[rule.id] = "the object is a changelog, so a second row with the same key is an update"
        elif isinstance(test, Window) and test.measure == Age():
            reasons[rule.id] = "it is judged on the Kafka timestamp, which only a topic has"
    return reasons


def schema_rule_id(field: str) -> str:
    """The id by which one field's part of the rule `schema` is reported and skipped."""
    return f"schema ({field})"


def avro_schema_fields(topic: Topic) -> dict[str, Field]:
    """The fields that state an avroSchema, by `schema_rule_id`."""
    return {schema_rule_id(show_path(each.path)): each for each in topic.record.walk() if each.type.kind is Kind.OPAQUE}


def has_values(field: Field, frame: pl.DataFrame) -> bool:
    return bool(frame.select(over_values(field.path, pl.Expr.is_not_null, lambda each: each.list.any()).any()).item())


def require_skippable(skip: Iterable[str], topic: Topic, rules: Iterable[Rule]) -> None:
    known = {*(rule.id for rule in rules), *avro_schema_fields(topic)}
    for name in skip:
        if name in known:
            continue
        if name.partition(" (")[0] in BUILT_IN:
            raise UsageError(f"{name!r} can't be skipped: the other rules need values of the contract's types")
        fix = suggestion(name, sorted(known)) or "`gatekeeper coverage` lists the ids"
        raise UsageError(f"the contract has no rule {name!r} to skip: {fix}")
