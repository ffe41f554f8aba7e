"""A value deserializer for confluent-kafka's consumers."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import Deserializer, SerializationContext

from gatekeeper.api.contract import Contract
from gatekeeper.api.decoders import Deserialize, decoder
from gatekeeper.api.schemas import WriterLookup, check_client
from gatekeeper.api.violations import refuse_if_blocked, violations_of
from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.quick.checks import is_about_one_value
from gatekeeper.engine.quick.records import QuickTest, for_bodies
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.records import SCHEMA_HEADER, UNFRAMED, Headers, Records
from gatekeeper.formats.routing import Variant, fitted, variants
from gatekeeper.formats.supported import NO_FRAMING, readable_as

_PREFIX_BYTES = 6
"""A schema id, and one byte that may choose a type."""
_MOST_DISPATCHES = 4_096
_FRAMING_HEADERS = (SCHEMA_HEADER, "apicurio.")
_UNREADABLE = Variant(WriterSchema(is_malformed=True))


class _Dispatch(NamedTuple):
    """What to do with the records of one type in one schema, framed in one way."""

    writers: Writers
    body_start: int
    test: QuickTest | None
    """None where the schema doesn't fit."""
    decoder: Callable[[], Deserialize]
    """Asked only once a record has passed."""


class ContractDeserializer(Deserializer):
    """Refuses a record that the service would reject for its value alone, and decodes any other.

    An Avro or a Protobuf topic needs `registry`. If `deserializer` is given, it decodes the records that pass.
    """

    def __init__(
        self,
        contract: Contract,
        registry: SchemaRegistryClient | None = None,
        *,
        topic: str | None = None,
        deserializer: Callable[[bytes | None, SerializationContext | None], Any] | None = None,
    ) -> None:
        stated = contract._topic(topic)
        check_client(registry, stated, "deserializer")
        self._topic, self._title = _by_value_alone(stated), f"{contract.id} {contract.version}"
        self._registry, self._deserializer = registry, deserializer
        self._lookup = None if registry is None else WriterLookup(registry, stated)
        self._rulebook = Rulebook([Major(contract._read, self._topic)], compacted=False)
        self._warnings = {rule.id for rule in self._topic.rules if not rule.blocks}
        self._dispatches: dict[Hashable, _Dispatch] = {}
        self._lock = threading.Lock()  # The engine's readers may hold the record that they are working on.

    def __call__(self, value: bytes | None, ctx: SerializationContext | None = None) -> Any:
        """None is a tombstone, and passes. Raises ViolationError, and other errors where the record is not to blame."""
        if value is None:
            return self._deserializer(None, ctx) if self._deserializer else None
        data = value if type(value) is bytes else bytes(memoryview(value))
        headers = _framing_headers(ctx.headers) if ctx and ctx.headers else None
        dispatch = (None if headers else self._dispatches.get(data[:_PREFIX_BYTES])) or self._dispatch(data, headers)
        if not dispatch.test or dispatch.test.valid_row(data[dispatch.body_start :], now_ms()) is None:
            self._judge(_one_record(data, headers), dispatch.writers)
        return (self._deserializer or dispatch.decoder())(data, ctx)

    def set_cluster_id_resolver(self, resolver: Callable[[], Any]) -> None:
        if isinstance(self._deserializer, Deserializer):
            self._deserializer.set_cluster_id_resolver(resolver)

    def _judge(self, records: Records, writers: Writers) -> None:
        with self._lock:
            screening = screen(self._rulebook, records, writers, now_ms())
            screening.explain()
        refuse_if_blocked(violations_of(screening, self._warnings), self._title)

    def _dispatch(self, data: bytes, headers: Headers | None) -> _Dispatch:
        records = _one_record(data, headers)
        schema, start = records.schemas[0], records.body_starts[0]
        assert schema is not None
        writer = self._lookup.writer(schema) if self._lookup and schema != UNFRAMED else NO_FRAMING
        variant = _UNREADABLE
        if readable_as(writer, [self._topic.format]):
            ((variant, _),) = variants([self._topic], writer, records, [0])
        # A dispatch keeps its branch, so no other gets that one's id.
        key = schema, id(variant.writer), variant.stated, start
        if not (dispatch := self._dispatches.get(key)):
            decode = cache(partial(decoder, self._topic, self._registry, writer, variant.writer, start))
            dispatch = _Dispatch({schema: writer}, start + variant.writer.prefix_bytes, self._test(variant), decode)
        if dispatch.test:
            if len(self._dispatches) >= _MOST_DISPATCHES:
                self._dispatches = {}
            self._dispatches[key] = dispatch
            is_in_prefix = dispatch.body_start <= _PREFIX_BYTES if start else data.startswith(b"{")
            # A missing schema is asked for again.
            if is_in_prefix and not (headers or variant.stated) and (writer.source or writer is NO_FRAMING):
                self._dispatches[data[:_PREFIX_BYTES]] = dispatch
        return dispatch

    def _test(self, variant: Variant) -> QuickTest | None:
        found, misfits = fitted(self._topic, variant)
        if not found or misfits:
            return None
        return for_bodies(found, variant.writer, [rule for rule in found.rules if rule.blocks])


def _by_value_alone(topic: Topic) -> Topic:
    rules = tuple(filter(is_about_one_value, topic.rules))
    return replace(topic, rules=rules, event_types=tuple(map(_by_value_alone, topic.event_types)))


def _framing_headers(headers: Any) -> Headers:
    pairs = headers.items() if isinstance(headers, dict) else headers
    found = ((name, content) for name, content in pairs if name.startswith(_FRAMING_HEADERS))
    return [(name, content.encode() if isinstance(content, str) else content) for name, content in found]


def _one_record(data: bytes, headers: Headers | None) -> Records:
    records = Records()
    records.append(0, -1, None, data, headers)
    return records
