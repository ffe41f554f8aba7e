"""The benchmark's contract and records: nested orders of about 150 bytes, with 8 record rules."""

import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from random import Random

from gatekeeper.clock import now_ms
from tests.bench.spellings import AVRO
from tests.support.contracts import document, prop

PARTITIONS = 4
KEYS_IN_HORIZON = 1_000_000
DISTINCT, VIOLATING = 1_000, 10
_STEP_MS = 3
_TEMPLATES = 1_000
_ID, _AT = "00000000-0000-4000-8000-000000000000", 1_700_000_000_123


def orders(topic, *, unique=False, extra=(), keys_in_horizon=KEYS_IN_HORIZON, parent=None):
    """`required` holds by the schema, so it costs nobody anything, and is not among the 8."""

    def required(name, logical_type="string", **options):
        return prop(name, logical_type, required=True, logicalTypeOptions=options)

    item = [required("sku", pattern="^[A-Z]{3}-[0-9]{4}$"), required("qty", "integer", minimum=1)]
    customer = [required("id", "integer", format="i64"), prop("email", logicalTypeOptions={"format": "email"})]
    return document(
        required("order_id", maxLength=36) | {"unique": unique, "relationships": [{"to": parent}] * bool(parent)},
        required("placed_at", "timestamp"),
        required("status") | {"enum": [{"value": each} for each in ("placed", "paid", "cancelled")]},
        required("currency", pattern="^[A-Z]{3}$"),
        required("total", "number", minimum=0) | {"physicalType": "decimal(12,2)"},
        prop("coupon"),
        required("customer", "object") | {"properties": customer},
        required("items", "array", minItems=1) | {"items": {"logicalType": "object", "properties": item}},
        required("channel"),
        *extra,
        topic=topic,
        quality=[{"metric": "rowCount", "mustBeGreaterThan": 0}],
        settings={"window": "1min", "duplicateHorizon": f"{keys_in_horizon * _STEP_MS}ms"},
        sla=[{"property": "freshness", "value": "5min", "element": "placed_at"}],
    )


def order(random, *, violating=False):
    record = {
        "order_id": _ID,
        "placed_at": _AT,
        "status": random.choice(["placed", "paid", "cancelled"]),
        "currency": "EUR",
        "total": Decimal(random.randrange(100, 10**6)) / 100,
        "coupon": random.choice([None, "SPRING2030"]),
        "customer": {"id": random.randrange(10**9), "email": f"customer{random.randrange(10**6)}@example.com"},
        "items": [
            {"sku": f"SKU-{random.randrange(10_000):04}", "qty": random.randrange(1, 9)}
            for _ in range(random.randrange(2, 5))
        ],
        "channel": random.choice(["web", "mobile", "store"]),
    }
    faults = [
        {"total": Decimal(-1)},
        {"status": "lost"},
        {"items": [{"sku": "SKU-0001", "qty": 0}, *record["items"][1:]]},
    ]
    return record | random.choice(faults) if violating else record


def as_python(folder):
    """A contract, its file, and orders of which the first few break a rule."""
    contract, random, file = orders("offline", unique=True), Random(1), folder / "offline.odcs.yaml"
    file.write_text(json.dumps(contract))
    now = {"placed_at": datetime.now(UTC)}
    return contract, file, [order(random, violating=number < VIOLATING) | now for number in range(DISTINCT)]


class Orders:
    """Encoding a million records is slow, so each is one of a thousand, with an id and a time of its own."""

    def __init__(self, encoders, *, stamp=AVRO.stamp, violating=0.01, undecodable=0.0, extra=None, draw_id=None):
        self.draw_id = draw_id or (lambda random: random.getrandbits(128))
        self._random, self._templates = Random(1), []
        self._stamp = stamp
        for number in range(_TEMPLATES):
            is_violating, is_cut = number < violating * _TEMPLATES, number >= (1 - undecodable) * _TEMPLATES
            value = encoders[number % len(encoders)](order(self._random, violating=is_violating) | (extra or {}))
            head, tail = value[: len(value) - is_cut].split(self._stamp(_ID.encode(), _AT))
            self._templates.append((head, tail, is_violating or is_cut))
        self._random.shuffle(self._templates)
        self.sent = self.bad = self.size = 0

    def send(self, producer, topic, timestamp, partitions=PARTITIONS):
        head, tail, is_bad = self._templates[self.sent % _TEMPLATES]
        key = str(uuid.UUID(int=self.draw_id(self._random), version=4)).encode()
        value = b"".join((head, self._stamp(key, timestamp), tail))
        while True:
            try:
                producer.produce(topic, value, key, self.sent % partitions, timestamp=timestamp)
                break
            except BufferError:
                producer.poll(0.01)
        self.sent, self.bad, self.size = self.sent + 1, self.bad + is_bad, self.size + len(value)

    def backlog(self, producer, topic, count, partitions=PARTITIONS):
        start = now_ms() - count * _STEP_MS
        for number in range(count):
            self.send(producer, topic, start + number * _STEP_MS, partitions)
        assert producer.flush(120) == 0
        return self


def lint_contract():
    fields = [prop(f"field_{number}", "integer", logicalTypeOptions={"minimum": 0}) for number in range(30)]
    return json.dumps(document(*fields), indent=1)
