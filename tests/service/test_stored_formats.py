"""Stored formats, byte for byte. A failure here means that running groups would misread their state."""

from decimal import Decimal

import pytest
from xxhash import xxh3_128_digest

from gatekeeper.engine.duplicates.chunks import ChunkId
from gatekeeper.engine.windows.emission import WindowEmission
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, EmitPosition, EmittedWindows, OpenWindows
from gatekeeper.service.claims.stored import GroupMode, ValidClaim
from gatekeeper.service.coordinator import verdict_record
from gatekeeper.service.state import layout
from gatekeeper.service.state.chunk_records import chunk_record, parse_chunk_key, read_chunk
from tests.engine.windows.examples import FREQUENCY, ROW, ROWS, at, burst, contract, freshness, query
from tests.support.contracts import document, prop
from tests.support.simulation import T0, Simulation

NEWER_FIELDS = b',"candidate_ms":-1,"votes":0,"key_secret":"","key_epoch":0,"overrides_offsets":false,"totals":null'
"""Those that a checkpoint of 0.1.0 lacks."""
STATE = {
    '{"format":1,"next_offset":7,"started_ms":1,"partitions":3,"topic_id":"ab","trimmed":true,"progress_ms":4,'
    '"previous_ms":5,"newest_ms":6,"first_ms":2,"gaps":[[2,3]],"open_gap":[4,9],'
    '"tracks":{"s":{"since_ms":0,"open":{"0":[2,null],"60":[1,Infinity]}}}}': Checkpoint(
        next_offset=7,
        started_ms=1,
        partitions=3,
        topic_id="ab",
        trimmed=True,
        stream_time_ms=4,
        previous_ms=5,
        newest_ms=6,
        first_ms=2,
        gaps=[(2, 3)],
        open_gap=(4, 9),
        open_windows={"s": OpenWindows(partials={0: (2, None), 60: (1, float("inf"))})},
    ),
    '{"format":1,"epoch":2,"valid":"orders.valid","is_closed":false}': GroupMode(epoch=2, valid="orders.valid"),
    '{"format":1,"epoch":2,"group":"shop"}': ValidClaim(epoch=2, group="shop"),
    '{"format":1,"due_ms":90,"tally":[2,1.5]}': ClosedWindow(due_ms=90, partial=(2, 1.5)),
    '{"format":1,"marks":{"s":{"judged_until_ms":60,"seen_from_ms":1,"newest_ms":null}}}': EmittedWindows(
        positions={"s": EmitPosition(judged_until_ms=60, seen_from_ms=1)}
    ),
}


@pytest.mark.parametrize(
    ("text", "value"), STATE.items(), ids=["checkpoint", "mode", "claim", "closed window", "emitted windows"]
)
def test_state_is_written_and_read_as_pinned_and_a_later_format_is_refused(text, value):
    assert value.encode() == text.encode().replace(b"Infinity]}}}", b"Infinity]}}}" + NEWER_FIELDS)
    assert value.model_validate_json(text) == value
    with pytest.raises(ValueError, match="format"):
        value.model_validate_json(text.replace('"format":1', '"format":2'))


def test_state_is_found_where_it_was_put():
    topic = Simulation(contract(ROWS), partitions=4, now=at(100))
    topic.send((T0, ROW), *burst(100), partition=3)
    window = f"orders/window/5b1b6f73e0560c10/{T0}/3".encode()
    written = layout.checkpoint_records("state", "orders", topic.last)
    assert [each[:3] for each in written] == [("state", 2, window), ("state", 2, b"orders/cursor/3")]
    emission = WindowEmission([], EmittedWindows(), list(topic.closed), unfinished=False)
    written = layout.emission_records("state", "orders", emission)
    assert [each[2:4] for each in written] == [(b"orders/ledger", b'{"format":1,"marks":{}}'), (window, None)]
    assert parse_chunk_key(b"orders/3/17/a,b") == ("orders", ChunkId(3, "a,b", 17))
    assert (layout.state_partition("orders"), layout.keys_partition("orders", 3)) == (2, 1)


SECRET = "000102030405060708090a0b0c0d0e0f"
PLAIN = bytes.fromhex("01 a96faf705af16834e6c632b61e964e1f 0000000000000102 01b8dac5b400")
KEYED = bytes.fromhex("02 be45cb2605bf36be 631fcc52fd4051517a34c10b6f619e4d 0000000000000102 01b8dac5b400")


def checkpoint(**fields):
    return Checkpoint(next_offset=0, started_ms=0, partitions=1, **fields)


@pytest.mark.parametrize(("secret", "value"), [("", PLAIN), (SECRET, KEYED)], ids=["format 1", "format 2"])
def test_a_chunk_holds_each_keys_hash_offset_and_time(secret, value):
    topic = Simulation(document(prop("id", unique=True)))
    topic.send({"id": "a"}, offset=258)
    ((chunk, entries),) = topic.result.keys.chunks.items()
    assert chunk_record("keys", "orders", chunk, entries, secret) == ("keys", 2, b"orders/0/258/id", value, None)
    assert read_chunk(value, checkpoint(key_secret=SECRET)) == (entries, not secret)
    for unknown in (b"\3" + value[1:], value[:-1]):
        with pytest.raises(ValueError, match="a format that this release doesn't know"):
            read_chunk(unknown, checkpoint())


