"""The `quality` entries of a Data Contract Specification file, as rules."""

import re

from sqlglot.dialects import DIALECT_MODULE_NAMES

from gatekeeper.contract.model.rules import Operator
from gatekeeper.contract.sql.query import filled_in
from gatekeeper.importers.draft import Element, stated
from gatekeeper.importers.entry import SourceEntry
from gatekeeper.importers.sql.dialects import parses
from gatekeeper.importers.sql.meaning import MATCHES
from gatekeeper.importers.table import TableDraft

_METRICS = ("nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount")
_OLD_METRICS = {"nullCount": "nullValues", "duplicateCount": "duplicateValues", "invalidCount": "invalidValues"}
# The keys that don't change which rows break a rule. Any other may hold a condition.
_HARMLESS = {"id", "tags", "dimension", "businessImpact", "method", "schedule", "scheduler", "config", "links"}
_OPERATORS = {each.value: each.value for each in Operator} | {
    "mustBeGreaterThanOrEqualTo": "mustBeGreaterOrEqualTo",
    "mustBeLessThanOrEqualTo": "mustBeLessOrEqualTo",
}


def add_quality(element: Element, quality: SourceEntry, table: TableDraft, path: str) -> None:
    if quality.is_mapping:
        table.leave_out(f"the {quality['type'].word()} checks, which are for another engine", path)
        return
    for entry in quality.items():
        kind = entry["type"].word().lower() or ("sql" if entry["query"] else "library")
        place = f"on line {entry.position.line}"
        about = stated(**{key: entry[key].word() for key in ("name", "description", "severity")})
        if kind == "sql" and _has_own_patterns(entry):
            table.leave_out(f"the query {place}, because its dialect matches patterns differently", path)
            continue
        if not (rules := _rules(kind, entry)):
            table.leave_out(f"the {kind} quality entry {place}", path)
            continue
        if unknown := [key for key in entry.rest() if key not in _HARMLESS and kind in ("sql", "library")]:
            cause = f"{', '.join(unknown)} may change which rows break it"
            table.leave_out(f"the quality entry {place}, because {cause}", path)
            continue
        element.setdefault("quality", []).extend(rule | about for rule in rules)
        if kind in ("sql", "library") and rules[0].get("mustBe") != 0:
            table.assume(f"the limit {place} holds for each window, not for a whole table", path)
        for key in entry.rest():
            table.leave_out(f"the key {key} of the quality entry {place}", path)


def _has_own_patterns(entry: SourceEntry) -> bool:
    """Whether the query's dialect matches text otherwise than a rule would, as Snowflake's RLIKE does."""
    if (dialect := entry["dialect"].word().lower()) not in DIALECT_MODULE_NAMES:
        return False
    tree = next(parses(filled_in(entry["query"].needed(), ("field",)), dialect), None)
    matches = tree.find_all(*MATCHES) if tree else ()
    return any(each.args.get("full_match") or dialect in ("mysql", "tsql", "sqlite") for each in matches)


def _rules(kind: str, entry: SourceEntry) -> list[Element]:
    if kind == "text":
        return [{"type": "text"}]
    if kind == "custom":
        engine, code = entry["engine"].word(), entry["implementation"].data() or entry["specification"].data()
        body = code if isinstance(code, dict | str) else {"checks": code}
        return [{"type": "custom", "engine": engine, "implementation": body}] if engine and code else []
    if kind == "sql":
        query = re.sub(r"\$?\{(model|table)\}", "{object}", entry["query"].needed())
        rule: Element = {"type": "sql", "query": re.sub(r"\$?\{(field|column)\}", "{property}", query)}
    else:
        metric = entry["metric"].word() or entry["rule"].word()
        if kind != "library" or (metric := _OLD_METRICS.get(metric, metric)) not in _METRICS:
            return []
        rule = stated(metric=metric, arguments=entry["arguments"].data(), unit=entry["unit"].word())
    # The standard allows one operator to a rule.
    return [
        rule | limit for key, operator in _OPERATORS.items() if entry[key] for limit in _limits(operator, entry[key])
    ]


def _limits(operator: str, limit: SourceEntry) -> list[Element]:
    if "Between" not in operator:
        return [{operator: limit.number()}]
    if len(ends := [each.number() for each in limit.items()]) != 2:
        raise limit.refusal(f"{operator} needs two numbers")
    if operator == "mustNotBeBetween":
        return [{operator: ends}]
    # Here the range includes its ends, and in ODCS it doesn't.
    return [{"mustBeGreaterOrEqualTo": ends[0]}, {"mustBeLessOrEqualTo": ends[1]}]
