"""Letters as the service writes them, read back, shown and chosen without Kafka."""

import json
from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatekeeper.cli.options import OutputFormat
from gatekeeper.cli.render.dlq import say_letters
from gatekeeper.dlq.display import displayed, displayed_state
from gatekeeper.dlq.policy import ReplayPolicy, ReplayResult
from gatekeeper.dlq.privacy import Privacy
from gatekeeper.dlq.selection import Filter, Group, by_rule
from gatekeeper.dlq.states import Dismissal, LetterState, receipt_key
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.formats.protocol import HIDDEN
from gatekeeper.formats.records import Records
from gatekeeper.formats.supported import missing_schema
from gatekeeper.kafka.dead_letters import dead_letters, outline_letters, whole_letter
from tests.support.contracts import document, framed, model, prop
from tests.support.simulation import DAY, T0, Simulation, major


def weight(maximum=10, **more):
    return prop("weight", "integer", logicalTypeOptions={"maximum": maximum}, **more)


def rejected(simulation, *values, schema=1, key=None, headers=None, audit=False):
    bodies = [framed(schema, simulation.schemas[schema], each) if isinstance(each, dict) else each for each in values]
    simulation.send(*bodies, offset=0, headers=headers)
    source, dlq = Records(), Records()
    for offset, body in enumerate(bodies):
        source.append(offset, T0, key, body, headers)
    result = replace(simulation.last, batch=replace(simulation.last.batch, records=source))
    for each in dead_letters("parcels", "parcels", result, ("dlq", 0), as_copies=audit):
        dlq.append(len(dlq), T0 + len(dlq), each.key, each.value, each.headers)
    return [whole_letter(outline, dlq) for outline in outline_letters("parcels", dlq)]


def versions(*contracts):
    return [(each["version"], model(each).topics[0]) for each in contracts]


def shown(simulation, letter, *contracts, reveal=False):
    return displayed(letter, simulation.writers, Privacy(versions(*contracts), reveal=reveal))


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


PLAIN = document(weight(required=True))


def test_a_letter_counts_once_under_each_rule_that_it_broke():
    tags = prop("tags", "array", items={"logicalType": "string", "logicalTypeOptions": {"maxLength": 1}})
    simulation = Simulation(document(weight(), tags))
    letters = rejected(simulation, {"weight": 11, "tags": ["aa", "bb"]}, b"junk", {"weight": 12})
    (heavy,) = letters[2].rules
    (long,) = letters[0].rules - {heavy}
    receipts = {receipt_key(letters[0]): None, receipt_key(letters[1]): Dismissal("ann", T0, "junk")}
    assert by_rule([letters[:1], letters[1:]], receipts) == (
        Counter(open=1, replayed=1, dismissed=1),
        [
            Group(heavy, Counter(open=1, replayed=1), T0, T0 + 2),
            Group("malformed", Counter(dismissed=1), T0 + 1, T0 + 1),
            Group(long, Counter(replayed=1), T0, T0),
        ],
    )


@pytest.mark.parametrize(
    ("wanted", "offsets"),
    [
        (Filter(), [0, 1, 2]),
        (Filter(rules=["malformed", "other"]), [1]),
        (Filter(since_ms=T0 + 1), [1, 2]),
        (Filter(until_ms=T0 + 1), [0]),
        (Filter(partition=1), []),
        (Filter(state=LetterState.OPEN, receipts={f"parcels/0/1/{T0}".encode(): None}), [0, 2]),
        (Filter(partition=0, offsets=range(2), since_ms=T0 + 1), [1]),
    ],
)
def test_filters_all_apply(wanted, offsets):
    letters = rejected(Simulation(PLAIN), {"weight": 11}, b"junk", {"weight": 12})
    assert [each.offset for each in letters if wanted.takes(each)] == offsets


@pytest.mark.parametrize(
    "damage", [{"topic": b"other"}, {"offset": b"x"}, {"partition": b"-1"}, {"violations": b"[1]"}, {"offset": None}]
)
def test_a_stray_record_is_no_letter(damage):
    stamps = {"topic": b"parcels", "partition": b"0", "offset": b"0", "timestamp": b"0", "version": b"1"}
    records = Records()
    for position, each in enumerate(({}, damage)):
        headers = [(f"gatekeeper.{name}", value) for name, value in (stamps | {"violations": b"[]"} | each).items()]
        records.append(position, 0, None, b"", headers)
    assert [each.position for each in outline_letters("parcels", records)] == [0]


