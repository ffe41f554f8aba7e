"""Background reads, runs of verdicts, and the marking of a record's fields."""

import threading

import pytest

from gatekeeper.console.background import BackgroundReads, Outcome
from gatekeeper.console.letters import offending_fields, record_lines
from gatekeeper.controls.reports import VerdictReport
from gatekeeper.errors import UnavailableError
from gatekeeper.status.verdict_runs import verdict_runs
from tests.edit.support import ORDERS
from tests.support.contracts import model


def test_a_slow_read_shows_its_progress_runs_once_and_is_not_shown_when_too_old():
    reads, started, gate, calls = BackgroundReads(), threading.Event(), threading.Semaphore(0), []

    def read(progress):
        calls.append(progress(1, 4))
        started.set()
        gate.acquire()
        return len(calls)

    def ask(fresh, usable, patience=0):
        return reads.ask("key", read, fresh=fresh, usable=usable, patience=patience)

    assert ask(600, 600).is_loading
    started.wait()
    assert ask(600, 600) == Outcome(progress=0.25)
    gate.release()
    assert (ask(600, 600, None), ask(600, 600)) == (Outcome(1), Outcome(1))
    assert ask(0, 600) == Outcome(1, is_being_renewed=True)
    assert ask(0, 0).is_loading
    gate.release()
    assert ask(600, 0, None) == Outcome(2)


@pytest.mark.parametrize(
    ("fault", "problem"), [(UnavailableError("down"), "down"), (KeyError("hunter2"), "a bug (KeyError)")]
)
def test_a_failed_read_replaces_the_last_value_and_a_bug_quotes_nothing(fault, problem, caplog):
    reads, now = BackgroundReads(), {"fresh": 0, "usable": 0, "patience": None}

    def fail(_):
        raise fault

    assert reads.ask("key", lambda _: "well", **now).value == "well"
    outcome = reads.ask("key", fail, **now)
    assert (outcome.value, problem in outcome.problem) == (None, True)
    assert "hunter2" not in outcome.problem + caplog.text


@pytest.mark.parametrize(
    ("passed", "since", "may_be_earlier"), [("+-+--", 3, False), ("---", 0, True), ("-+", None, False)]
)
def test_a_rule_fails_since_its_last_pass(passed, since, may_be_earlier):
    verdicts = [
        VerdictReport(topic="t", rule="r", start_ms=start, end_ms=start + 1, value=1, passed=sign == "+")
        for start, sign in enumerate(passed)
    ]
    assert verdict_runs([*reversed(verdicts), verdicts[0]]) == {("t", "r"): (verdicts, since, may_be_earlier)}


ORDER = {"total": 1, "discount": 2, "customer": {"id": 3}, "id": 4, "items": [{"qty": 5}, {"qty": 6}], "tags": {"a": 7}}


@pytest.mark.parametrize(
    ("rule", "field", "marked"),
    [
        ("items[].qty.minimum", "items[1].qty", ["qty 6"]),
        ("customer.id.required", "customer.id", ["id 3"]),
        ("discount_within_total", "", ["total 1", "discount 2"]),
        ("schema", "tags{}", ["tags "]),
        ("malformed", "", []),
    ],
)
@pytest.mark.parametrize("value", [ORDER, {"op": "u", "before": ORDER, "after": ORDER}], ids=["bare", "debezium"])
def test_only_the_offending_values_are_marked(rule, field, marked, value):
    offending = offending_fields([{"rule": rule, "field": field}], model(ORDERS).topics[0])
    assert [f"{each.name} {each.value}" for each in record_lines(value, offending) if each.is_offending] == marked