@pytest.mark.parametrize("value", [PLAIN, KEYED], ids=["format 1", "format 2"])
def test_a_chunk_of_a_log_that_was_replaced_is_void(value):
    assert read_chunk(value, checkpoint(key_secret="ff" * 16, key_epoch=1)) == (b"", True)


def test_a_changelogs_entries_are_hashed_with_these_seeds():
    topic = Simulation(document(prop("id", primaryKey=True), prop("email", unique=True)), compacted=True)
    topic.send({"id": "ada", "email": "a@x"}, None, key=b"k", offset=258)
    hashed = [(b"a@x", 1), (b"ada", 2), (b"k", 3), (bytes.fromhex("00000000 0000000000000102"), 4)]
    assert topic.result.keys.indexes["email"].keys() == {xxh3_128_digest(*each) for each in hashed}


@pytest.mark.parametrize(
    ("logical", "physical", "value", "hashed"),
    [
        ("string", "text", "é", b"\xc3\xa9"),
        ("string", "uuid", "00000000-0000-4000-8000-00000000000a", b"00000000-0000-4000-8000-00000000000a"),
        ("string", "bytes", b"\0\xff", b"00ff"),
        ("boolean", "bool", True, b"true"),
        ("integer", "int", -12, b"-12"),
        ("integer", "bigint", -12, b"-12"),
        ("number", "float", 1.5, b"4609434218613702656"),
        ("number", "double", 1.5, b"4609434218613702656"),
        ("number", "decimal(12,2)", Decimal("1.5"), b"150"),
        ("date", "date", 12, b"12"),
        ("time", "time", 12, b"12000000"),
        ("timestamp", "timestamp", 12, b"12"),
        ("timestamp", "timestamp-micros", 12, b"12"),
    ],
)
def test_a_key_is_hashed_from_these_bytes(logical, physical, value, hashed):
    key = prop("id", logical, physicalType=physical, unique=True)
    both = {"metric": "duplicateValues", "mustBe": 0, "arguments": {"properties": ["id", "shop"]}}
    topic = Simulation(document(key, prop("shop"), quality=[both]))
    topic.send({"id": value, "shop": "xy"})
    assert {name: list(index) for name, index in topic.result.keys.indexes.items()} == {
        "id": [xxh3_128_digest(hashed)],
        "id,shop": [xxh3_128_digest(b"%d:%b2:xy" % (len(hashed), hashed))],
    }


def tolerating(metric, **more):
    return contract(fields=[prop("note", quality=[{"metric": metric, "mustBeLessThan": 5, **more}])])


SIGNATURES = [
    (contract(ROWS), "5b1b6f73e0560c10"),
    (contract(sla=[FREQUENCY]), "36f7008f2fd2f493"),
    (freshness(), "c2d1550bd4b296b8"),
    (tolerating("nullValues", unit="percent"), "73d62105ceabfdf9"),
    (tolerating("missingValues", arguments={"missingValues": ["", "n/a"]}), "4aa424f8e97f1bbb"),
    (tolerating("invalidValues", arguments={"validValues": ["b", "a"], "pattern": "^a"}), "54361fe83dbee5e9"),
    (tolerating("duplicateValues"), "4dd9bb42d114e642"),
    (contract(query("COUNT(*) FROM {object} WHERE n IN (1, 2) OR n IS NULL", mustBeLessThan=5)), "07c71dc9e54e3c9a"),
    (contract(query("AVG(n * 2) FROM {object} WHERE n > 0", mustBeBetween=[1, 2.5])), "39ada4afdc6e1f12"),
]


@pytest.mark.parametrize(("source", "signature"), SIGNATURES)
def test_each_kind_of_measure_keeps_its_signature(source, signature):
    assert list(Simulation(source).rulebook.window_definitions) == [signature]


def test_a_rules_name_severity_and_version_are_no_part_of_its_signature():
    renamed = contract(ROWS | {"id": "other", "severity": "warning"}, version="1.2.0")
    assert (
        Simulation(renamed).rulebook.window_definitions.keys()
        == Simulation(contract(ROWS)).rulebook.window_definitions.keys()
    )


def test_a_verdict_is_written_as_pinned():
    topic = Simulation(contract(ROWS))
    topic.send(ROW)
    topic.idle(at(90))
    assert topic.verdicts[0].start_ms == T0
    message = verdict_record("verdicts", "gatekeeper", "shop", "orders", topic.verdicts[0])
    assert message.key == b"gatekeeper/orders/rows/2030-01-01T00:00:00.000Z"
    assert message.value == (
        b'{"group": "gatekeeper", "contract": "shop", "version": "1.0.0", "topic": "orders", "rule": "rows", '
        b'"window_start": "2030-01-01T00:00:00.000Z", "window_end": "2030-01-01T00:01:00.000Z", '
        b'"value": 1, "passed": true}'
    )
