"""Which rejections count towards a flood."""

import pytest

from gatekeeper.engine.floods.criteria import Blamer, Criterion, criteria
from gatekeeper.engine.rulebook import Rulebook
from tests.support.contracts import document, prop
from tests.support.simulation import DAY, HOUR, T0, Simulation, major


def version(number, least, *, effective_ms=T0, **key):
    grams = prop("grams", "integer", required=True, logicalTypeOptions={"minimum": least})
    note = prop("note", quality=[{"id": "noted", "metric": "nullValues", "mustBe": 0, "severity": "warning"}])
    contract = document(prop("id", **key), grams, note, version=f"{number}.0.0")
    return major(contract, 1, registered_ms=T0 if number > 1 else 0, effective_ms=effective_ms if number > 1 else 0)


OLD, STRICT = version(1, 0), version(2, 100)
NEW_MAJOR = Criterion(0.5, frozenset("2"))


@pytest.mark.parametrize(
    ("majors", "hold_above", "time_ms", "expected"),
    [
        ([OLD, STRICT], None, T0 + DAY - 1, [NEW_MAJOR]),
        ([OLD, STRICT], None, T0 + DAY, []),
        ([STRICT], None, T0, []),
        ([OLD, version(2, 100, effective_ms=T0 + HOUR)], None, T0 + 2 * HOUR, []),
        ([OLD], 0.2, T0, [Criterion(0.2)]),
        ([OLD, STRICT], 0.2, T0, [Criterion(0.2)]),
        ([OLD, STRICT], 0.9, T0, [Criterion(0.9), NEW_MAJOR]),
        ([OLD, STRICT], 1, T0, [NEW_MAJOR]),
    ],
)
def test_a_major_that_served_no_notice_is_watched_for_a_day(majors, hold_above, time_ms, expected):
    assert criteria(majors, hold_above, time_ms) == expected


def test_the_major_of_a_hold_that_was_lifted_stays_new_for_its_records():
    assert criteria([OLD, STRICT], None, T0 + 2 * DAY, blamed="2") == [NEW_MAJOR]


def blames(criterion, majors, weights, waived=()):
    topic = Simulation(*majors, now=T0 + HOUR)
    topic.rulebook = Rulebook(majors, compacted=False, waived=waived)
    topic.send(*({"id": "same", "grams": each, "note": None} if isinstance(each, int) else each for each in weights))
    found = Blamer(criterion, topic.rulebook).blames(
        topic.last.batch.records, topic.last.rejections, topic.writers, topic.now
    )
    return {row: (*each.rules, each.major, each.needs_state) for row, each in found.items()}


def test_a_new_major_is_blamed_only_for_what_an_older_would_pass():
    weights = [500, 5, -1, b"garbage", None]
    assert blames(NEW_MAJOR, [OLD, STRICT], weights) == {1: ("grams.minimum", "2", False)}
    assert blames(Criterion(0.2), [OLD, STRICT], weights) == {
        1: ("grams.minimum", "", False),
        2: ("grams.minimum", "", False),
        3: ("malformed", "", False),
    }
    assert blames(Criterion(0.2), [OLD, STRICT], weights[:3], waived={"grams.minimum"}) == {}


def test_a_duplicate_counts_against_a_new_major_only_if_its_key_is_new():
    keyed = version(2, 0, unique=True)
    assert blames(NEW_MAJOR, [OLD, keyed], [1, 1]) == {1: ("id.unique", "2", True)}
    assert blames(NEW_MAJOR, [version(1, 0, unique=True), keyed], [1, 1]) == {}
