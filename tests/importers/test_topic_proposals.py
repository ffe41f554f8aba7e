"""What is inferred from JSON documents, and which rules a sample supports."""

import json
import random
import uuid

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatekeeper.backtest.run import Backtest
from gatekeeper.contract.model.fields import show_path
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.records import Records
from gatekeeper.importers.draft import Draft
from gatekeeper.importers.live.annotation import annotate
from gatekeeper.importers.live.inference import Seen, properties
from gatekeeper.importers.live.profile import TopicProfile
from gatekeeper.importers.render import render
from gatekeeper.kafka.sample import Sample, SampledPartition
from tests.support.contracts import JSON_SERVERS, linted, model
from tests.support.simulation import DAY, HOUR, MINUTE, T0, key_store


def drafted(documents, silence=0):
    """From a document a minute. Every draft must lint cleanly, and its own sample must keep all of it."""
    records, seen, left_out = Records(), Seen(), []
    for step, each in enumerate(documents):
        records.append(step, T0 + step * MINUTE, None, json.dumps(each).encode(), None)
        seen.add(parse_document(records.values[-1]))
    sample = Sample("t", {0: SampledPartition(range(len(records)), 0)}, records.timestamps[-1] + silence)
    draft = Draft("t", [{"name": "t", "properties": properties(seen, left_out)}], {"servers": JSON_SERVERS}, left_out)
    (bare,) = model(render(draft)).topics
    profile = TopicProfile(bare)
    profile.add(0, records, {})
    annotate(draft, profile, sample, {})
    text = render(draft)
    result = linted(text)
    assert [str(finding) for finding in result.findings] == []
    (topic,) = result.contract.topics
    trial = Backtest(
        Rulebook([Major(result.contract, topic)], compacted=False), sample, key_store().open(uuid.uuid4().hex)
    )
    trial.add([PartitionBatch(0, records, len(records))], {}, sample.taken_ms)
    trial.emit_windows()
    assert {name: each for name, each in trial.score.rules.items() if each.violations or each.failed_windows} == {}
    assert {rule.severity for rule in topic.rules if rule.named} <= {"warning"}
    return text, topic


def proposed(name, make, count=300):
    dice = random.Random(3)
    text, topic = drafted([{name: make(step, dice)} for step in range(count)])
    return text, {rule.id.removeprefix(f"{name}_") for rule in topic.rules if rule.named} - {"never_null"}


def among(*values):
    return lambda _, dice: dice.choice(values)


@pytest.mark.parametrize(
    ("name", "make", "rules", "shown"),
    [
        ("orderId", lambda step, _: step, {"unique"}, "no repeat in 300 records"),
        ("trace", lambda step, _: str(uuid.UUID(int=step)), {"unique"}, "physicalType: uuid"),
        ("status", among("Paid", "in transit", "NO"), {"known_values"}, "'NO'"),
        ("stars", among(1, 2, 3, 4, 5), {"in_range"}, "BETWEEN 0 AND 5\n"),
        ("celsius", lambda _, dice: dice.uniform(-12, 31), {"in_range"}, "BETWEEN -20 AND 50\n"),
        ("sizes", lambda _, dice: [dice.randrange(9), 4], set(), "A range for sizes[] (from 0 to 8 in 600 values)"),
        ("tags", lambda _, dice: [dice.choice("ab")], {"item_known_values"}, "[a, b]"),
        ("seen", lambda step, _: rfc3339(T0 + (step - 40) * MINUTE), {"fresh"}, "value: 3\n    unit: h"),
    ],
)
def test_what_the_evidence_supports_is_proposed(name, make, rules, shown):
    text, found = proposed(name, make)

    assert found == rules
    assert shown in text


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("shop_id", among(1, 2, 3)),
        ("served", lambda step, _: step // 3),
        ("created", lambda step, dice: T0 + dice.randrange(50)),
        ("constant", among(7)),
        ("comment", lambda step, _: f"remark number {step}"),
        ("reason", among("It was left at the door.", "Nobody was at home, sorry")),
        ("colour", lambda step, _: "red" if step else "seen_once"),
        ("due", lambda step, _: rfc3339(T0 + DAY + step * MINUTE)),
        ("joined", lambda _, dice: rfc3339(T0 - dice.randrange(900) * DAY)),
    ],
)
def test_what_it_does_not_support_is_not(name, make):
    assert proposed(name, make)[1] == set()


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a", ["ann@x.example", "bo@x.example"]),
        ("a", ["+4712345678", "555-010-9999"]),
        ("a", ["Ingrid", "Olav"]),
        ("a", ["ingrid berg", "olav dahl"]),
        ("a", ["10.1.2.3", "10.1.2.4"]),
        ("firstName", ["ingrid", "olav"]),
        ("approved_by", ["iberg", "odahl"]),
        ("salary", [61_234, 73_456]),
        ("scores", [{"ann@x.example": 1}, {"bo@x.example": 2}]),
    ],
)
def test_values_that_look_personal_stay_out_of_the_draft(name, values):
    text, found = proposed(name, among(*values))

    assert found <= {"item_never_null"}
    assert not any(str(value) in text.replace(",", "") for value in [*values, "x.example"])


def test_freshness_allows_for_the_time_before_a_field_had_values():
    text, _ = drafted([{"@timestamp": rfc3339(T0 + step * MINUTE) if step >= 100 else None} for step in range(150)])

    assert "value: 6\n    unit: h\n    element: t.@timestamp" in text


def test_a_small_sample_supports_less():
    assert proposed("id", lambda step, _: step, 99)[1] == set()
    assert "none was proposed; the sample has 5 readable records, and a rule needs 30" in proposed("a", among(1), 5)[0]


def test_a_topic_that_has_fallen_silent_gets_no_freshness_rule():
    text, _ = drafted([{"at": rfc3339(T0 + step * MINUTE)} for step in range(50)], silence=5 * HOUR)

    assert "A freshness rule: the newest at is already 5h old." in text
    assert "slaProperties" not in text


def test_types_are_as_narrow_as_every_document_allows():
    first = {"n": 1, "x": 1, "day": "2030-01-31", "t": "2030-01-31", "mix": 1, "odd": 1, "gone": None, "none": []}
    second = {"n": None, "x": 0.5, "t": "soon", "mix": "1", "odd": {}, "by": {"17": [True, None]}, "a.b c": {"*": 1}}

    text, topic = drafted([first, second])

    assert {show_path(field.path): str(field.type) for field in topic.record.walk() if field.path} == {
        "n": "long",
        "x": "double",
        "day": "date",
        "t": "string",
        "mix": "union of long, string",
        "by": "map",
        "by{key}": "string",
        "by{}": "array",
        "by{}[]": "boolean",
    }
    for reason in ("odd: its type varies (1 long, 1 object)", "gone: it was always null", "none: it was always empty"):
        assert reason in text


NAMES = st.sampled_from(["a", "A", "id", "a.b", "a b", "ü", "7", "", "select", '"', "${X}", "null"]) | st.text(
    max_size=3
)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(2**65), 2**65)
    | st.integers(-9, 9)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(["2030-01-01T00:00:00Z", "2030-01-31", "on", "1e3", "007", "\ud800", "${X}", ""])
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3))


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=4), min_size=1, max_size=3))
def test_any_sample_keeps_its_own_draft(documents):
    _, topic = drafted([each | {"steady": True} for each in documents] * 30)

    assert "steady_never_null" in {rule.id for rule in topic.rules}
