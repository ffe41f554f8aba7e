"""The same orders in each format."""

import json
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import fastavro
from google.protobuf.timestamp_pb2 import Timestamp

from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.formats.avro.schema.compiler import avro_schema
from gatekeeper.formats.avro.walker import varint
from gatekeeper.formats.languages import compiled_schemas
from gatekeeper.formats.protobuf.encoder import ProtobufEncoder
from tests.support import protobuf
from tests.support.contracts import JSON_SERVERS, custom, framed

_SOURCE = {
    "version": "3.2.0.Final",
    "connector": "postgresql",
    "name": "shop",
    "ts_ms": 1_700_000_000_000,
    "snapshot": "false",
    "db": "shop",
    "sequence": '["24023128","24023184"]',
    "ts_us": 1_700_000_000_000_000,
    "ts_ns": 1_700_000_000_000_000_000,
    "schema": "public",
    "table": "orders",
    "txId": 555,
    "lsn": 24_023_184,
}
_EVENT = {"source": _SOURCE, "op": "c"} | {name: _SOURCE[name] for name in ("ts_ms", "ts_us", "ts_ns")}


class Spelling(NamedTuple):
    contract: Callable
    """Makes the Avro contract one for this format."""
    schema: Callable
    """From the topic, the type and the text of the producer's schema, or None."""
    encoder: Callable
    """From the topic and that schema's id."""
    stamp: Callable
    """The bytes from an order's id to the end of its time."""


def _avro_stamp(key, timestamp):
    return key + varint(timestamp)


def _as_json(record):
    return json.dumps(record | {"placed_at": rfc3339(record["placed_at"])}, default=float).encode()


def _numbered(holder):
    inner = holder.get("items", holder)
    for number, each in enumerate(inner.get("properties", ()), 1):
        each["customProperties"] = protobuf.hints(Number=number)
        _numbered(each)


def _for_protobuf(contract):
    _numbered(contract["schema"][0])
    return contract | {"servers": protobuf.SERVERS}


def _protobuf_encoder(topic, schema_id):
    encoder = ProtobufEncoder(topic)
    return lambda record: protobuf.framed(encoder.encode(record), schema_id)


def _protobuf_stamp(key, timestamp):
    time = Timestamp(seconds=timestamp // 1000, nanos=timestamp % 1000 * 10**6).SerializeToString()
    return b"%b\x12%c%b" % (key, len(time), time)


def _change_event(topic):
    """As the connector for PostgreSQL writes it."""

    def fields(values):
        types = {str: "string", int: "long"}
        return [
            {"name": name, "type": ["null", types[type(each)]]} for name, each in values.items() if name != "source"
        ]

    row, source = avro_schema(topic), {"type": "record", "name": "Source", "fields": fields(_SOURCE)}
    name = ".".join(filter(None, (row.get("namespace"), row["name"])))
    parts = {"before": ["null", row], "after": ["null", name], "source": source}
    own = [{"name": name, "type": type_} for name, type_ in parts.items()]
    return {"type": "record", "name": "Envelope", "fields": own + fields(_EVENT)}


def _change_event_encoder(topic, schema_id):
    schema = fastavro.parse_schema(_change_event(topic))
    return lambda row: framed(schema_id, schema, _EVENT | {"before": None, "after": row})


AVRO = Spelling(
    lambda contract: contract,
    lambda topic: ("AVRO", json.dumps(avro_schema(topic))),
    lambda topic, schema_id: partial(framed, schema_id, fastavro.parse_schema(avro_schema(topic))),
    _avro_stamp,
)
JSON = Spelling(
    lambda contract: contract | {"servers": JSON_SERVERS},
    lambda _: None,
    lambda *_: _as_json,
    lambda key, timestamp: key + f'", "placed_at": "{rfc3339(timestamp)}'.encode(),
)
PROTOBUF = Spelling(
    _for_protobuf, lambda topic: ("PROTOBUF", compiled_schemas(topic)[0].text), _protobuf_encoder, _protobuf_stamp
)
DEBEZIUM = Spelling(
    lambda contract: contract | {"customProperties": contract["customProperties"] + custom(envelope="debezium")},
    lambda topic: ("AVRO", json.dumps(_change_event(topic))),
    _change_event_encoder,
    _avro_stamp,
)
