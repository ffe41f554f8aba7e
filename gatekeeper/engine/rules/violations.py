"""Why a record was rejected, in words. A classified field's values never appear."""

from functools import partial
from typing import Any, NamedTuple, assert_never

import polars as pl

from gatekeeper.contract.model.fields import ITEM, REPEATED_STEPS, TEXTS, TIMES, Field, show_path
from gatekeeper.contract.model.literals import show_number
from gatekeeper.contract.model.rules import (
    Bound,
    Check,
    Condition,
    FitsPrecision,
    ForeignKey,
    HasFormat,
    Key,
    Matches,
    MultipleOf,
    Never,
    OneOf,
    Present,
    RecordKey,
    RecordTest,
    Threshold,
    UniqueItems,
)
from gatekeeper.contract.values import times
from gatekeeper.engine.rules.columns import over_values
from gatekeeper.engine.rules.conditions import fails, size

_SHOWN_CHARACTERS = 60
_SHOWN_ITEMS = 5
_SIDES = {
    ("lower", True): "at least",
    ("lower", False): "above",
    ("upper", True): "at most",
    ("upper", False): "below",
}


class RuleViolation(NamedTuple):
    rule: str
    field: str
    message: str


class Explainer:
    """Turns one rule's failures into violations that name the exact place, such as `stops[1].minutes`."""

    def __init__(self, rule_id: str, check: Check, record: Field) -> None:
        self._rule_id = rule_id
        self._name = show_path(check.path)
        self._demand = demand(check)
        self._repeated_steps = [step for step in check.path if step in REPEATED_STEPS]
        # The path's text around those steps: "stops" and ".minutes".
        marked = "".join("\0" if step in REPEATED_STEPS else f".{step}" for step in check.path)
        self._pieces = marked[1:].split("\0")
        field = record.at(check.path)
        self.evidence = (
            _sql_evidence(check, first, record)
            if isinstance(first := check.conditions[0], Never)
            else over_values(
                check.path,
                lambda value: pl.when(fails(check, field, value)).then(_shown(check, field, value)),
                lambda found: found,
            )
        )
        """For each offending value the words that show it, nested as the values are."""

    def explain(self, evidence: Any) -> list[RuleViolation]:
        if not self._repeated_steps:
            return [RuleViolation(self._rule_id, self._name, self._demand + evidence)]
        found = [(self._pieces[0], evidence)]
        for step, piece in zip(self._repeated_steps, self._pieces[1:], strict=True):
            # A map's keys are data, and may be classified, so only an array's items get their index.
            found = [
                (f"{place}[{index}]{piece}" if step == ITEM else place + step + piece, inner)
                for place, items in found
                for index, inner in enumerate(items)
                if inner is not None
            ]
        return [RuleViolation(self._rule_id, place, self._demand + words) for place, words in found[:_SHOWN_ITEMS]]


def _sql_evidence(check: Check, never: Never, record: Field) -> pl.Expr:
    """The field's value, where the query reads no other. A time is spelled in Python, too slowly for every row."""
    field = record.at(check.path)
    if (
        set(never.predicate.reads) != {check.path}
        or field.type.kind in TIMES
        or field.hidden
        or not field.type.comparable
    ):
        return pl.repeat("", pl.len())
    return over_values(check.path, partial(_shown, check, field), lambda found: found)


def _shown(check: Check, field: Field, value: pl.Expr) -> pl.Expr:
    first, kind = check.conditions[0], field.type.kind
    if field.hidden or first == Present():
        return pl.lit("")
    if isinstance(first, Bound) and first.of != "value":
        return ", found " + size(first, field, value).cast(pl.String)
    if not field.type.comparable:
        return pl.lit("")
    if kind in TEXTS:
        return (", found '" + value.str.head(_SHOWN_CHARACTERS) + "'").fill_null(", found null")
    if kind in TIMES:
        # Only the offending values, as each is spelled in Python.
        offending = pl.when(fails(check, field, value)).then(value.to_physical())
        value = offending.map_elements(partial(times.show, field.type), pl.String)
    if field.type.is_wide:  # Rules read a number of more than 38 digits as the largest that has 38.
        value = value.cast(pl.String).str.replace(r"^-?[9.]{38,39}$", "a number of more digits than rules read")
    return ", found " + value.cast(pl.String).fill_null("null")


def demand(test: RecordTest) -> str:
    if isinstance(test, ForeignKey):
        return f"must be in {test.target or test.to}"
    if isinstance(test, RecordKey):
        return f"must equal the record's key, written as {test.format}"
    return "must be unique" if isinstance(test, Key) else " and ".join(map(_demand, test.conditions))


def threshold_demand(thresholds: tuple[Threshold, ...]) -> str:
    return f"must be {' and '.join(map(str, thresholds))}"


def duplicate_message(original: str) -> str:
    return f"must be unique, but repeats {original}"


def _demand(condition: Condition) -> str:
    match condition:
        case Present():
            return "must not be missing" if condition.missing else "must not be null"
        case OneOf():
            return f"must be one of {condition.shown[:200]}"
        case Matches():
            return f"must match {condition.pattern[:200]}"
        case HasFormat():
            return f"must be a valid {condition.name}"
        case Bound():
            amount = f"{_SIDES[condition.side, condition.inclusive]} {condition.shown}"
            items, properties = ("item", "property") if condition.shown == "1" else ("items", "properties")
            counted = {"length": "a length of {}", "items": "{} " + items, "properties": "{} " + properties}
            return (
                f"must be {amount}" if condition.of == "value" else f"must have {counted[condition.of].format(amount)}"
            )
        case MultipleOf():
            return f"must be a multiple of {show_number(condition.step)}"
        case FitsPrecision():
            return f"must have at most {condition.digits} digits"
        case UniqueItems():
            return "must not repeat an item"
        case Never():
            return f"must not satisfy {condition.shown[:200]}"
        case _:
            assert_never(condition)


def violation_text(field: str, message: str) -> str:
    """A demand has the field as its subject. Any other message stands by itself."""
    return (" " if message.startswith("must ") else ": ").join(filter(None, (field, message)))
