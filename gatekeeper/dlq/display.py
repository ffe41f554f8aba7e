"""A dead letter as plain data that is safe to show."""

import io
import math
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from fastavro.io.binary_decoder import BinaryDecoder

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.fields import ITEM, MAP_KEY, MAP_VALUE, TIMES, Kind, Type
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.contract.values import times
from gatekeeper.dlq.privacy import HIDDEN, Privacy
from gatekeeper.dlq.selection import DeadLetter
from gatekeeper.engine.screening import Unusable, Writers
from gatekeeper.formats.avro.steps import StepBuilder
from gatekeeper.formats.avro.walker import walk
from gatekeeper.formats.avro.writer import WriterType
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.records import UNFRAMED, Records

SHOWN_BYTES = 256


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
        "key": raw(letter.key),
        "headers": [[name, raw(content)] for name, content in letter.headers],
        "value": raw(letter.value) if undecodable else value,
        "undecodable": undecodable,
    }


def shown_time(milliseconds: int) -> str | None:
    """None for no timestamp, and for one beyond the calendar."""
    try:
        return rfc3339(milliseconds) if milliseconds >= 0 else None
    except OverflowError:
        return None


def escaped(data: bytes) -> str:
    start = data[:SHOWN_BYTES]
    text = start.decode(errors="surrogateescape")
    shown = text if text.isprintable() and "\\" not in text else repr(start)[2:-1]
    return shown if len(data) <= SHOWN_BYTES else f"{shown}... ({len(data)} bytes)"


def as_records(letters: list[DeadLetter], time_ms: int) -> Records:
    records = Records()
    for row, letter in enumerate(letters):
        records.append(row, time_ms, letter.key, letter.value, letter.headers)
    return records


def _decoded(letter: DeadLetter, writers: Writers, privacy: Privacy) -> tuple[object, str | None]:
    """The value, or why there is none."""
    records = as_records([letter], 0)
    if letter.value is None or (schema := records.schemas[0]) is None:
        return None, "the source topic no longer holds the record" if letter.is_pointer else None
    writer = Unusable("malformed", "no schema is named") if schema == UNFRAMED else writers[schema]
    if "json" in privacy.formats and (isinstance(writer, Unusable) or "avro" not in privacy.formats):
        try:
            document = parse_document(letter.value[records.body_starts[0] :], privacy.encoding(letter.version))
            return _document(document, privacy.root), None
        except ValueError as fault:
            return None, str(fault)
    if isinstance(writer, Unusable):
        return None, writer.reason
    # A decoder can hang or crash on bytes that have not been walked.
    if faults := walk(StepBuilder().step(writer), records.values, records.body_starts, [0]).faults:
        return None, ": ".join(filter(None, faults[0]))
    decoder = BinaryDecoder(io.BytesIO(letter.value[records.body_starts[0] :]))  # type: ignore[no-untyped-call]
    return _read(decoder, writer, privacy.root), None


def _document(value: object, place: Place) -> object:
    if value is None:
        return None
    if place.is_hidden or (place.is_map and place.child(MAP_KEY).is_hidden):
        return HIDDEN
    if isinstance(value, dict):
        return dict(_member(index, *each, place) for index, each in enumerate(value.items(), 1))
    if isinstance(value, list):
        return [_document(each, place.child(ITEM)) for each in value]
    if isinstance(value, Decimal):
        value = float(value) if Decimal(repr(float(value))) == value else str(value)
    return HIDDEN if place.holds_hidden else value


def _member(position: int, name: str, value: object, holder: Place) -> tuple[str, object]:
    """A name that no version describes is data too: an object may be keyed by a classified value."""
    place = holder.child(MAP_VALUE if holder.is_map else name)
    return f"(key {position})" if place.is_hidden and not place.fields else name, _document(value, place)


def _read(decoder: Any, shape: WriterType, place: Place) -> object:
    if shape.type is None:
        return None
    value: object
    hides = place.is_hidden
    match shape.type.kind:
        case Kind.UNION:
            return _read(decoder, shape.branches[decoder.read_long()], place)
        case Kind.RECORD:
            value = {name: _read(decoder, child, place.child(name)) for name, child in shape.children.items()}
        case Kind.ARRAY:
            item = place.child(ITEM)
            value = [_read(decoder, shape.contents, item) for _ in _items(decoder)]
        case Kind.MAP:
            item = place.child(MAP_VALUE)
            value = {decoder.read_utf8(): _read(decoder, shape.contents, item) for _ in _items(decoder)}
            hides = hides or place.child(MAP_KEY).is_hidden
        case _:
            value, hides = _scalar(decoder, shape.type, shape.size), place.holds_hidden
    return HIDDEN if hides else value


def _items(decoder: Any) -> Iterator[int]:
    while count := decoder.read_long():
        if count < 0:
            decoder.read_long()  # The block's size in bytes.
        yield from range(abs(count))


def _scalar(decoder: Any, type_: Type, size: int | None) -> object:
    match type_.kind:
        case Kind.BOOLEAN:
            return decoder.read_boolean()
        case Kind.STRING:
            return decoder.read_utf8()
        case Kind.ENUM:
            return type_.symbols[decoder.read_long()]
        case Kind.FLOAT | Kind.DOUBLE:
            number = decoder.read_float() if type_.kind is Kind.FLOAT else decoder.read_double()
            return number if math.isfinite(number) else str(number)  # JSON has no NaN.
        case Kind.BYTES | Kind.DECIMAL:
            data = decoder.read_bytes() if size is None else decoder.read_fixed(size)
            if type_.kind is Kind.BYTES:
                return escaped(data)
            return f"{Decimal(f'{int.from_bytes(data, signed=True)}e-{type_.scale}'):f}"
    return times.show(type_, decoder.read_long()) if type_.kind in TIMES else decoder.read_long()
