"""JSON documents to Avro, with each value's type checked. From there they take the path of any record.

Compiled by mypyc where a compiler exists: this runs once for every value.
"""

import json
from typing import Any, Final

from gatekeeper.contract.model.change_events import PAYLOAD
from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import CONTAINERS, TIMES, UNLISTED, Field, Kind, Path, is_repeated
from gatekeeper.formats.avro.writer import own_shape
from gatekeeper.formats.json.connect_values import connect_scalar
from gatekeeper.formats.json.documents import canonical, parse_document
from gatekeeper.formats.json.scalars import Canonical, Count, Moment, ScalarEncoder, mismatch, number, scalar, sized
from gatekeeper.formats.json.wrapper import Part, inner_parts, payload_of, schema_of
from gatekeeper.formats.lenient import flagged, lenient, roomy
from gatekeeper.formats.protocol import NO_VALUE, UNKNOWN_FIELD, Fault
from gatekeeper.formats.records import Records, unframed
from gatekeeper.formats.widening import widened

_NULL: Final = b"\0"
_PRESENT: Final = b"\2"
_END: Final = b"\0"
_MAX_FAULTS: Final = 10
_ABSENT: Final = object()
_PAYLOAD_KEY: Final = b'"payload":'
_MAX_SCHEMAS: Final = 64
_NO_WRAPPER: Final = "must be Kafka Connect's wrapper, with only a schema and a payload"


class _Slot:
    """One field, in a form that compiled code reads quickly."""

    def __init__(self, stated: Field, elsewhere: frozenset[Path], envelope: Envelope, part: Part) -> None:
        """`part` is what a wrapper's schema says of the field."""
        self.name = stated.name if stated.path else ""
        self.aliases = list(stated.aliases)
        type_ = roomy(stated.type)
        self.kind = type_.kind
        self.is_record = self.kind is Kind.RECORD
        self.is_array = self.kind is Kind.ARRAY
        self.prefix = b"" if self.kind is Kind.UNION else _PRESENT
        self.scalar: ScalarEncoder | None = None
        if self.kind in TIMES:
            self.scalar = Count(type_, stated.epoch) if stated.epoch else Moment(stated)
        elif type_.json and is_repeated(stated.path):  # Elsewhere it may be a key, whose stored text must not change.
            self.scalar = Canonical()
        elif self.kind not in CONTAINERS:
            self.scalar = scalar(type_)
        if self.scalar is not None and envelope is not Envelope.NONE:
            self.scalar = connect_scalar(stated, self.scalar, part, is_debezium=envelope is Envelope.DEBEZIUM)
        parts = inner_parts(part)
        self.children = [
            _Slot(child, elsewhere, envelope, _part_for(child, parts))
            for child in stated.children
            if child.name != UNLISTED
        ]
        self.is_envelope = envelope is Envelope.DEBEZIUM and not stated.path
        self.keeps_unlisted = UNLISTED in stated.by_name
        self.known = {name for child in self.children for name in (child.name, *child.aliases)}
        self.declared = self.known | {
            path[-1] for path in elsewhere if self.is_record and path and path[:-1] == stated.path
        }
        self.hides_names = any(field.hidden for field in stated.walk())
        self.default = self.encoded(json.loads(stated.default_json or "null"))

    def encoded(self, default: Any) -> bytes:
        """Takes a value as Avro spells a default."""
        if default is None:
            return _NULL
        if self.is_record:
            return (
                _PRESENT
                + b"".join([child.encoded(default.get(child.name)) for child in self.children])
                + _NULL * self.keeps_unlisted
            )
        if self.scalar is None:
            inner = self.children[-1]
            items = [
                inner.encoded(each) if self.is_array else sized(each.encode()) + inner.encoded(default[each])
                for each in default
            ]
            return _PRESENT + (number(len(items)) if items else b"") + b"".join(items) + _END
        if self.kind in TIMES:
            return _PRESENT + number(default)
        if isinstance(default, str) and self.kind is not Kind.OPAQUE:
            return _PRESENT + sized(default.encode("utf-8" if self.kind is Kind.STRING else "latin-1"))
        return self.prefix + self.scalar.encode(parse_document(json.dumps(default).encode()))


def _part_for(field: Field, parts: dict[str, Part]) -> Part:
    for name in (field.name, *field.aliases):
        if name in parts:
            return parts[name]
    return {}


