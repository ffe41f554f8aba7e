"""What to write for a rule, and where, so that it is standard for the contract's ODCS version."""

import re
from dataclasses import dataclass
from decimal import Decimal
from itertools import product
from typing import Literal

from gatekeeper.contract.model.fields import INSTANTS, NUMBERS, TEXTS, Field, is_repeated
from gatekeeper.contract.model.rules import Operator
from gatekeeper.edit.splice import Entries
from gatekeeper.edit.style import Bare, Data
from gatekeeper.edit.words import ARGUMENTS, BOUNDS, LABELS, NUMBER, OPTIONS, RULE_SETTINGS, number, typed
from gatekeeper.errors import UsageError

_BREAKS_BOUND = {
    **{key: f"{{}} {sign}" for key, sign in zip(BOUNDS, ("<", "<=", ">", ">="), strict=True)},
    "minLength": "LENGTH({}) <",
    "maxLength": "LENGTH({}) >",
}
_LOWER_BOUNDS = (*BOUNDS[:2], "minLength")
_ANY_RULE = ("id", "type", "unit", *LABELS, *RULE_SETTINGS)
_KEYS_BY_TYPE = {
    "library": (*_ANY_RULE, "metric", *ARGUMENTS, *Operator),
    "sql": (*_ANY_RULE, "query", *Operator),
    "custom": (*_ANY_RULE, "engine", "implementation"),
    "text": _ANY_RULE,
}
_NEEDS = {"library": ("metric",), "sql": ("query",), "custom": ("engine", "implementation"), "text": ("description",)}


@dataclass(frozen=True)
class RuleEntries:
    key: Literal["quality", "logicalTypeOptions", "slaProperties", "relationships"]
    entries: Entries


def rule_entries(words: dict[str, str], field: Field, element: str, *, odcs_3_0: bool) -> RuleEntries:
    """`element` is what a service level calls the field. Raises UsageError for words that don't go together."""
    if "freshness" in words:
        return RuleEntries("slaProperties", [_freshness(words, field, element)])
    if "to" in words:
        return RuleEntries("relationships", [_relationship(words, field)])
    if options := [key for key in words if key in OPTIONS]:
        _need_field(field, options[0])
        if len(options) == len(words):
            return RuleEntries("logicalTypeOptions", _options(words, field, odcs_3_0=odcs_3_0))
        words = _range_as_query(words, field, odcs_3_0=odcs_3_0)
    return RuleEntries("quality", [_quality(words, field, odcs_3_0=odcs_3_0)])


def _quality(words: dict[str, str], field: Field, *, odcs_3_0: bool) -> Data:
    arguments = [key for key in ARGUMENTS if key in words]
    kind = words.get("type") or ("sql" if "query" in words else "custom" if "engine" in words else "library")
    _allow_only(words, _KEYS_BY_TYPE[kind], f"a {kind} rule")
    words = ({"metric": ARGUMENTS[arguments[0]]} if arguments else {}) | words
    for key in _NEEDS[kind]:
        if key not in words:
            raise UsageError(f"a {kind} rule needs {key}=...; see --help")
    metric = words.get("metric")
    for key in arguments:
        if ARGUMENTS[key] != metric:
            raise UsageError(f"{key} belongs to the metric {ARGUMENTS[key]}, not to {metric}")
    if metric and metric != "rowCount" and "properties" not in words:
        _need_field(field, metric)
    operators = [str(key) for key in Operator if key in words]
    if len(operators) > 1:
        raise UsageError(f"ODCS allows one operator in a rule; add {' and '.join(operators)} as separate rules")
    values = {key: typed(key, text, field.type.kind) for key, text in words.items()}
    rule: dict[str, Data] = {"id": words.get("id"), "type": words.get("type") if kind == "library" else kind}
    rule["rule" if odcs_3_0 else "metric"] = "duplicateCount" if odcs_3_0 and metric == "duplicateValues" else metric
    rule |= {key: values.get(key) for key in ("query", "engine", "implementation")}
    rule["arguments"] = {key: values[key] for key in arguments}
    if kind in ("library", "sql"):
        rule |= {operators[0]: values[operators[0]]} if operators else {"mustBe": Bare("0")}
    rule |= {key: values.get(key) for key in ("unit", *LABELS)}
    rule["customProperties"] = [{"property": key, "value": words[key]} for key in RULE_SETTINGS if key in words]
    return {key: value for key, value in rule.items() if value}


def _options(words: dict[str, str], field: Field, *, odcs_3_0: bool) -> dict[str, Data]:
    options: dict[str, Data] = {}
    for key, text in words.items():
        if odcs_3_0 and key.startswith("exclusive"):
            bound = key.removeprefix("exclusive").lower()
            if bound in words:
                raise UsageError(f"ODCS v3.0 allows {bound} or {key}, but not both")
            options |= {bound: typed(key, text, field.type.kind), key: Bare("true")}
        else:
            options[key] = typed(key, text, field.type.kind)
    return options


