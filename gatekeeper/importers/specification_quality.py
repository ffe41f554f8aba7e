"""The `quality` entries of a Data Contract Specification file, as rules."""

import re

from gatekeeper.contract.rules import Operator
from gatekeeper.importers.draft import Element
from gatekeeper.importers.elements import stated
from gatekeeper.importers.entry import Entry
from gatekeeper.importers.table import Table

_METRICS = ("nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount")
_OLD_METRICS = {"nullCount": "nullValues", "duplicateCount": "duplicateValues", "invalidCount": "invalidValues"}
_OPERATORS = {each.value: each.value for each in Operator} | {
    "mustBeGreaterThanOrEqualTo": "mustBeGreaterOrEqualTo",
    "mustBeLessThanOrEqualTo": "mustBeLessOrEqualTo",
}


def add_quality(element: Element, quality: Entry, table: Table, path: str) -> None:
    if quality.is_mapping:
        table.leave_out(f"the {quality['type'].word()} checks, which are for another engine", path)
        return
    for entry in quality.items():
        kind = entry["type"].word().lower() or ("sql" if entry["query"] else "library")
        about = stated(**{key: entry[key].word() for key in ("name", "description", "severity")})
        if not (rules := _rules(kind, entry)):
            table.leave_out(f"the {kind} quality entry on line {entry.position.line}", path)
            continue
        element.setdefault("quality", []).extend(rule | about for rule in rules)
        if kind in ("sql", "library") and rules[0].get("mustBe") != 0:
            table.assume(f"the limit on line {entry.position.line} holds for each window, not for a whole table", path)
        for key in entry.rest():
            table.leave_out(f"the key {key} of the quality entry on line {entry.position.line}", path)


def _rules(kind: str, entry: Entry) -> list[Element]:
    if kind == "text":
        return [{"type": "text"}]
    if kind == "custom":
        engine, code = entry["engine"].word(), entry["implementation"].data() or entry["specification"].data()
        body = code if isinstance(code, dict | str) else {"checks": code}
        return [{"type": "custom", "engine": engine, "implementation": body}] if engine and code else []
    if kind == "sql":
        entry["dialect"]  # The common ones are all tried.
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


def _limits(operator: str, limit: Entry) -> list[Element]:
    if "Between" not in operator:
        return [{operator: limit.number()}]
    if len(ends := [each.number() for each in limit.items()]) != 2:
        raise limit.refusal(f"{operator} needs two numbers")
    if operator == "mustNotBeBetween":
        return [{operator: ends}]
    # Here the range includes its ends, and in ODCS it doesn't.
    return [{"mustBeGreaterOrEqualTo": ends[0]}, {"mustBeLessOrEqualTo": ends[1]}]
