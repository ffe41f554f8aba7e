"""`quality` entries to rules."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import Field, Value, is_repeated
from gatekeeper.contract.model.findings import AlreadyReportedError, Code, NotEnforceableError, RefusalError
from gatekeeper.contract.model.references import RUN_BY_CHECK
from gatekeeper.contract.model.rules import (
    Check,
    Condition,
    Key,
    Offenders,
    OnlyWritten,
    Operator,
    Present,
    Query,
    RowCount,
    Rule,
    Test,
    Window,
    tolerates_none,
)
from gatekeeper.contract.odcs import vocabulary
from gatekeeper.contract.odcs.custom import CustomProperties, read_custom
from gatekeeper.contract.odcs.fields.properties import allowed_values, listed
from gatekeeper.contract.odcs.rules import conditions
from gatekeeper.contract.odcs.rules.conditions import implied_rule, only_written
from gatekeeper.contract.odcs.rules.entries import SchemaObject, labelled, with_unit
from gatekeeper.contract.odcs.rules.references import TARGET_KEYS, integrity
from gatekeeper.contract.odcs.rules.thresholds import (
    PERCENT_UNITS,
    file_thresholds,
    has_threshold,
    is_percent,
    read_counts,
    read_thresholds,
)
from gatekeeper.contract.operands import named_field
from gatekeeper.contract.values.parse import read_value
from gatekeeper.contract.yaml.node import Node, suggestion

METRIC_DIMENSIONS = {
    "nullValues": "completeness",
    "missingValues": "completeness",
    "invalidValues": "conformity",
    "duplicateValues": "uniqueness",
    "rowCount": "coverage",
    "freshness": "timeliness",
    "validValues": "conformity",
    "regex": "conformity",
    "between": "accuracy",
}
_METRICS = {name.lower(): name for name in METRIC_DIMENSIONS} | {
    "nullcount": "nullValues",
    "nullcheck": "nullValues",
    "missingcount": "missingValues",
    "invalidcount": "invalidValues",
    "duplicatecount": "duplicateValues",
    "pattern": "regex",
}
_ARGUMENTS = {
    "missingValues": ("missingValues",),
    "duplicateValues": ("properties",),
    **dict.fromkeys(("invalidValues", "validValues", "regex"), ("validValues", "pattern")),
}
_SQL_PLACEHOLDERS = ("object", "model", "table", "property", "field", "column")


def read_quality(owner: SchemaObject, field: Field) -> list[Rule]:
    declared, rules = owner.declarations[field.path], []
    for node in declared.node["quality"].mappings():
        entry = _QualityEntry(owner, field, node, read_custom(node, "rule", declared.custom))
        node.unknown_keys(entry.known_keys)
        if not (test := conditions.read_test(node, partial(conditions.forgiving, field, node, entry.test))):
            continue
        counts_rows = isinstance(test, Window) and isinstance(test.measure, RowCount)
        kind = "rowCount" if counts_rows else entry.kind
        rule = implied_rule(node, field.path, kind, test, METRIC_DIMENSIONS.get(kind, "consistency"))
        rules.append(labelled(rule, node, entry.custom, vocabulary.RULE_MEANING, entry.known_keys))
    return rules


@dataclass(frozen=True)
class _QualityEntry:
    owner: SchemaObject
    field: Field
    node: Node
    custom: CustomProperties

    @property
    def kind(self) -> str:
        declared = self.node["type"].word()
        if declared in ("text", "custom", "sql"):
            return declared
        if metric := (self.node["metric"] or self.node["rule"]).text():
            return _METRICS.get(metric.lower().replace("_", ""), metric)
        return "sql" if self.node["query"] else "custom" if self.node["engine"] else "rule"

    @property
    def known_keys(self) -> frozenset[str]:
        return vocabulary.RULE.union(TARGET_KEYS if self.kind == "referentialIntegrity" else ())

    @property
    def _unknown_operator(self) -> str:
        stated = (key for key in self.node.names() if key.lower().startswith("must"))
        return next((key for key in stated if key not in self.known_keys), "")

    def test(self) -> Test:
        test = self._by_kind()
        if typo := self._unknown_operator:  # Enforcing the rest would pass for the whole promise.
            raise NotEnforceableError(f"the operator {typo!r} is not known")
        return test

    def _by_kind(self) -> Test:
        node, kind = self.node, self.kind
        if kind == "text":
            return only_written(node, "it is text, for people to read", expected=True)
        if kind == "custom":
            return only_written(node, f"it is for the engine {node['engine'].prose()!r}", expected=True)
        if kind == "sql":
            return self._registered_sql() if node.context.is_registered else self._sql()
        if kind == "rule":
            raise NotEnforceableError("it names no metric or query, so there is nothing to measure")
        if kind == "referentialIntegrity":
            return integrity(node, self.owner, self.field, self.custom)
        if kind not in METRIC_DIMENSIONS:
            raise NotEnforceableError(
                f"the metric {kind!r} is not known; {suggestion(kind, METRIC_DIMENSIONS)}".rstrip("; ")
            )
        if node["rule"] and node.context.api_version >= (3, 1):
            node["rule"].warn(Code.NONSTANDARD, f"rule: {node['rule'].text()} is the ODCS v3.0 spelling", "use metric")
        if unknown := node["arguments"].unknown_keys(_ARGUMENTS.get(kind, ())):
            raise NotEnforceableError(f"the argument {unknown[0]!r} is not known")
        return self._library(kind)

    def _library(self, kind: str) -> Test:
        if kind == "rowCount":
            return self._row_count()
        if kind == "freshness":
            limits = read_thresholds(self.node, self._seconds)
            # A bare duration is a limit: nobody promises to be exactly that stale.
            limits = tuple(
                replace(each, operator=Operator.AT_MOST) if each.operator is Operator.EQUAL else each for each in limits
            )
            return self.owner.freshness(self.node, self.custom, self.field, limits)
        if kind == "duplicateValues":
            return self._counted(self._key())
        if not self.field.path:
            raise NotEnforceableError(f"{kind} belongs on a property, not on the object")
        if kind in ("nullValues", "missingValues"):
            return self._counted(Check(self.field.path, (Present(self._missing()),)))
        if kind == "invalidValues":
            return self._counted(Check(self.field.path, self._validity()))
        return self._shorthand(kind)

    def _shorthand(self, kind: str) -> Test:
        operand, field = self.node["mustBe"] or self.node["mustBeBetween"], self.field
        if kind != "between" and (self._valid_values() or self.node["arguments"]["pattern"]):
            check = Check(field.path, self._validity())
            return self._counted(check) if has_threshold(self.node) else check
        if not operand:
            raise NotEnforceableError(f"{kind} needs its value under mustBe")
        if kind == "validValues":
            return Check(field.path, (conditions.one_of(field, listed(operand)),))
        if kind == "regex":
            pattern = operand.exact_text()
            if pattern and len(pattern) > 1 and pattern[0] == pattern[-1] and pattern[0] in "'\"":
                pattern = pattern[1:-1]
            return Check(field.path, (conditions.matches(field, operand, pattern),))
        sides = zip(listed(operand), ("lower", "upper"), strict=False)
        bounds = [conditions.value_bound(field, end, side, inclusive=True) for end, side in sides]  # type: ignore[arg-type]
        if len(listed(operand)) != 2 or conditions.is_empty(*(bounds := conditions.paired(*bounds))):
            raise RefusalError(operand.position, Code.INVALID_RULE, "between needs two values, the smaller first")
        return Check(field.path, tuple(bounds))

    def _valid_values(self) -> Node:
        return self.node["arguments"]["validValues"] or self.node["validValues"]

    def _validity(self) -> tuple[Condition, ...]:
        pattern = self.node["arguments"]["pattern"]
        values = listed(self._valid_values())
        if not values and not pattern:
            values = allowed_values(self.owner.declarations[self.field.path])
        found: list[Condition] = [conditions.one_of(self.field, values)] if values else []
        if pattern:
            found.append(conditions.matches(self.field, pattern, pattern.exact_text()))
        if not found:
            raise NotEnforceableError("it needs validValues or a pattern under arguments")
        return tuple(found)

    def _missing(self) -> frozenset[Value]:
        values = set()
        for entry in listed(self.node["arguments"]["missingValues"]):
            if self.field.type.comparable and (text := entry.exact_text()) is not None:
                try:
                    values.add(read_value(self.field, text))
                except ValueError:
                    continue  # Such as "N/A" for an integer, which no record can hold.
        return frozenset(values)

    def _key(self) -> Key:
        named = listed(self.node["arguments"]["properties"])
        within = self.field if self.field.children else self.owner.record
        fields = [named_field(within, entry, entry.text()) for entry in named]
        if not fields and not self.field.path:
            raise NotEnforceableError("on an object, duplicateValues needs arguments.properties")
        return conditions.key(fields or [self.field], self.custom)

    def _is_percent(self) -> bool:
        unit = self.node["unit"].word()
        if unit not in ("", "row", "rows", "count", "records", *PERCENT_UNITS):
            raise NotEnforceableError(f"the unit {unit!r} is neither rows nor percent")
        return is_percent(self.node)

    def _counted(self, test: Check | Key) -> Test:
        percent, limits = self._is_percent(), read_counts(self.node)
        if tolerates_none(limits, percent=percent):
            return test
        return self.owner.window(self.custom, Offenders(test, percent), limits)

    def _row_count(self) -> Window:
        if self._is_percent():
            raise NotEnforceableError("a row count can't be a percentage")
        limits = read_thresholds(self.node, literals.number)
        window = self.owner.window(self.custom, RowCount(), limits)
        if window.length_ms and not self.custom.nearest("gatekeeper.window") and not self.owner.frequency_ms:
            fix = "set the custom property gatekeeper.window, or a frequency under slaProperties"
            self.node.warn(Code.ASSUMED_WINDOW, "no window is stated, so rows are counted per hour", fix)
        return window

    def _seconds(self, text: str) -> Fraction:
        return Fraction(literals.duration_ms(with_unit(text, self.node["unit"].text())), 1000)

    def _registered_sql(self) -> Test:
        """More SQL is understood with each release, and with it faults that were not seen at registration."""
        findings, known = self.node.context.findings, len(self.node.context.findings)
        try:
            return self._sql()
        except RefusalError as refusal:
            raise NotEnforceableError(refusal.finding.message) from None
        except AlreadyReportedError:
            reason = findings[-1].message
            del findings[known:]
            raise NotEnforceableError(reason) from None

    def _sql(self) -> Test:
        from gatekeeper.contract.sql import query as sql

        place = self.node["query"]
        if not place:
            raise NotEnforceableError("it has no query")
        if (text := place.exact_text(_SQL_PLACEHOLDERS)) is None:
            raise AlreadyReportedError
        if is_repeated(self.field.path):
            raise NotEnforceableError("SQL can't read the fields of an array's items")
        try:
            query = sql.read_query(text, place, self.owner.record, self.owner.names, self.field.path)
            if isinstance(query, RowCount):
                return self._row_count()
            if isinstance(query, Check):
                return self._counted(query)
            return self.owner.window(self.custom, query, read_thresholds(self.node, literals.number))
        except NotEnforceableError as reason:
            # A misspelled operator is reported by the caller, and must not leave half of a rule to run.
            if self._unknown_operator:
                raise
            return self._for_files(sql.filled_in(text, self.field.path), reason)

    def _for_files(self, text: str, reason: NotEnforceableError) -> OnlyWritten:
        from gatekeeper.contract.sql import query as sql

        on_files: Query | str
        try:
            sql.read_only_trees(text)
        except NotEnforceableError as refusal:
            return replace(only_written(self.node, reason), on_files=str(refusal))
        try:
            on_files = Query(text, *file_thresholds(self.node))
        except NotEnforceableError as lack:
            on_files = str(lack)
        return replace(only_written(self.node, f"{reason}{RUN_BY_CHECK * has_threshold(self.node)}"), on_files=on_files)
