"""A topic's rules as a pandera schema, whose checks are the service's own expressions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.api.base.checks import CheckResult
from pandera.config import ValidationDepth, config_context
from pandera.constants import CHECK_OUTPUT_KEY
from pandera.errors import SchemaError, SchemaErrors

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Field, Path, is_repeated
from gatekeeper.contract.model.rules import PASSING_SEVERITIES, Check, Key, OnlyWritten, Rule, Window
from gatekeeper.engine.rules.violations import Explainer, demand
from gatekeeper.files.columns.conform import conform, numbered
from gatekeeper.files.marks import broken, marked, rules_of
from gatekeeper.files.scope import NEEDS_AVRO, beyond_files, has_values, opaque_fields, require_skippable, without_rules
from gatekeeper.files.table import ROW, WHOLE_FILE, Table
from gatekeeper.files.verdicts import NotRunError, window_verdict
from gatekeeper.formats.widening import widened

Judge = Callable[[pl.LazyFrame], pl.LazyFrame | str | None]
"""Gives each row's reason for failing, or null; or one reason for the whole frame, or None."""

_REASON = "failure_case"


def pandera_schema(topic: Topic, skip: Collection[str] = ()) -> pa.DataFrameSchema:
    """The frame is one window. `metadata["not_run"]` gives the reason for each rule that the schema can't judge.

    Such a rule fails every frame, unless it is skipped, only warns, or is one that no frame could show.
    """
    if isinstance(skip, str):
        raise TypeError(f"skip takes a list of rule ids, such as {[skip]}")
    topic = widened(topic)
    require_skippable(skip, topic, topic.rules)
    left_out = beyond_files(topic) | dict.fromkeys(skip, "it is skipped")
    written = {rule.id: _why_not_run(rule.test) for rule in topic.rules if isinstance(rule.test, OnlyWritten)}
    checks = [
        (rule.path, _Named(rule.id, _judge(rule, topic.record), warns=rule.severity in PASSING_SEVERITIES))
        for rule in topic.rules
        if rule.id not in left_out
    ]
    opaque = {name: field for name, field in opaque_fields(topic).items() if name not in skip}
    checks += [(field.path, _Named(name, partial(_judge_opaque, name, field))) for name, field in opaque.items()]
    not_run = written | left_out | dict.fromkeys(opaque, NEEDS_AVRO)
    schema = _ContractSchema(**_parts(topic, checks), metadata={"not_run": not_run})
    schema.topic = without_rules(topic, skip)
    return schema


def failing_rows(topic: Topic, frame: pl.DataFrame) -> dict[str, pl.Series]:
    """By record or key rule, warnings too: the positions in a marked frame that fail it, if any do."""
    rules = [rule for rule in rules_of(topic) if isinstance(rule.test, Check | Key)]
    checks = [(rule.path, _Named(rule.id, _judge(rule, topic.record))) for rule in rules]
    try:
        # PANDERA_VALIDATION_ENABLED is meant for the user's own pipelines, and must not make a file pass.
        with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
            pa.DataFrameSchema(**_parts(topic, checks)).validate(frame, lazy=True)
    except SchemaErrors as failures:
        return {each.check.name: (~each.check_output.to_series()).arg_true() for each in failures.schema_errors}
    return {}


def _parts(topic: Topic, checks: Iterable[tuple[Path, pa.Check]]) -> dict[str, Any]:
    by_column = defaultdict(list)
    for path, check in checks:
        by_column[path[:1]].append(check)
    columns = {
        field.name: pa.Column(checks=by_column[field.path], nullable=True, description=field.description or None)
        for field in topic.record.children
    }
    return {"columns": columns, "checks": by_column[()], "name": topic.name}


class _Named(pa.Check):
    """Its failure cases are reasons. pandera's own would hold the values, which may be classified."""

    def __init__(self, name: str, judge: Judge, *, warns: bool = False) -> None:
        super().__init__(judge, name=name, error=name, raise_warning=warns)
        self.judge = judge

    def __call__(self, check_obj: Any, column: str | None = None) -> CheckResult:
        found = self.judge(check_obj)
        if not isinstance(found, pl.LazyFrame):
            output = pl.LazyFrame({CHECK_OUTPUT_KEY: [found is None], _REASON: [found]})
            # What stands for failing becomes the failure case, and pandera can only list that beside others as text.
            return CheckResult(output, pl.LazyFrame({"passed": [found is None or ""]}), check_obj, None)
        reasons = found.collect().lazy()
        output = reasons.select(pl.col(_REASON).is_null().alias(CHECK_OUTPUT_KEY))
        return CheckResult(output, output.select(pl.all().all()), check_obj, reasons.drop_nulls())


