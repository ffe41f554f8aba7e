"""A rule as it is typed, in KEY=VALUE words, to plain data."""

import re

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import NUMBERS, Kind
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.contract.model.rules import DIMENSIONS, PASSING_SEVERITIES, Operator
from gatekeeper.contract.odcs.custom import SETTINGS
from gatekeeper.contract.yaml import tree
from gatekeeper.contract.yaml.node import suggestion
from gatekeeper.edit.style import Bare, Data
from gatekeeper.errors import UsageError

METRICS = ("nullValues", "missingValues", "invalidValues", "duplicateValues", "rowCount")
ARGUMENTS = {
    "missingValues": "missingValues",
    "validValues": "invalidValues",
    "pattern": "invalidValues",
    "properties": "duplicateValues",
}
"""Each with the metric that it belongs to."""
BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
SIZES = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
OPTIONS = (*BOUNDS, *SIZES, "multipleOf", "format", "uniqueItems")
RULE_SETTINGS = tuple(name for name, (_, levels) in SETTINGS.items() if "rule" in levels)
LABELS = tuple("severity dimension name description businessImpact method tags schedule scheduler".split())

_KEYS = (
    *("id", "type", "metric", "query", "engine", "implementation", "unit", "freshness", "to"),
    *(*ARGUMENTS, *map(str, Operator), *LABELS, *OPTIONS, *RULE_SETTINGS),
)
_CHOICES = {
    "metric": METRICS,
    "type": ("library", "sql", "text", "custom"),
    "unit": ("rows", "percent"),
    "dimension": DIMENSIONS,
}
# What people try first, where a search by spelling would not find what they mean.
_COMMON_GUESSES = {
    **dict.fromkeys(("required", "notnull", "nullcount"), "metric=nullValues"),
    **dict.fromkeys(("unique", "duplicatecount"), "metric=duplicateValues"),
    **dict.fromkeys(("enum", "values", "validvalues"), "validValues=a,b"),
    **dict.fromkeys(("between", "range", "min", "max"), "minimum=1 maximum=9"),
    **dict.fromkeys(("freshness", "latency"), "freshness=5min"),
    **dict.fromkeys(("regex", "pattern"), "pattern=^a+$"),
    **dict.fromkeys(("references", "foreignkey", "relationship"), "to=customers.id"),
    "rule": "metric=nullValues",
    "sql": "query='SELECT COUNT(*) FROM {object} WHERE ...'",
    "window": "gatekeeper.window=5min",
}
NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?")


def read_words(words: list[str]) -> dict[str, str]:
    """Raises UsageError for a word that is not understood."""
    found: dict[str, str] = {}
    for word in words:
        key, equals, value = word.partition("=")
        key = key.removeprefix("arguments.").removeprefix("logicalTypeOptions.")
        if not equals or not value:
            hint = f"metric={word}" if word in METRICS else _COMMON_GUESSES.get(word.lower(), "metric=nullValues")
            raise UsageError(f"{word!r} is not KEY=VALUE, as in {hint}; quote a value that has spaces")
        if key not in _KEYS:
            raise UsageError(f"a rule has no key {key!r}; {_hint(key, _KEYS) or 'see --help'}")
        if key in found:
            raise UsageError(f"{key} is given twice; add one rule at a time")
        if key in _CHOICES and value not in _CHOICES[key]:
            hint = _hint(value, _CHOICES[key]) or f"use one of {', '.join(_CHOICES[key])}"
            raise UsageError(f"there is no {key} {value!r}; {hint}")
        if key == "uniqueItems" and value != "true":
            raise UsageError(f"uniqueItems={value} demands nothing; write uniqueItems=true")
        found[key] = value
    severity = found.get("severity", "").lower()
    # Severities are free text and any other one blocks, so a typo here would reject records.
    if severity not in PASSING_SEVERITIES and (hint := suggestion(severity, ("warning", "info"))):
        raise UsageError(f"severity={found['severity']} would block records; {hint}")
    return found


def _hint(word: str, known: tuple[str, ...]) -> str:
    meant = _COMMON_GUESSES.get(word.lower().replace("_", ""))
    if meant and word.lower() not in map(str.lower, known):
        return f"write it as in {meant}"
    return suggestion(word, known)


def typed(key: str, text: str, kind: Kind) -> Data:
    """A word's value, in the type that the standard gives the key on a field of this kind."""
    if key in (Operator.BETWEEN, Operator.NOT_BETWEEN):
        return [number(key, each or "null") for each in _listed(key, text)]
    if key in (*Operator, *SIZES, "multipleOf") or (key in BOUNDS and kind in NUMBERS):
        return number(key, text)
    if key in ("validValues", "missingValues"):
        return [each and _value(each, kind) for each in _listed(key, text)]
    if key in ("properties", "tags"):
        return [*_listed(key, text)]
    return Bare(text) if key == "uniqueItems" else text


def number(key: str, text: str) -> Bare:
    if not NUMBER.fullmatch(text):
        hint = "; for a percentage, add unit=percent" if text.endswith("%") else ""
        raise UsageError(f"{key} takes a number such as 1200 or 0.5, not {text!r}{hint}")
    return Bare(text)


def number_word(text: str) -> str:
    """Any number that a contract may hold, in a spelling that words take. Raises ValueError."""
    return text if NUMBER.fullmatch(text) else literals.show_number(literals.number(text))


def duration_word(text: str) -> str:
    """Likewise for a duration."""
    length_ms = literals.duration_ms(text)
    return text if re.fullmatch(r"[0-9]+ ?[a-z]+", text) else literals.show_duration(length_ms)


def _value(text: str, kind: Kind) -> str:
    is_bare = text in ("true", "false") if kind is Kind.BOOLEAN else kind in NUMBERS and NUMBER.fullmatch(text)
    return Bare(text) if is_bare else text


def _listed(key: str, text: str) -> list[str | None]:
    """`a,b`, or a YAML list for values that hold a comma, are empty or are null."""
    if not text.startswith("["):
        values: list[str | None] = [each.strip() for each in text.split(",")]
        if all(values):
            return values
    else:
        try:
            parsed = tree.parse(text)
        except RefusalError:
            parsed = None
        items = parsed.items if isinstance(parsed, tree.Sequence) else []
        values = [None if each.is_null else each.text for each in items if isinstance(each, tree.Scalar)]
        if values and len(values) == len(items):
            return values
    raise UsageError(f"""{key} takes a list, as in a,b or ["a, b", "", null], not {text!r}""")