def _range_as_query(words: dict[str, str], field: Field, *, odcs_3_0: bool) -> dict[str, str]:
    """An option can't have a severity, an id or a tolerance, but a SQL rule can."""
    rest = {key: text for key, text in words.items() if key not in _BREAKS_BOUND}
    other = next(key for key in words if key not in OPTIONS)
    if option := next((key for key in rest if key in OPTIONS), None):
        raise UsageError(f"{option} always blocks, and can't take {other}; drop {other}, or write the rule with query=")
    _allow_only(rest, (*_ANY_RULE, *Operator), "a range")
    limits = {key: typed(key, words[key], field.type.kind) for key in _BREAKS_BOUND if key in words}
    if any(field.type.kind not in (NUMBERS if key in BOUNDS else TEXTS) for key in limits) or is_repeated(field.path):
        what = "a range" if limits.keys() & BOUNDS else "a length"
        raise UsageError(
            f"{what} takes {other} only on {'a number' if what == 'a range' else 'text'} outside arrays and maps, "
            "as it is then written in SQL"
        )
    _check_order({key: Decimal(words[key]) for key in limits})
    table, column = placeholders(odcs_3_0=odcs_3_0)
    outside = " OR ".join(f"{_BREAKS_BOUND[key].format(column)} {limit}" for key, limit in limits.items())
    dimension = "accuracy" if limits.keys() & BOUNDS else "conformity"
    return {"dimension": dimension, **rest, "query": f"SELECT COUNT(*) FROM {table} WHERE {outside}"}


def range_in(query: str, *, odcs_3_0: bool) -> dict[str, str]:
    """The bounds of a range that was written as SQL. Empty for any other query."""
    table, column = placeholders(odcs_3_0=odcs_3_0)
    keys = {test.format(column): key for key, test in _BREAKS_BOUND.items()}
    where = query.removeprefix(f"SELECT COUNT(*) FROM {table} WHERE ")
    where = re.sub(r"^(\S+) NOT BETWEEN (\S+) AND (\S+)$", r"\1 < \2 OR \1 > \3", where)  # As `import` proposes one.
    parts = [each.rpartition(" ") for each in where.split(" OR ")]
    found = {keys[test]: limit for test, _, limit in parts if test in keys and NUMBER.fullmatch(limit)}
    return found if len(found) == len(parts) else {}


def placeholders(*, odcs_3_0: bool) -> tuple[str, str]:
    """What a query calls its object and its field."""
    return ("${object}", "${property}") if odcs_3_0 else ("{object}", "{property}")


def _check_order(limits: dict[str, Decimal]) -> None:
    for low, high in product(limits.keys() & _LOWER_BOUNDS, limits.keys() - set(_LOWER_BOUNDS)):
        is_exclusive = low.startswith("exclusive") or high.startswith("exclusive")
        if limits[low] > limits[high] or (limits[low] == limits[high] and is_exclusive):
            raise UsageError(f"no value lies between {low}={limits[low]} and {high}={limits[high]}")


def _freshness(words: dict[str, str], field: Field, element: str) -> Data:
    _allow_only(words, ("freshness", "id", "description"), "freshness")
    if field.type.kind not in INSTANTS or is_repeated(field.path):
        raise UsageError("freshness needs --field with a date or a timestamp, outside arrays and maps")
    if not (duration := re.fullmatch(r"([0-9.]+) ?([a-zA-Z]+)", words["freshness"])):
        raise UsageError(f"freshness takes a number and a unit, such as 90s or 5min, not {words['freshness']!r}")
    level: dict[str, Data] = {"id": words.get("id"), "property": "freshness"}
    level |= {"value": number("freshness", duration[1]), "unit": duration[2], "element": element}
    return {key: value for key, value in (level | {"description": words.get("description")}).items() if value}


def _relationship(words: dict[str, str], field: Field) -> Data:
    """ODCS gives a relationship no severity, so that is a setting."""
    _allow_only(words, ("to", "severity", "gatekeeper.referenceGrace"), "a reference")
    _need_field(field, "to")
    names = {"severity": "gatekeeper.severity"}
    settings: Data = [{"property": names.get(key, key), "value": text} for key, text in words.items() if key != "to"]
    return {"to": words["to"], "customProperties": settings} if settings else {"to": words["to"]}


def _allow_only(words: dict[str, str], keys: tuple[str, ...], what: str) -> None:
    for key in words:
        if key not in keys:
            raise UsageError(f"{key} doesn't go with {what}; add one rule at a time")


def _need_field(field: Field, what: str) -> None:
    if not field.path:
        also = ", or properties=a,b" if what == "duplicateValues" else ""
        raise UsageError(f"{what} is about a field: pass --field{also}")
