"""Which live major judges a record."""

import pytest

from tests.support.contracts import document, prop
from tests.support.simulation import DAY, T0, Simulation, major

LOOSE = document(prop("id", required=True))
STRICT = document(prop("id", required=True, logicalTypeOptions={"minLength": 3}), version="2.0.0")
NUMERIC = document(prop("id", "integer", required=True), version="2.0.0")
SHORT = {"id": "a"}


def own(type_):
    return {"type": "record", "name": "Own", "fields": [{"name": "id", "type": type_}]}


def test_the_major_that_registered_an_id_judges_it_though_the_schema_fits_a_newer_one():
    topic = Simulation(LOOSE, STRICT)
    assert topic.broken(SHORT, schema=1) == [[]]
    assert topic.broken(SHORT, schema=2) == [["id.minLength"]]


def test_a_producers_own_schema_goes_to_the_major_that_it_fits():
    topic = Simulation(LOOSE, NUMERIC)
    assert topic.broken(SHORT, schema=topic.add_schema(own("string"))) == [[]]
    assert topic.broken({"id": 1}, schema=topic.add_schema(own("long"))) == [[]]


@pytest.mark.parametrize("is_registered", [True, False])
def test_among_several_candidates_a_backlog_is_judged_by_the_rules_of_its_day(is_registered):
    start = T0 - DAY
    topic = Simulation(major(LOOSE, 1), major(STRICT, 1, registered_ms=start, effective_ms=start))
    schema = 1 if is_registered else topic.add_schema(own("string"))
    mixed = [(start, SHORT), (start - 1, SHORT), (T0, SHORT), (0, SHORT)]
    assert topic.broken(*mixed, schema=schema) == [["id.minLength"], [], ["id.minLength"], []]
    assert {each.version for each in topic.last.rejections} == {"2.0.0"}


def test_a_record_older_than_every_major_is_judged_by_the_oldest():
    newer = document(prop("id", required=True), version="3.0.0")
    topic = Simulation(*(major(each, 1, registered_ms=at, effective_ms=at) for each, at in ((STRICT, 5), (newer, 9))))
    assert topic.broken((1, SHORT), (9, SHORT)) == [["id.minLength"], []]


def test_a_major_under_notice_takes_no_record_until_its_day():
    topic = Simulation(major(LOOSE, 1), major(NUMERIC, 2, registered_ms=T0 - DAY, effective_ms=T0 + DAY))
    ((violation,),) = topic.send({"id": 1}, schema=2)
    assert violation.rule == "notice"
    assert "2.0.0" in violation.message
    assert "2030-01-02T00:00:00" in violation.message
    assert topic.broken({"id": 1}, schema=topic.add_schema(own("long"))) == [["notice"]]
    assert topic.broken(SHORT) == [[]]
    dated_ahead, undated = (T0 + 2 * DAY, {"id": 1}), (-1, {"id": 1})
    assert topic.broken(dated_ahead, undated, schema=2) == [["notice"], ["notice"]]

    topic.now = T0 + DAY
    assert topic.broken((T0 + DAY - 1, {"id": 1}), (T0 + DAY, {"id": 1}), undated, schema=2) == [["notice"], [], []]
    assert topic.broken(SHORT) == [[]]


def test_a_coming_schema_that_fits_the_major_in_effect_is_judged_by_that_until_the_day():
    topic = Simulation(major(LOOSE, 1), major(STRICT, 2, effective_ms=T0 + DAY))
    assert topic.broken(SHORT, schema=2) == [[]]
    topic.now = T0 + DAY
    assert topic.broken((T0, SHORT), SHORT, schema=2) == [[], ["id.minLength"]]
    assert topic.result.by_schema == {("1.0.0", 2): 1, ("2.0.0", 2): 1}


def test_a_shared_schema_id_keeps_the_old_rules_during_the_notice():
    topic = Simulation(major(LOOSE, 1), major(STRICT, 1, effective_ms=T0 + DAY))
    assert topic.broken(SHORT, (T0 + 2 * DAY, SHORT)) == [[], []]
    topic.now = T0 + DAY
    assert topic.broken(SHORT) == [["id.minLength"]]


def test_notice_protects_nobody_once_the_older_major_is_retired():
    assert Simulation(major(NUMERIC, 1, effective_ms=T0 + DAY)).broken({"id": 1}) == [[]]


def test_a_major_that_gave_no_notice_takes_records_from_before_its_registration():
    topic = Simulation(major(LOOSE, 1), major(NUMERIC, 2, registered_ms=T0, effective_ms=T0))
    assert topic.broken((T0 - DAY, {"id": 1}), schema=2) == [[]]


def test_a_retired_majors_schema_is_judged_as_a_producers_own():
    for survivor, expected in ((STRICT, "id.minLength"), (NUMERIC, "schema")):
        topic = Simulation(survivor)
        assert topic.broken(SHORT, schema=topic.add_schema(own("string"))) == [[expected]]


def test_with_no_live_major_everything_passes():
    assert Simulation().broken(b"not avro", None) == [[], []]


def test_a_misfit_is_explained_against_the_major_in_effect():
    topic = Simulation(major(LOOSE, 1), major(NUMERIC, 2, effective_ms=T0 + DAY))
    schema = topic.add_schema(own("boolean"))
    for topic.now, version in ((T0, "1.0.0"), (T0 + DAY, "2.0.0")):
        ((violation,),) = topic.send({"id": True}, schema=schema)
        assert f"doesn't fit version {version}" in violation.message
        assert topic.last.rejections[0].version == version


def test_window_rules_come_from_the_newest_major_in_effect():
    def counting(version, least):
        rule = {"metric": "rowCount", "mustBeGreaterThan": least}
        return document(prop("id"), version=version, quality=[rule], settings={"window": "1min"})

    topic = Simulation(major(counting("1.0.0", 0), 1), major(counting("2.0.0", 5), 1, effective_ms=T0 + 60_000))
    for topic.now in (T0, T0 + 60_000):
        topic.send(SHORT, SHORT)
    topic.idle(T0 + 600_000)
    assert topic.results("rowCount")[:2] == [(0, 2, True), (60, 2, False)]
