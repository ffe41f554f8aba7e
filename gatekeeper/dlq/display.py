"""A dead letter as plain data that is safe to show."""

import json
from typing import Any

from gatekeeper.contract.model.change_events import PAYLOAD
from gatekeeper.contract.model.contract import Envelope
from gatekeeper.contract.model.literals import shown_time
from gatekeeper.dlq.privacy import Privacy
from gatekeeper.dlq.states import Receipts, receipt_key, state_of
from gatekeeper.formats.protocol import HIDDEN, Writers, WriterSchema, escaped
from gatekeeper.formats.record_keys import key_content, key_schemas
from gatekeeper.formats.records import UNFRAMED, Records, SchemaRef
from gatekeeper.formats.routing import routes
from gatekeeper.formats.supported import format_named, readable_as, why_unreadable, writer_of
from gatekeeper.kafka.dead_letters import DeadLetter


def displayed(letter: DeadLetter, writers: Writers, privacy: Privacy) -> dict[str, Any]:
    def raw(data: bytes | None) -> str | None:
        if data is None:
            return None
        return f"(hidden, {len(data)} bytes)" if privacy.is_guarded else escaped(data)

    value, undecodable = _decoded(letter, writers, privacy)
    return {
        "partition": letter.partition,
        "offset": letter.offset,
        "timestamp": shown_time(letter.timestamp_ms),
        "rejected": shown_time(letter.rejected_ms),
        "version": letter.version,
        "audit_copy": letter.is_audit_copy,
        "pointer": letter.is_pointer,
        "replay_of": letter.replay_of,
        "violations": [
            each._asdict() | ({"message": HIDDEN} if privacy.hides_message(letter.version, each.rule) else {})
            for each in letter.violations
        ],
        "key": _decoded_key(letter, writers, privacy) or raw(letter.key),
        "headers": [[name, raw(content)] for name, content in letter.headers],
        "value": raw(letter.value) if undecodable else value,
        "undecodable": undecodable,
    }


def displayed_state(letter: DeadLetter, receipts: Receipts | None) -> dict[str, Any]:
    """Without receipts it is unknown."""
    if receipts is None:
        return {"state": None, "dismissed": None}
    found = receipts.get(receipt_key(letter))
    dismissed = found and {"by": found.by, "time": shown_time(found.time_ms), "reason": found.reason}
    return {"state": state_of(letter, receipts).value, "dismissed": dismissed}


def as_records(letters: list[DeadLetter], time_ms: int) -> Records:
    records = Records()
    for row, letter in enumerate(letters):
        records.append(row, time_ms, letter.key, letter.value, letter.headers)
    return records


def schemas_to_show(letters: list[DeadLetter], privacy: Privacy) -> list[SchemaRef | None]:
    return [*as_records(letters, 0).schemas, *(_key_schema(letter, privacy) for letter in letters)]


def _key_schema(letter: DeadLetter, privacy: Privacy) -> SchemaRef | None:
    """Only where the contract says that keys name one, as a plain key can start with the same bytes."""
    topic = None if privacy.is_guarded else privacy.judge(letter.version)
    return next(iter(key_schemas([topic] if topic else [], as_records([letter], 0))), None)


def _decoded_key(letter: DeadLetter, writers: Writers, privacy: Privacy) -> str | None:
    """As JSON text, so that a key is text in every format."""
    writer = writer_of(_key_schema(letter, privacy), writers)
    try:
        return json.dumps(key_content(letter.key, letter.headers, writer), ensure_ascii=False) if letter.key else None
    except ValueError:
        return None


def _decoded(letter: DeadLetter, writers: Writers, privacy: Privacy) -> tuple[object, str | None]:
    """The value, or why there is none."""
    records = as_records([letter], 0)
    if letter.value is None or (schema := records.schemas[0]) is None:
        return None, "the source topic no longer holds the record" if letter.is_pointer else None
    writer = WriterSchema(problem="no schema is named") if schema == UNFRAMED else writers[schema]
    if writer.is_sealed:
        return None, f"schema {schema} has the whole value encrypted"
    formats = privacy.formats or {writer.format} - {""}
    if not (readable := readable_as(writer, formats)):
        return None, why_unreadable(schema, writer, formats)
    format_, topic = format_named(min(readable)), privacy.judge(letter.version)
    if writer.branches and writer.format in readable:
        ((writer, _),) = format_.split(writer, records, [0])
    if writer.is_malformed:
        return None, writer.problem
    described = topic
    if topic and (topic.event_types or topic.event_type_field):
        described = next(routes(topic, writer, records, [0])).topic if topic.format in readable else None
    body = letter.value[records.body_starts[0] + writer.prefix_bytes :]
    try:
        value = format_.display(body, writer, privacy.place(described), (topic and topic.encoding) or "utf-8")
    except ValueError as fault:
        return None, str(fault)
    is_wrapped = topic and topic.envelope is not Envelope.NONE and isinstance(value, dict) and len(value) == 2
    return value.get(PAYLOAD, value) if is_wrapped and isinstance(value, dict) else value, None
