"""What a major under notice would do to the records that pass today."""

import json

import pytest

from tests.support.contracts import JSON_SERVERS, document, prop
from tests.support.simulation import DAY, T0, Simulation, major

ID = prop("id", required=True)


def length(least, **more):
    return ID | {"logicalTypeOptions": {"minLength": least}} | more


def under_notice(old, *new, **options):
    coming = (major(each | {"version": f"{n}.0.0"}, 1, effective_ms=T0 + DAY) for n, each in enumerate(new, 2))
    return Simulation(major(old, 1), *coming, **options)


def records(*ids):
    return [{"id": each} for each in ids]


def test_the_forecast_is_what_happens_on_the_day_and_nothing_is_blocked_before():
    topic, sent = under_notice(document(length(1)), document(length(3))), [*records("", "a", "ab", "abc"), None]
    assert topic.broken(*sent) == [["id.minLength"], [], [], [], []]
    assert topic.result.forecasts == [("2", 1, 2, 0, {("id.minLength", "id"): 2})]
    assert topic.counts == {"id.minLength": 1}
    topic.now = T0 + DAY
    assert topic.broken(*sent) == [["id.minLength"]] * 3 + [[], []]
    assert topic.result.forecasts == []


def test_a_schema_that_the_coming_major_cannot_take_is_a_misfit_and_no_rejection():
    topic = under_notice(document(ID), document(prop("id", "integer", required=True)))
    assert topic.broken(*records("a", "b"), b"garbage") == [[], [], ["malformed"]]
    assert topic.result.forecasts == [("2", 0, 0, 2, {})]


def test_a_name_in_a_document_never_becomes_a_label():
    old = document(ID, servers=JSON_SERVERS)
    topic = under_notice(old, document(ID, servers=JSON_SERVERS, settings={"unknownFields": "reject"}))
    assert topic.broken(json.dumps({"id": "a", "ssn": 1}).encode()) == [[]]
    assert topic.result.forecasts == [("2", 0, 1, 0, {("schema", ""): 1})]


WARNS = ID | {"quality": [{"metric": "duplicateValues", "mustBe": 0, "severity": "warning"}]}


@pytest.mark.parametrize("today", [ID, WARNS], ids=["no key", "a warning"])
def test_duplicates_are_foreseen_across_batches_for_each_coming_major(today):
    topic = under_notice(document(today), *[document(ID | {"unique": True})] * 2)
    assert topic.broken(*records("a", "b", "a")) == [[], [], []]
    assert [each[:3] for each in topic.result.forecasts] == [("2", 2, 1), ("3", 2, 1)]
    assert topic.broken(*records("b", "c")) == [[], []]
    assert [each.violations for each in topic.result.forecasts] == [{("id.unique", "id"): 1}] * 2


def test_on_a_changelog_a_row_that_keeps_its_value_is_no_duplicate():
    row = ID | {"primaryKey": True}
    topic = under_notice(document(row, prop("mail")), document(row, prop("mail", unique=True)), compacted=True)
    assert topic.broken(*({"id": each, "mail": "x"} for each in "aab")) == [[], [], []]
    assert topic.result.forecasts[0][:3] == ("2", 2, 1)


def test_a_record_that_is_rejected_today_as_a_duplicate_is_in_no_forecast():
    topic = under_notice(document(length(1, unique=True)), document(length(2, unique=True)))
    assert topic.broken(*records("a", "a")) == [[], ["id.unique"]]
    assert topic.result.forecasts == [("2", 0, 1, 0, {("id.minLength", "id"): 1})]


def test_a_forecast_remembers_no_value_that_a_major_in_effect_would_reject_a_record_for():
    unique = document(ID | {"unique": True})
    coming = major(unique | {"version": "3.0.0"}, 2, effective_ms=T0 + DAY)
    topic = Simulation(major(document(ID), 1), major(unique | {"version": "2.0.0"}, 2), coming)
    assert [topic.broken({"id": "a"}, schema=each) for each in (1, 2, 2)] == [[[]], [[]], [["id.unique"]]]


def test_a_document_that_has_the_fields_of_both_majors_passes_throughout_and_is_no_drift():
    old, new = (document(prop(name, required=True), servers=JSON_SERVERS) for name in ("url", "href"))
    topic = under_notice(old, new)
    for topic.now in T0, T0 + DAY:
        assert topic.broken(b'{"url": "a", "href": "a"}', b'{"url": "a", "href": "a", "ssn": null}') == [[], []]
        assert topic.result.drifted == 1
