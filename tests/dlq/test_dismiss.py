"""Dismissing letters, and the states that the other commands then report, on real Kafka."""

import json

import pytest

from gatekeeper.dlq.producer import ReplayProducer
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.summary import LetterCounts, letter_counts
from gatekeeper.errors import UnavailableError
from gatekeeper.settings import Settings
from tests.dlq.letters import stamps
from tests.support.contracts import document, prop


def with_letters(stage, *rules):
    """Each would pass now."""
    topic, dead = stage.topic(), stage.topic(".dlq")
    value = stage.register(document(prop("weight", "integer"), topic=topic))({"weight": 1})
    for offset, rule in enumerate(rules):
        stage.send(dead, value, headers=stamps(topic, offset, rule=rule))
    return topic


def counts(stage, topic):
    settings = Settings(bootstrap_servers=stage.kafka.address)
    return letter_counts(DeadLetterReader(settings.connect_kafka(), settings, topic), lambda *_: None)


def test_a_dismissed_letter_is_closed_until_a_replay_includes_it(stage, cli, dlq):
    topic, variables = with_letters(stage, "a", "a", "a", "b"), stage.variables
    receipts, dismiss = f"{topic}.dlq.replays", ("dismiss", topic, "--rule=a", "--reason=test data")
    assert dlq(variables, *dismiss, "--dry-run") == {"dry_run": True, "dismissed": 3}
    assert receipts not in stage.admin.list_topics(timeout=30).topics
    assert dlq(variables, "replay", topic, "--offset=0") == {"sent": 1}

    assert cli("dlq", *dismiss, **variables).out == f"{topic}: dismissed 2 of 3 dead letters\n  1 already replayed\n"

    assert dlq(variables, *dismiss) == {"replayed_before": 1, "dismissed_before": 2}
    stored = {each.key().decode(): json.loads(each.value()) for each in stage.read_all(receipts)}
    who, time_ms = Settings().operator, stored[f"{topic}/0/1/5"]["dismissed"]["time_ms"]
    dismissal = {"format": 1, "dismissed": {"by": who, "time_ms": time_ms, "reason": "test data"}}
    assert stored == {f"{topic}/0/0/5": {"format": 1}, f"{topic}/0/1/5": dismissal, f"{topic}/0/2/5": dismissal}
    assert [line.split()[:5] for line in cli("dlq", "list", topic, **variables).out.splitlines()[:4]] == [
        ["RULE", "COUNT", "OPEN", "REPLAYED", "DISMISSED"],
        ["a", "3", "0", "1", "2"],
        ["b", "1", "1", "0", "0"],
        ["(all)", "4", "1", "1", "2"],
    ]
    assert counts(stage, topic) == LetterCounts(open=1, replayed=1, dismissed=2)
    shown = cli("dlq", "show", topic, **variables).out
    assert (shown.count("state   replayed"), shown.count(f" by {who}: test data")) == (1, 2)
    (letter,) = dlq(variables, "show", topic, "--state=dismissed", "--limit=1")["letters"]
    assert (letter["offset"], letter["dismissed"]["reason"]) == (2, "test data")
    assert "2 skipped as dismissed (--include-dismissed)" in cli("dlq", "replay", topic, **variables).out
    assert dlq(variables, "replay", topic, "--include-dismissed", "--offset=1") == {"sent": 1}
    assert len(stage.read_all(topic)) == 3
    stage.until(lambda: counts(stage, topic) == LetterCounts(open=0, replayed=3, dismissed=1))

    assert counts(stage, f"{topic}-other") is None
    stage.send(receipts, b'{"format":2}', key=b"k")
    assert dlq(variables, "list", topic).keys() == {"count", "rules"}
    assert cli("dlq", *dismiss, **variables).code == 2
    with pytest.raises(UnavailableError, match="unknown format"):
        counts(stage, topic)


@pytest.mark.parametrize(
    ("guarantee", "code", "expected"),
    [("exactly-once", 3, LetterCounts(1, 1, 0)), ("at-least-once", 0, LetterCounts(0, 1, 1))],
)
def test_a_replay_that_overtakes_a_dismissal_keeps_its_receipt(stage, cli, dlq, monkeypatch, guarantee, code, expected):
    topic, send = with_letters(stage, "a", "a"), ReplayProducer.send_receipts

    def overtaken(self, keys, receipt):
        monkeypatch.setattr(ReplayProducer, "send_receipts", send)
        assert dlq(stage.variables, "replay", topic, "--offset=0", f"--guarantee={guarantee}") == {"sent": 1}
        send(self, keys, receipt)

    monkeypatch.setattr(ReplayProducer, "send_receipts", overtaken)
    result = cli("dlq", "dismiss", topic, "--reason=late", **stage.variables)

    assert result.code == code, result.err
    assert ("no receipt was overwritten" in result.err) is bool(code)
    stage.until(lambda: counts(stage, topic) == expected, seconds=10)


@pytest.mark.parametrize("flags", [[], ["--reason= "]])
def test_a_dismissal_needs_a_reason(cli, flags):
    result = cli("dlq", "dismiss", "parcels", *flags)
    assert (result.code, "--reason" in result.err) == (2, True)
