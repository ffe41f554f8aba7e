import pytest

from tests.registry.desk import ID, NOTE, NUMERIC_ID

WEEK_MS = 7 * 86_400_000
WEEK = {"noticePeriod": "7d"}
YEAR_2100_MS = 4_102_444_800_000


@pytest.fixture
def desk(sandbox_desk):
    sandbox_desk.register(sandbox_desk.contract("1.0.0", ID | {"logicalTypeOptions": {"minLength": 3}}, settings=WEEK))
    return sandbox_desk


def wait_ms(desk):
    entry = desk.history.entries[-1]
    return entry.effective_ms - entry.time_ms


def test_the_next_major_waits_for_the_notice_that_the_last_one_promised(desk):
    assert wait_ms(desk) == 0
    assert "major 2 takes effect at" in desk.register(desk.contract("2.0.0", NUMERIC_ID))
    assert wait_ms(desk) == WEEK_MS
    desk.register(desk.contract("2.1.0", NUMERIC_ID, NOTE))
    assert len({each.effective_ms for each in desk.history.majors["2"]}) == 1


def test_a_second_major_does_not_cut_the_notice_short(desk):
    desk.register(desk.contract("2.0.0", NUMERIC_ID), desk.contract("3.0.0", NUMERIC_ID, NOTE))
    assert wait_ms(desk) == WEEK_MS


def test_removing_a_rule_owes_consumers_the_notice_too(desk):
    desk.register(desk.contract("2.0.0", settings=WEEK))
    assert wait_ms(desk) == WEEK_MS


def test_effective_from_may_be_later_than_the_notice_but_not_sooner(desk):
    def starting(version, year):
        return desk.contract(version, NUMERIC_ID, settings={"effectiveFrom": f"{year}-01-01T00:00:00Z"})

    assert "1.0.0 promises" in desk.refusal("NOTICE_TOO_SHORT", starting("2.0.0", 2020))
    desk.register(starting("2.0.0", 2101))
    desk.refusal("NOTICE_TOO_SHORT", starting("2.0.1", 2020))
    desk.register(starting("2.0.1", 2100))
    assert desk.history.entries[-1].effective_ms == YEAR_2100_MS
