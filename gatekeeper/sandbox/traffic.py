"""An ordinary producer for the demo's topic: confluent-kafka's own serializer, with the compiled schema."""

import random
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from gatekeeper.sandbox.servers import Sandbox

TOPIC = "payments"


class Traffic:
    def __init__(self, sandbox: Sandbox, schema: str) -> None:
        self._producer = Producer({"bootstrap.servers": sandbox.bootstrap_servers, "log_level": 0})
        registry = SchemaRegistryClient({"url": sandbox.registry_url})
        self._serializer = AvroSerializer(registry, schema, conf={"auto.register.schemas": False})
        self.sent = 0

    def send_good(self) -> None:
        self._send(*self._payment())

    def send_varied(self) -> None:
        """A good one, such as a new rule could be tried on."""
        amount, currency = max(1, round(random.lognormvariate(8.5, 1))), random.choice(["EUR", "EUR", "GBP", "USD"])
        self._send(*self._payment(amount=Decimal(amount).scaleb(-2), currency=currency))

    def send_bad(self) -> None:
        """One record for each way of going wrong, and the original of the duplicate."""
        self._send(*self._payment(amount=Decimal("-12.50")))
        self._send(*self._payment(currency="XYZ", email="not an address"))
        key, value = self._payment()
        for each in (value, value, value[:-4], b'{"amount": 5}'):
            self._send(key, each)

    def flush(self) -> None:
        self._producer.flush(10)

    def _payment(self, **changes: Any) -> tuple[bytes, bytes]:
        payment_id = uuid.uuid4()
        usual = {"amount": Decimal("19.99"), "currency": "EUR", "email": "buyer@example.com"}
        record = {"payment_id": payment_id, "paid_at": datetime.now(UTC), **usual, **changes}
        value = self._serializer(record, SerializationContext(TOPIC, MessageField.VALUE))
        assert value is not None
        return payment_id.bytes, value

    def _send(self, key: bytes, value: bytes) -> None:
        self._producer.produce(TOPIC, value, key)
        self.sent += 1
