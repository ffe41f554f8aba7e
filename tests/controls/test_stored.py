"""Controls, reports and totals, byte for byte. A failure here means that running groups would misread them."""

from collections import Counter

import pytest

from gatekeeper.controls.reports import TopicReport, VerdictReport, WorkerReport
from gatekeeper.controls.stored import NO_CONTROLS, Acceptance, Basis, Hold, Pause, Waiver
from gatekeeper.engine.totals import PERIOD_MS, Totals

SIGNED = {"by": "on-call", "time_ms": 5, "reason": "why"}
BASIS = Basis(contract="shop", revision=2, effective_ms=3, waivers={"a": 4})
HOLD = Hold(**SIGNED, epoch=1, rule="r", major="2", offsets={0: 9}, example=(0, 1), basis=BASIS)
START = '{"format":1,"by":"on-call","time_ms":5,"reason":"why",'


@pytest.mark.parametrize(
    ("control", "key", "rest"),
    [
        (Pause(**SIGNED), "orders/pause", '"is_paused":true,"ended":null}'),
        (Waiver(**SIGNED, rule="a/b", until_ms=9), "orders/waiver/a/b", '"rule":"a/b","until_ms":9,"ended":null}'),
        (Acceptance(**SIGNED, epoch=1), "orders/acceptance", '"epoch":1}'),
        (
            HOLD,
            "orders/hold",
            '"epoch":1,"rule":"r","major":"2","offsets":{"0":9},"example":[0,1],"basis":{"contract":"shop","revision":2,'
            '"effective_ms":3,"waivers":{"a":4}},"ended":null,"rejudged_until":{}}',
        ),
    ],
)
def test_a_control_is_stored_as_pinned_and_a_later_format_is_never_overlooked(control, key, rest):
    text, path = (START + rest).encode(), key.removeprefix("orders/")
    assert (control.key("orders"), control.encode()) == (key, text)
    assert NO_CONTROLS.after(path, text).latest == {path: control}
    unknown = NO_CONTROLS.after(path, text.replace(b'"format":1', b'"format":2')).after("future", text)
    assert unknown.unreadable == [path, "future"]
    assert unknown.after(path, None).after("future", None) == NO_CONTROLS


def test_reports_are_stored_as_pinned():
    topics = {"orders": TopicReport(mode="audit", partitions=2, state="flowing", hold_used=0)}
    worker = WorkerReport(name="-w1", host="h", time_ms=5, controls_offset=7, topics=topics)
    assert (worker.key, worker.encode().decode()) == (
        "worker/-w1",
        '{"format":1,"name":"-w1","host":"h","time_ms":5,"controls_offset":7,'
        '"topics":{"orders":{"mode":"audit","partitions":2,"state":"flowing","cause":"","hold_used":0.0,"notes":[]}}}',
    )
    verdict = VerdictReport(topic="orders", rule="r", start_ms=70, end_ms=80, value=None, passed=True)
    assert (verdict.key, verdict.encode().decode()) == (
        "verdict/orders/2/r",
        '{"format":1,"topic":"orders","rule":"r","start_ms":70,"end_ms":80,"value":null,"passed":true}',
    )


def test_totals_are_stored_as_pinned_and_only_their_last_two_periods_are_recent():
    totals = Totals(since_ms=1)
    for period in range(3):
        totals = totals.plus([0, 0, 1, 2], {"r": 1}, period % 2, "enforce", period * PERIOD_MS + 7)
    assert totals.model_dump_json() == (
        '{"since_ms":1,"mode":"enforce","valid":6,"rejected":3,"tombstones":3,"drifted":1,"drifted_ms":300007,'
        '"periods":[{"start_ms":300000,"records":4,"rejected":1,"rules":{"r":1}},'
        '{"start_ms":600000,"records":4,"rejected":1,"rules":{"r":1}}],"broken_since":{"r":7}}'
    )
    assert [len(totals.recent(periods * PERIOD_MS)) for periods in (2, 3, 4)] == [2, 1, 0]


def test_a_rule_is_broken_since_its_first_violation_after_a_quiet_period():
    totals = Totals(since_ms=1)
    for period, violations in enumerate([{"old": 1, "on": 1}, {"on": 1}, {"on": 1}, {"old": 1, "on": 1}]):
        totals = totals.plus([1], violations, 0, "enforce", period * PERIOD_MS + 7)
    assert totals.broken_lately(3 * PERIOD_MS) == {"on": 7, "old": 3 * PERIOD_MS + 7}
    assert totals.broken_lately(5 * PERIOD_MS) == {}

    stored_without = Totals.model_validate_json(totals.model_dump_json(exclude={"broken_since"}))
    assert stored_without.broken_lately(3 * PERIOD_MS) == {"on": 2 * PERIOD_MS, "old": 3 * PERIOD_MS}


@pytest.mark.parametrize("letter", ["a", "\x01", "\U0001f4e6", '"'])
def test_totals_fit_beside_an_offset_whatever_the_rules_are_called(letter):
    totals, violations = Totals(since_ms=2**42), Counter({f"{letter * 40}{each}": 2**40 + each for each in range(500)})
    for period in range(2):
        totals = totals.plus([1], violations, 1, "enforce", 2**42 + period * PERIOD_MS)
    assert len(totals.model_dump_json().encode()) <= 4096
    assert violations.most_common(1)[0][0] in totals.periods[-1].rules


def test_a_slow_workers_hold_never_undoes_a_later_record():
    lifted = HOLD.model_copy(update={"epoch": 2, "ended": HOLD})
    assert NO_CONTROLS.with_(HOLD).hold == HOLD
    assert NO_CONTROLS.with_(lifted).with_(HOLD).hold is None
    accepted = NO_CONTROLS.with_(HOLD).with_(Acceptance(**SIGNED, epoch=1)).with_(HOLD)
    assert (accepted.hold, accepted.next_epoch) == (None, 2)


@pytest.mark.parametrize(
    ("change", "is_news"),
    [
        ({"revision": 3, "effective_ms": 0}, True),
        ({"effective_ms": 4}, True),
        ({"waivers": {"a": 4, "b": 5}}, True),
        ({"contract": "other", "revision": 1}, True),
        ({}, False),
        ({"revision": 1, "effective_ms": 9}, False),
        ({"waivers": {}}, False),
    ],
)
def test_only_a_later_basis_lifts_a_hold(change, is_news):
    assert BASIS.model_copy(update=change).goes_beyond(BASIS) is is_news