def _worded(error: SchemaError, data: object) -> SchemaError:
    """pandera has no place for the reason why a whole frame fails a check."""
    if error.check_output is not None and _REASON in error.check_output.columns:
        error.failure_cases = error.check_output[_REASON][0]
        error.args = (f"{error.check.name}: {error.failure_cases}",)
    error.data = data
    return error


def _judge(rule: Rule, record: Field) -> Judge:
    test = rule.test
    if isinstance(test, Window):
        return partial(_judge_window, rule, test, record)
    if isinstance(test, OnlyWritten):
        return partial(_known, _not_run(rule.id, _why_not_run(test)))
    reason = pl.lit("must be unique" if isinstance(test, Key) else demand(test))
    if isinstance(test, Check) and not is_repeated(test.path):
        reason += Explainer(rule.id, test, record).evidence.fill_null("")
    return lambda frame: frame.select(pl.when(broken(test, record, frame.collect_schema())).then(reason).alias(_REASON))


def _judge_window(rule: Rule, window: Window, record: Field, frame: pl.LazyFrame) -> str | None:
    try:
        verdict = window_verdict(rule, window, record, frame.collect())
    except NotRunError as reason:
        return _not_run(rule.id, str(reason))
    found = "" if verdict.value is None else f", found {verdict.value}"
    return None if verdict.passed else f"must be {' and '.join(map(str, window.thresholds))}{found}"


def _judge_opaque(name: str, field: Field, frame: pl.LazyFrame) -> str | None:
    return _not_run(name, NEEDS_AVRO) if has_values(field, frame.collect()) else None


def _why_not_run(test: OnlyWritten) -> str:
    return test.on_files if isinstance(test.on_files, str) else "only `gatekeeper check` runs it, on files"


def _not_run(name: str, reason: str) -> str:
    return f"was not run: {reason}. To leave it out, pass skip={[name]} to pandera_schema"


class _ContractSchema(pa.DataFrameSchema):
    """Validates the frame in the layout that rules read, and hands back the caller's own."""

    topic: Topic

    def validate(
        self,
        check_obj: Any,
        head: int | None = None,
        tail: int | None = None,
        sample: int | None = None,
        random_state: int | None = None,
        lazy: bool = False,
        inplace: bool = False,
    ) -> Any:
        if not isinstance(check_obj, pl.DataFrame | pl.LazyFrame):
            raise TypeError("the schema takes a polars DataFrame or LazyFrame; polars.from_pandas converts from pandas")
        if (head, tail, sample) != (None, None, None) or self.drop_invalid_rows:
            raise ValueError("a contract judges all the rows together, so none can be sampled or dropped")
        if self.strict or self.coerce or self.ordered or self.unique:
            raise ValueError("the contract decides on columns, types and keys: state them there")
        # Given a lazy frame, pandera would skip every check.
        given = check_obj.lazy().collect()
        table = conform(numbered(given), self.topic)
        others = given.drop(table.frame.columns, strict=False)
        plain = pa.DataFrameSchema(self.columns, [*_type_checks(table), *self.checks], name=self.name)
        try:
            frame = marked(table, self.topic, now_ms()).with_columns(others)
            plain.validate(frame, lazy=lazy)
        except SchemaError as error:
            raise _worded(error, check_obj) from None
        except SchemaErrors as errors:
            raise SchemaErrors(plain, [_worded(each, check_obj) for each in errors.schema_errors], check_obj) from None
        return check_obj


def _type_checks(table: Table) -> Iterator[pa.Check]:
    reason = pl.format("{}: {}", "field", "message").alias(_REASON)
    for (_, is_misfit), faults in table.faults.group_by("field", pl.col(ROW) == WHOLE_FILE, maintain_order=True):
        reasons = faults.select(ROW, reason).unique(ROW, keep="first")
        by_row = table.frame.select(ROW).join(reasons, on=ROW, how="left", maintain_order="left").select(_REASON)
        yield _Named("schema", partial(_known, reasons[_REASON][0] if is_misfit else by_row.lazy()))


def _known(reasons: pl.LazyFrame | str, frame: pl.LazyFrame) -> pl.LazyFrame | str:
    return reasons