def test_every_type_is_shown_as_json():
    simulation = Simulation(PLAIN)
    cases = {
        "a": ("boolean", True, True),
        "b": ("double", float("nan"), "nan"),
        "c": ("float", 1.5, 1.5),
        "d": ({"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}, Decimal("-1.50"), "-1.50"),
        "e": ({"type": "int", "logicalType": "date"}, date(1, 1, 1), "0001-01-01"),
        "f": ({"type": "int", "logicalType": "time-millis"}, time(9, 30, 0, 5000), "09:30:00.005"),
        "g": (
            {"type": "long", "logicalType": "timestamp-micros"},
            datetime(1969, 12, 31, 23, 59, 59, 7, UTC),
            "1969-12-31T23:59:59.000007Z",
        ),
        "h": ({"type": "enum", "name": "E", "symbols": ["X", "Y"]}, "Y", "Y"),
        "i": ({"type": "fixed", "name": "F", "size": 2}, b"\0\xff", r"\x00\xff"),
        "j": ({"type": "map", "values": {"type": "array", "items": ["null", "long"]}}, *[{"k": [1, None]}] * 2),
    }
    schema = simulation.add_schema(record("R", **{name: case[0] for name, case in cases.items()}))
    (letter,) = rejected(simulation, {name: case[1] for name, case in cases.items()}, schema=schema)
    assert shown(simulation, letter, PLAIN)["value"] == {name: case[2] for name, case in cases.items()}


def test_undecodable_bytes_are_escaped_and_bounded():
    simulation = Simulation(PLAIN)
    simulation.writers[9] = missing_schema(9)
    letters = rejected(simulation, b"\x1b[2J" + b"x" * 5000, b"\0\0\0\0\1\xff", b"\0\0\0\0\x09")
    assert [(each["value"], each["undecodable"]) for each in (shown(simulation, one, PLAIN) for one in letters)] == [
        (r"\x1b[2J" + "x" * 252 + "... (5004 bytes)", "no schema is named"),
        (r"\x00\x00\x00\x00\x01\xff", "weight: the record ends too early"),
        (r"\x00\x00\x00\x00\t", "schema 9 is missing or not readable in the registry"),
    ]


def test_a_field_is_the_subject_only_of_a_demand(capsys):
    simulation = Simulation(PLAIN)
    (heavy,) = rejected(simulation, {"weight": 11})
    (misfit,) = rejected(simulation, {"weight": "x"}, schema=simulation.add_schema(record("Foo", weight="string")))
    letters = [shown(simulation, each, PLAIN) | displayed_state(each, {}) for each in (heavy, misfit)]
    say_letters("parcels", letters, OutputFormat.TEXT, from_source=False)
    out = capsys.readouterr().out
    assert "weight.maximum: weight must be at most 10" in out
    assert "schema: weight: Foo (schema 2) doesn't fit" in out


def test_any_bytes_can_be_shown():
    simulation = Simulation(PLAIN)
    (letter,) = rejected(simulation, b"junk")
    simulation.add_schema(record("R", a={"type": "array", "items": "null"}, b=["null", "R", "string"]))
    privacy = Privacy([], reveal=True)

    @given(st.binary(max_size=12))
    def check(body):
        result = displayed(replace(letter, value=b"\0\0\0\0\2" + body), simulation.writers, privacy)
        assert len(json.dumps(result, allow_nan=False)) < 20_000

    check()


def private(classification, version="1.0.0"):
    email = prop("email", classification=classification, logicalTypeOptions={"maxLength": 3})
    people = prop("people", "array", items={"logicalType": "object", "properties": [email, prop("city")]})
    return document(weight(), people, version=version)


PERSON = {"weight": 11, "people": [{"email": "secret", "city": "Oslo"}]}


@pytest.mark.parametrize(("judge", "other"), [("pii", "pii"), ("public", "pii"), ("pii", "public")])
def test_a_value_that_any_version_classifies_needs_reveal(judge, other):
    contracts = private(judge), private(other, "2.0.0")
    simulation = Simulation(contracts[0])
    letters = rejected(simulation, PERSON, b"secret", key=b"secret", headers=[("trace", b"secret")])
    guarded = [shown(simulation, each, *contracts) for each in letters]
    assert "secret" not in json.dumps(guarded)
    assert guarded[0]["value"] == {"weight": 11, "people": [{"email": HIDDEN, "city": "Oslo"}]}
    assert any("11" in each["message"] for each in guarded[0]["violations"])
    revealed = [shown(simulation, each, *contracts, reveal=True) for each in letters]
    assert [(each["key"], each["value"]) for each in revealed] == [("secret", PERSON), ("secret", "secret")]


@pytest.mark.parametrize(
    ("fields", "value"),
    [
        ({"people": "string"}, {"people": "secret"}),
        ({"people": {"type": "map", "values": "int"}}, {"people": {"secret": 1}}),
        ({"people": "int", "e_mail": "string"}, {"people": 1, "e_mail": "secret"}),
    ],
)
def test_a_classified_value_stays_hidden_when_a_producer_moves_it(fields, value):
    simulation = Simulation(private("pii"))
    (letter,) = rejected(simulation, value, schema=simulation.add_schema(record("R", **fields)))
    assert shown(simulation, letter, private("pii"))["value"] == dict.fromkeys(value, HIDDEN)


def test_without_a_contract_nothing_is_known_to_be_public():
    simulation = Simulation(private("public"))
    assert "secret" not in json.dumps(shown(simulation, *rejected(simulation, PERSON)))


def test_replay_judges_by_the_version_in_effect_now():
    letters = rejected(Simulation(PLAIN), {"weight": 11}, {"weight": 99}, b"junk")
    looser = major(document(weight(50, required=True), version="2.0.0"), 1, effective_ms=T0 + DAY)
    simulation = Simulation(major(PLAIN, 1), looser)
    triage = ReplayPolicy(simulation.rulebook, [], compacted=False)
    assert triage.passing(letters, simulation.writers, {}, T0) == []
    assert triage.passing(letters, simulation.writers, {}, T0 + DAY) == letters[:1]


def test_each_reason_to_skip_has_its_own_waiver_and_a_receipt_has_none():
    unique = document(weight(unique=True))
    headers = [("gatekeeper.replayed", b"parcels/0/7")]
    (letter,) = rejected(Simulation(unique), {"weight": 1}, {"weight": 1}, headers=headers, audit=True)
    later = document(weight(), version="2.0.0")
    triage = ReplayPolicy(Simulation(later).rulebook, versions(unique, later), compacted=True)
    reasons = [ReplayResult.AUDIT_COPY, ReplayResult.DUPLICATE, ReplayResult.REJECTED_AGAIN]
    for reason in reasons:
        assert replace(triage, included=set(reasons) - {reason}).reason_to_skip(letter, {}) is reason
    lenient = replace(triage, included=reasons)
    assert lenient.reason_to_skip(letter, {}) is None
    dismissed = {receipt_key(letter): Dismissal("ann", T0, "junk")}
    assert lenient.reason_to_skip(letter, dismissed) is ReplayResult.DISMISSED
    lenient = replace(triage, included=list(ReplayResult))
    assert lenient.reason_to_skip(letter, dismissed) is None
    assert lenient.reason_to_skip(letter, {receipt_key(letter): None}) is ReplayResult.SENT_BEFORE


@pytest.mark.parametrize(("declared", "compacted"), [(True, False), (False, True), (False, False)])
def test_a_topic_is_a_changelog_if_it_is_declared_one_or_compacted(declared, compacted):
    simulation = Simulation(document(weight(primaryKey=True), settings={"changelog": declared}))
    assert ReplayPolicy(simulation.rulebook, [], compacted).is_changelog is (declared or compacted)


def test_nothing_waives_being_overtaken():
    simulation = Simulation(PLAIN)
    (letter,) = rejected(simulation, {"weight": 11})
    overtaken = replace(letter, violations=[RuleViolation("overtaken", "", "")])
    lenient = ReplayPolicy(simulation.rulebook, [], compacted=False, included=list(ReplayResult))
    assert lenient.reason_to_skip(overtaken, {}) is ReplayResult.CHANGELOG


@pytest.mark.parametrize("flag", ["--since=soon", "--until=2030-13-01", "--offset=9-1", "--offset=-1"])
def test_a_wrong_filter_is_named(cli, flag):
    result = cli("dlq", "list", "parcels", flag)
    assert result.code == 2
    assert result.err.startswith(f"error: {flag.partition('=')[0]}: ")
