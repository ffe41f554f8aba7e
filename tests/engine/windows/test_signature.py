"""Window signatures, as they were first released. A failure means that users' open windows are orphaned."""

from dataclasses import fields, is_dataclass, replace
from fractions import Fraction
from typing import get_args

import pytest

from gatekeeper.contract.model import calendars, rules
from gatekeeper.contract.model.fields import Field, Kind, Type
from gatekeeper.contract.model.terms import Family, Term
from gatekeeper.engine.windows.signature import Part, _tagged, _term, signature

PATH = ("v",)
COLUMN = Term("column", Family.EXACT, scale=2, path=PATH)
BELOW_FIVE = (rules.Threshold(rules.Operator.BELOW, (Fraction(5),)),)
LONG = Type(Kind.LONG)
TYPES = [
    *(Type(kind) for kind in Kind if kind not in (Kind.DECIMAL, Kind.TIME, Kind.TIMESTAMP, Kind.UNION)),
    Type(Kind.DECIMAL, scale=2, precision=9),
    Type(Kind.TIME, scale=6),
    Type(Kind.TIMESTAMP, scale=3),
    Type(Kind.TIMESTAMP, scale=9, local=True),
    Type(Kind.UNION, symbols=("long", "string")),
    Type(Kind.STRING, uuid=True),
    Type(Kind.STRING, json=True),
]


def defined(measure, thresholds=BELOW_FIVE, types=(LONG,)):
    children = tuple(Field(("v" + "v" * number,), type_) for number, type_ in enumerate(types))
    return rules.Window(measure, thresholds, 60_000, 30_000), Field((), Type(Kind.RECORD), children=children)


def failing(condition):
    return defined(rules.Offenders(rules.Check(PATH, (condition,)), percent=True))


def on_calendar(edges):
    window, record = defined(rules.RowCount())
    return replace(
        window, calendar=calendars.Calendar(edges, calendars.ActiveHours(((0, 60),), ""), "Asia/Tokyo")
    ), record


TARGET = rules.Target("shop", "customers", (("id",),), ("text or number",), "Customer")
CASES = {
    "error rate": defined(rules.ErrorRate()),
    "throughput": defined(rules.Throughput(1000)),
    "orphans": defined(rules.Offenders(rules.ForeignKey((PATH,), "c.id", 5000, rules.OnlyWritten(""), TARGET), True)),
    "active hours": on_calendar(None),
    "local time": on_calendar(calendars.LocalTime(3)),
    "schedule": on_calendar(calendars.Schedule("0 20 * * *")),
    "deadline": on_calendar(calendars.Deadline(28_800, -3600)),
    "row count": defined(rules.RowCount()),
    "age": defined(rules.Age((PATH,))),
    "duplicates": defined(rules.Offenders(rules.Key((PATH,), 3_600_000), percent=False)),
    "aggregate": defined(rules.Aggregate("sum", COLUMN, None)),
    "filtered aggregate": defined(rules.Aggregate("max", COLUMN, Term("is_null", Family.TRUTH, (COLUMN,)))),
    "present": failing(rules.Present(frozenset({"", "n/a"}))),
    "one of": failing(rules.OneOf(frozenset({Fraction(1, 2), Fraction(3)}), "0.5, 3")),
    "matches": failing(rules.Matches("^é")),
    "format": failing(rules.HasFormat("email")),
    "bound": failing(rules.Bound("length", "upper", Fraction(7, 2), inclusive=False, shown="3.5", day_start=60)),
    "multiple": failing(rules.MultipleOf(Fraction(1, 100))),
    "precision": failing(rules.FitsPrecision(9)),
    "unique items": failing(rules.UniqueItems()),
    "every family": failing(
        rules.Never(Term("or", Family.TRUTH, tuple(Term("constant", each, constant=1) for each in Family)), "sql")
    ),
    "every operator": defined(
        rules.RowCount(), tuple(rules.Threshold(each, (Fraction(1), Fraction(5, 2))) for each in rules.Operator)
    ),
    "every type": defined(rules.Age(tuple(("v" + "v" * number,) for number in range(len(TYPES)))), types=TYPES),
}
PINNED = {
    "error rate": "467fd35e1e1da090",
    "throughput": "60d2ac8c6873db0b",
    "orphans": "c84e8ffdc23d0eb6",
    "active hours": "5620c79e13249c73",
    "local time": "7cc2723d3fcfa687",
    "schedule": "c832a7b6f9e3d7ef",
    "deadline": "e5d2c58c895f292f",
    "row count": "5290a1ce8790e3c9",
    "age": "e3c5c1a7b4029aa6",
    "duplicates": "a954ecaaed60fbbd",
    "aggregate": "6234145b13391cc4",
    "filtered aggregate": "7f2047d66cc2b0dd",
    "present": "7f822297942d6c16",
    "one of": "ab448022a3d50118",
    "matches": "2c0af9a6228f69e5",
    "format": "84aa6b61d8f01bfd",
    "bound": "27dc258a710e8115",
    "multiple": "51c812de533074ba",
    "precision": "f805e3b8b6a2e3aa",
    "unique items": "01344bf429f8f708",
    "every family": "d6070954469f9cf4",
    "every operator": "ed8563c0bf223c56",
    "every type": "8e73105b8c7a86eb",
}


def parts(value):
    if is_dataclass(value):
        yield value
        value = tuple(getattr(value, field.name) for field in fields(value) if field.compare)
    for each in value if isinstance(value, tuple) else ():
        yield from parts(each)


@pytest.mark.parametrize("case", CASES)
def test_a_definition_keeps_its_signature(case):
    assert signature(*CASES[case]) == PINNED[case]


def test_every_kind_of_part_is_pinned():
    assert {type(part) for window, _ in CASES.values() for part in parts(window)} >= set(get_args(Part))


def test_each_field_that_tells_two_rules_apart_is_in_the_signature():
    """This fails when the model gains a field: two different rules must not share their state."""
    for window, _ in CASES.values():
        for part in parts(window.measure):
            whole = replace(part, scope="Paid") if isinstance(part, rules.Key) else part  # An empty one is left out.
            spelled = _term(whole) if isinstance(whole, Term) else _tagged(whole)
            assert len(spelled) == 1 + sum(field.compare for field in fields(part)), part


def test_two_event_types_never_share_a_window():
    for window, record in CASES.values():
        assert len({signature(replace(window, scope=scope), record) for scope in ("", "Paid", "Shipped")}) == 3
