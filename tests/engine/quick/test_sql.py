"""Random SQL on random rows: where the quick test gives a predicate a value, it is the engine's."""

import math
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal as D  # noqa: N817
from random import Random

import pytest

from gatekeeper.api.validator import Validator
from gatekeeper.contract.model.rules import Check, Never
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.quick.records import for_python_records
from gatekeeper.engine.quick.sql import evaluator
from gatekeeper.formats.avro.encoder import AvroEncoder
from gatekeeper.formats.avro.python_rows import PythonRows
from gatekeeper.formats.records import unframed
from gatekeeper.formats.rows import DOUBTS
from tests.engine.rules.examples import EXAMPLES, NOON, SQL_FIELDS
from tests.support.contracts import document, model

NOW_MS = int(NOON.timestamp() * 1000)
VALUES = {
    "n": [0, 1, -1, 3, -7, 2**31 - 1],
    "m": [0, 1, 3, -3, 2**53 + 1, 2**63 - 1, -(2**63)],
    "price": [D(0), D("0.1"), D("0.30"), D("-1.25"), D("99999999.99")],
    "rate": [D("0.1"), D("0.125"), D("-0.005"), D(3)],
    "x": [0.0, -0.0, 0.1, 0.3, 0.1 + 0.2, 3.0, 1 / 3, 1e308, 5e-324, math.inf, math.nan],
    "f": [0.1, 0.3, 3.0, 0.1 + 0.2, 16_777_217.0, 1e-44],
    "s": ["", "a", " a ", "A", "ab\n", "ß", "İ", "😀", "\ta"],
    "b": [True, False],
    "t": [NOON, NOON + timedelta(milliseconds=1), NOON.replace(year=1960), "infinity", "-infinity"],
    "u": [NOON, NOON - timedelta(microseconds=1), NOON + timedelta(days=1), "infinity"],
    "d": [NOON.date(), date(1960, 1, 1), date.max, "infinity"],
    "c": [time(), time(18), "24:00:00"],
    "tags": [[], ["a"]],
}
COMPARED = "= <> < <= > >=".split() + ["IS DISTINCT FROM", "IS NOT DISTINCT FROM"]  # noqa: RUF005
GRAMMAR = {
    "truth": (
        ["b", "s IS NULL", "x IS NOT NULL", "c > '12:00'", "b IS NOT TRUE", "s LIKE 'a%'", "s ILIKE 'a'"],
        [
            *(f"{{{each}}} {sign} {{{each}}}" for each in ("number", "number", "text", "instant") for sign in COMPARED),
            *["{truth} AND {truth}", "{truth} OR {truth}", "NOT {truth}"] * 4,
            "{number} IN ({number}, NULL)",
            "{text} ~ '^.$'",
            "{instant} - {instant} > INTERVAL '1 day'",
        ],
    ),
    "number": (
        "n m price rate x f n m price rate 0 1 3 0.1 0.3 1e19 cardinality(tags)".split(),
        [
            *(f"{{number}} {sign} {{number}}" for sign in "+-*/%"),
            *("-{number}", "abs({number})", "round({number}, 1)", "length({text})", "coalesce({number}, {number})"),
            "CASE WHEN {truth} THEN {number} END",
        ],
    ),
    "text": (["s", "s", "'a'", "'SS'"], ["lower({text})", "upper({text})", "trim({text})", "{text} || {text}"]),
    "instant": (
        ["t", "u", "d", "CURRENT_TIMESTAMP", "CURRENT_DATE", "CAST('infinity' AS TIMESTAMP)"],
        ["{instant} + INTERVAL '1' DAY", "CAST({instant} AS DATE)"],
    ),
}
# Where Python's own arithmetic would be more exact than the engine's, or round in another way.
CLOSE_CALLS = ["m * m * m + 1 > m * m * m", "price = x", "rate < x", "n / 10 = x", "x / 10 > 0.03", "x * 3 - price = 0"]


def spoken(family, random, depth):
    leaves, forms = GRAMMAR[family]
    if depth == 0 or (family != "truth" and random.random() < 0.4):
        return f"({random.choice(leaves)})"
    first, *rest = random.choice(forms).split("{")
    parts = (each.partition("}") for each in rest)
    return "(" + first + "".join(spoken(inner, random, depth - 1) + tail for inner, _, tail in parts) + ")"


def trial(seed):
    """Returns how many verdicts there were, and how many of them the quick test gave."""
    random = Random(seed)
    predicates = [spoken("truth", random, random.randint(1, 3)) for _ in range(60)] + CLOSE_CALLS
    queries = [f"SELECT COUNT(*) FROM {{object}} WHERE {each}" for it in predicates for each in (it, f"NOT {it}")]
    quality = [{"id": f"r{n}", "type": "sql", "query": each, "mustBe": 0} for n, each in enumerate(queries)]
    topic = model(document(*SQL_FIELDS, quality=quality)).topics[0]
    rules = [each for each in topic.rules if isinstance(each.test, Check) and each.named]
    given = [{name: random.choice([*each, None]) for name, each in VALUES.items()} for _ in range(80)]
    given += [dict.fromkeys(VALUES) | {"x": n / 10, "n": n, "price": D(n) / 10} for n in range(1, 10)]
    encoder, read = AvroEncoder(topic), PythonRows().reader(topic.record)
    result = Plan(encoder.reader, rules, {}).run(unframed([*map(encoder.encode, given)]), [*range(len(given))], NOW_MS)
    failures, known = {rule.id: set(rows) for rule, rows in result.failures}, 0
    rows = [read(each | {"x": None}) | {"x": each["x"]} for each in given]  # As a consumer's, which may hold NaN.
    for rule in rules:
        assert isinstance(never := rule.test.conditions[0], Never)  # noqa: RUF018
        evaluate = evaluator(never.predicate, topic.record)
        for place, row in enumerate(rows):
            with suppress(*DOUBTS):
                assert bool(evaluate(row, NOW_MS)) == (place in failures.get(rule.id, ())), (never.shown, row)
                known += 1
    return len(rules) * len(rows), known


@pytest.mark.parametrize("seed", range(3))
def test_a_predicate_has_the_engines_value_or_none_at_all(seed):
    verdicts, known = trial(seed)

    assert verdicts > 8000
    assert known / verdicts > 0.7


def test_it_knows_the_ordinary_rows_that_pass_and_none_that_fail():
    doubted = set()
    for name, example in EXAMPLES.items():
        if name.startswith("SQL"):
            validator = Validator(model(document(example.field)).topics[0])
            assert not any(validator.sendable({"v": each}) for each in example.failing), name
            doubted |= {name for each in example.passing if not validator.sendable({"v": each})}

    # A float that equals its limit, where the last bit decides, and a product of 38 digits.
    assert doubted == {"SQL between", "SQL float", "SQL no overflow"}


def test_a_rule_on_the_clock_is_asked_anew_for_each_record():
    rule = {"type": "sql", "query": "SELECT COUNT(*) FROM {object} WHERE t < CURRENT_TIMESTAMP", "mustBe": 0}
    topic = model(document(*SQL_FIELDS, quality=[rule])).topics[0]
    quick = for_python_records(topic, topic.rules)

    assert [quick.valid_row({"t": NOON}, NOW_MS + each) is not None for each in (0, 1, -1)] == [True, False, True]
