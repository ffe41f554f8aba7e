"""Values as Kafka Connect's converters write them."""

import base64
import json

DECIMAL = "org.apache.kafka.connect.data.Decimal"
VARIABLE = "io.debezium.data.VariableScaleDecimal"
VARIABLE_RECORD = {
    "type": "record",
    "name": "VariableScaleDecimal",
    "namespace": "io.debezium.data",
    "fields": [{"name": "scale", "type": "int"}, {"name": "value", "type": "bytes"}],
    "connect.name": VARIABLE,
}


def unscaled(number):
    return number.to_bytes(number.bit_length() // 8 + 1, signed=True)


def part(type_, name=None, *, optional=True, **more):
    """Of a JSON wrapper's schema."""
    return {"type": type_, "optional": optional, **({"name": name} if name else {}), **more}


def struct(name=None, /, **fields):
    return part("struct", name, fields=[each | {"field": field} for field, each in fields.items()])


def change_event(row, name="shop.public.orders.Envelope"):
    return struct(name, before=row, after=row, source=struct(db=part("string")), op=part("string"), ts_ms=part("int64"))


def as_json(value):
    return json.dumps(value, separators=(",", ":"), default=lambda data: base64.b64encode(data).decode()).encode()


def wrapped(schema, payload):
    return as_json({"schema": schema, "payload": payload})
