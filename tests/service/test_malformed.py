"""Odd, oversized and unknown records on real Kafka: each costs only itself."""

import json
import random
import struct

import pytest
from confluent_kafka import Producer

from gatekeeper.registry.client import Registry
from tests.support.contracts import document, framed, prop
from tests.support.proxy import Proxy, Reply, Request
from tests.support.stage import rules, violations
from tests.support.wire import produce_raw

NOW = 1_700_000_000_000


def notes(stage, topic):
    encode = stage.register(document(prop("note", required=True), topic=topic))
    return lambda note: encode({"note": note})


def values(messages):
    return [message.value() for message in messages]


def offsets(letters):
    return [int(dict(letter.headers())["gatekeeper.offset"]) for letter in letters]


def is_pointer(letter):
    return letter.value() is None and dict(letter.headers()).get("gatekeeper.pointer") == b"true"


def noise(size):
    """Text that compresses by only a half."""
    return random.Random(size).randbytes(size // 2).hex()


@pytest.fixture
def proxy(stage):
    with Proxy(stage.registry_url) as started:
        stage.variables["GATEKEEPER_REGISTRY_URL"] = started.url
        yield started


def test_odd_headers_timestamps_and_values_cost_only_themselves(stage):
    topic = stage.topic()
    note = notes(stage, topic)
    odd = [(b"before", b"1"), (b"\xff\xfe", b"2"), (b"after", None), (b"\xc3", None), (b"last", b"3")]
    kept = [("before", b"1"), ("after", None), ("last", b"3")]
    stage.send(topic, note("first"), headers=kept, timestamp=NOW)
    for value, timestamp, headers in [(note("odd"), NOW, odd), (b"junk", NOW, odd), (note("undated"), -1, [])]:
        assert produce_raw(stage.kafka.address, topic, value, timestamp=timestamp, headers=headers) == 0
    stage.send(topic, b"", None, note("last"), timestamp=NOW)
    in_header = [("__value_schema_id", note("")[:5])]
    stage.send(topic, note("bare")[5:], headers=in_header)

    service = stage.start()

    service.ready()
    valid, letters = stage.read_at_least(f"{topic}.valid", 6), stage.read_at_least(f"{topic}.dlq", 2)
    assert values(valid) == [note("first"), note("odd"), note("undated"), None, note("last"), note("bare")[5:]]
    assert [each.headers() for each in valid] == [kept, kept, None, None, None, in_header]
    assert [each.timestamp()[1] for each in valid[:5]] == [NOW, NOW, -1, NOW, NOW]
    assert [(each.value(), rules(each)) for each in letters] == [(b"junk", ["malformed"]), (b"", ["malformed"])]
    assert letters[0].headers()[:3] == kept
    stage.until(lambda: service.metric("gatekeeper_dropped_headers_total") == 4)
    service.stop()


def test_what_an_output_topic_cannot_hold_becomes_a_pointer(stage):
    limit = 100_000
    topic = stage.topic(max_message_bytes=limit)
    stage.topic(".dlq", max_message_bytes=limit)
    stage.topic(".valid", max_message_bytes=limit // 10)
    note = notes(stage, topic)
    at_the_limit = b"\xff" + random.Random(0).randbytes(limit - 80)
    # Each of these fits its topic, though not all of them in one batch.
    good = [note(noise(4_000 + 2 * number)) for number in range(12)]
    for value in [*good[:4], at_the_limit, b"small junk", *good[4:8], note(noise(80_000)), *good[8:]]:
        stage.send(topic, value, key=b"key")

    service = stage.catch_up()

    assert "paused" not in service.log
    assert values(stage.read_all(f"{topic}.valid")) == good
    letters = stage.read_all(f"{topic}.dlq")
    assert offsets(letters) == [4, 5, 10]
    assert [(is_pointer(each), rules(each), each.key()) for each in letters] == [
        (True, ["malformed"], b"key"),
        (False, ["malformed"], b"key"),
        (True, ["too-large"], b"key"),
    ]


def test_a_record_that_only_fits_compressed_is_forwarded(stage):
    topic = stage.topic()
    note = notes(stage, topic)
    sent = [note("before"), note("parcel " * 300_000), note("after")]
    producer = Producer({**stage.client, "compression.type": "zstd", "message.max.bytes": 2**25})
    for value in sent:
        producer.produce(topic, value, partition=0)
    assert producer.flush(60) == 0
    at_the_limit = b"\xff" + random.Random(0).randbytes(2**20 - 70)
    stage.send(topic, at_the_limit)

    stage.catch_up()

    assert values(stage.read_all(f"{topic}.valid")) == sent
    assert values(stage.read_all(f"{topic}.dlq")) == [at_the_limit]


def test_a_flood_of_unknown_ids_does_not_flood_the_registry(stage, proxy):
    topic = stage.topic()
    note = notes(stage, topic)
    good = [note(str(number)) for number in range(5_000)]
    unknown = [struct.pack(">bI", 0, 10_000 + number) + b"\0" for number in range(5_000)]
    stage.send(topic, *(value for pair in zip(unknown, good, strict=True) for value in pair))

    stage.catch_up()

    assert values(stage.read_all(f"{topic}.valid")) == good
    letters = stage.read_all(f"{topic}.dlq")
    assert values(letters) == unknown
    message = "schema 10007 is missing or not readable in the registry"
    assert violations(letters[7]) == [{"rule": "schema", "field": "", "message": message}]
    assert len(proxy.requests) < 200


def test_a_registry_in_trouble_holds_only_the_partition_that_needs_it(stage, proxy):
    topic = stage.topic(partitions=2)
    note, valid = notes(stage, topic), f"{topic}.valid"
    schema = {"type": "record", "name": "Own", "fields": [{"name": "note", "type": "string"}]}
    own_id = Registry(stage.registry_url, {}).register(f"{topic}-own", json.dumps(schema))
    held = [framed(own_id, schema, {"note": "new"}), note("behind it")]
    service = stage.start().ready()
    stage.send(topic, note("known"))
    stage.read_at_least(valid, 1)

    for count, reply in enumerate([None, Reply(401), Reply(500), Reply(404), Reply(404, b'"Not Found"')], 2):
        asked = []
        proxy.hook = lambda request, reply=reply, asked=asked: asked.append(request.path) or reply
        if count == 2:
            stage.send(topic, *held, partition=1)
        stage.until(lambda asked=asked: asked.count(f"/schemas/ids/{own_id}") >= 2)
        stage.send(topic, note("known"))
        assert values(stage.read_at_least(valid, count)) == [note("known")] * count
    proxy.hook = Request.forward

    assert values(stage.read_at_least(valid, 8)[6:]) == held
    assert service.metric("gatekeeper_registry_errors_total") > 0
    service.stop()
    assert stage.read_all(f"{topic}.dlq") == []
