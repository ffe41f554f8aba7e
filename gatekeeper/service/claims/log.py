"""The claims topic. All of it blocks."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from functools import lru_cache
from itertools import chain

from confluent_kafka import TIMESTAMP_LOG_APPEND_TIME
from confluent_kafka.admin import AdminClient

from gatekeeper.config import ServiceSettings
from gatekeeper.engine.windows.timeline import ANCIENT_MS
from gatekeeper.kafka.admin import end_offsets
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.commit import OutgoingRecord
from gatekeeper.kafka.scan import Scan
from gatekeeper.kafka.writer import RecordWriter
from gatekeeper.service.claims.stored import ValidClaim, claim_record, next_epoch, standing

_parsed = lru_cache(maxsize=10_000)(ValidClaim.model_validate_json)
"""Each survey asks for every topic's holder."""


class ClaimsTopic:
    """Its methods raise KafkaException or UnavailableError."""

    def __init__(self, clients: Clients, admin: AdminClient, settings: ServiceSettings, writer: RecordWriter) -> None:
        self.topic = settings.topic_names.claims
        self._clients = clients
        self._admin = admin
        self._group = settings.group
        self._writer = writer
        self._claims: dict[str, list[bytes]] = defaultdict(list)
        self._read_until = 0

    def refresh(self) -> None:
        end = end_offsets(self._admin, [(self.topic, 0)])[self.topic, 0]
        if end < self._read_until:  # It was deleted and created again.
            self._claims, self._read_until = defaultdict(list), 0
        if end == self._read_until:
            return
        with closing(self._clients.consumer(self._group)) as consumer:
            for batch in chain.from_iterable(Scan(consumer, self.topic, {0: range(self._read_until, end)})):
                for key, value in zip(batch.records.keys, batch.records.values, strict=True):
                    if key and value:
                        self._claims[key.decode(errors="replace").partition("/")[0]].append(value)
                self._read_until = batch.next_offset

    def holder(self, valid: str) -> ValidClaim | None:
        """Raises ValueError for a claim in a format that this release doesn't know."""
        return standing(map(_parsed, self._claims.get(valid, ())))

    def claim(self, valid_topics: Iterable[str]) -> None:
        """For this group. Another may be first, so ask for the holder afterwards."""
        claims = {name: ValidClaim(epoch=next_epoch(self.holder(name)), group=self._group) for name in valid_topics}
        self._writer.write(claim_record(self.topic, name, claim) for name, claim in claims.items())
        self.refresh()

    def broker_time_ms(self) -> int | None:
        """Kafka has no request for the time, but it stamps a record with it. None if this topic isn't set up so."""
        (message,) = self._writer.write([OutgoingRecord(self.topic, 0, b"/clock", None)])
        kind, time_ms = message.timestamp()
        return int(time_ms) if kind == TIMESTAMP_LOG_APPEND_TIME and time_ms > ANCIENT_MS else None