class Transcoder:
    def __init__(self, topic: Topic, encoding: str = "", envelope: Envelope = Envelope.NONE) -> None:
        """With Debezium's envelope, the topic's fields are those of a change event."""
        topic = self._topic = widened(topic)
        self._envelope = envelope
        self._encoding = encoding or "utf-8"
        self.writer = own_shape(lenient(flagged(topic), keeps_defaults=False))
        self._root = self._root_for({})
        self._roots: dict[bytes | str, _Slot] = {}
        self._rejects_unknown = topic.rejects_unknown_fields
        self._output: list[bytes] = []
        self._faults: list[Fault] = []
        self._has_drifted = False

    def transcode(self, records: Records, rows: list[int]) -> tuple[Records, dict[int, list[Fault]], list[int]]:
        """By row of the batch: each sound document as a record of `writer`, and each other's faults.

        Last come the rows of the sound documents that have a member which the contract lacks.
        """
        drifted: list[int] = []
        bodies = unframed([None] * len(records))
        faults: dict[int, list[Fault]] = {}
        is_plain = self._envelope is Envelope.NONE
        root: _Slot | None = self._root
        for row in rows:
            body = (records.values[row] or b"")[records.body_starts[row] :]
            try:
                if is_plain:
                    document = parse_document(body, self._encoding)
                else:
                    root, document = self._unwrapped(body)
            except ValueError as fault:
                faults[row] = [("malformed", "", str(fault))]
                continue
            if root is None or (document is None and not is_plain):
                faults[row] = [("schema", "", _NO_WRAPPER) if root is None else (NO_VALUE, "", "")]
                continue
            self._output, self._has_drifted = [], False
            self._container(root, document)
            if self._faults:
                faults[row] = [(rule, place.removeprefix("."), why) for rule, place, why in self._faults]
                self._faults = []
            else:
                bodies.values[row] = b"".join(self._output)
                if self._has_drifted:
                    drifted.append(row)
        return bodies, faults, drifted

    def _root_for(self, schema: Part) -> _Slot:
        return _Slot(self._topic.record, self._topic.declared_elsewhere, self._envelope, schema)

    def _unwrapped(self, body: bytes) -> tuple[_Slot | None, object]:
        """The payload, and how its schema has it read. No slot means that a wrapper is lacking. Raises ValueError.

        A schema is far longer than its payload, and comes first. So its bytes are looked up, and parsed only once.
        """
        end = body.find(_PAYLOAD_KEY)
        known = self._root_after(body[:end]) if end > 0 else None
        if known is not None:
            try:
                rest = parse_document(b"{" + body[end:], self._encoding)
                if isinstance(rest, dict) and len(rest) == 1:
                    return known, rest[PAYLOAD]
            except ValueError:
                pass  # Its place in the whole document is found below.
        document = parse_document(body, self._encoding)
        schema = schema_of(document)
        if schema is None:
            return self._root if self._envelope is Envelope.DEBEZIUM else None, document
        key = repr(schema)
        return self._roots.get(key) or self._remembered(key, schema), payload_of(document)

    def _root_after(self, start: bytes) -> _Slot | None:
        """None unless these bytes are a wrapper's up to its payload."""
        known = self._roots.get(start)
        if known is not None:
            return known
        try:
            schema = schema_of(parse_document(start + _PAYLOAD_KEY + b"null}", self._encoding))
        except ValueError:
            return None
        return None if schema is None else self._remembered(start, schema)

    def _remembered(self, key: bytes | str, schema: Part) -> _Slot:
        if len(self._roots) >= _MAX_SCHEMAS:
            self._roots.clear()
        root = self._roots[key] = self._root_for(schema)
        return root

    def _value(self, slot: _Slot, value: object) -> None:
        if value is None:
            self._output.append(_NULL)
            return
        self._output.append(slot.prefix)
        encoder = slot.scalar
        if encoder is None:
            self._container(slot, value)
            return
        try:
            self._output.append(encoder.encode(value))
        except ValueError as fault:
            self._fail("", str(fault))

    def _container(self, slot: _Slot, value: object) -> None:
        if slot.is_array:
            if isinstance(value, list):
                self._items(slot.children[0], value)
            else:
                self._fail("", str(mismatch("an array", value)))
        elif not isinstance(value, dict):
            self._fail("", str(mismatch("an object", value)))
        elif slot.is_record:
            self._fields(slot, value)
        else:
            self._entries(slot, value)

    def _fields(self, slot: _Slot, members: dict[str, object]) -> None:
        unread = len(members)
        for child in slot.children:
            value = members.get(child.name, _ABSENT)
            for alias in child.aliases:
                if value is _ABSENT:
                    value = members.get(alias, _ABSENT)
            known_faults = len(self._faults)
            if value is _ABSENT:
                self._output.append(child.default)
            else:
                unread -= 1
                self._value(child, value)
            if len(self._faults) > known_faults:
                self._place(known_faults, f".{child.name}")
        if slot.keeps_unlisted:
            others = sorted(
                [
                    canonical({name: each})
                    for name, each in members.items()
                    if name not in slot.known and each is not None
                ]
            )
            self._output.append(_PRESENT + (number(len(others)) if others else b""))
            self._output.extend([_PRESENT + sized(each) for each in others])
            self._output.append(_END)
        if slot.is_envelope:  # Only the row's members are the contract's concern.
            return
        if unread and not slot.declared.issuperset(members):
            self._has_drifted = True
        if self._rejects_unknown:
            for name in members:
                if name not in slot.known:
                    # A name is data too, and a producer may have keyed an object by a classified value.
                    self._fail("" if slot.hides_names else f".{ascii(name[:100])[1:-1]}", UNKNOWN_FIELD)

    def _items(self, item: _Slot, items: list[object]) -> None:
        if items:
            self._output.append(number(len(items)))
        for index, value in enumerate(items):
            known_faults = len(self._faults)
            self._value(item, value)
            if len(self._faults) > known_faults:
                self._place(known_faults, f"[{index}]")
        self._output.append(_END)

    def _entries(self, slot: _Slot, members: dict[str, object]) -> None:
        if members:
            self._output.append(number(len(members)))
        known_faults = len(self._faults)
        for key, value in members.items():
            try:
                self._output.append(sized(key.encode()))
            except UnicodeEncodeError:
                self._fail("", "must have keys of Unicode text, found half of a surrogate pair")
            self._value(slot.children[1], value)
        self._place(known_faults, "{}")
        self._output.append(_END)

    def _fail(self, place: str, why: str) -> None:
        if len(self._faults) < _MAX_FAULTS:
            self._faults.append(("schema", place, why))

    def _place(self, start: int, step: str) -> None:
        """Paths are built on the way out of a fault, so a sound document pays nothing for them."""
        self._faults[start:] = [(rule, step + place, why) for rule, place, why in self._faults[start:]]
