"""JSON documents to Avro, with each value's type checked. From there they take the path of any record.

The scanner takes most documents. The rest are parsed here, where every fault is found and worded.

Compiled by mypyc where a compiler exists: this runs once for every value.
"""

import codecs
from typing import Final

from gatekeeper.contract.model.change_events import OPERATION, PAYLOAD
from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.formats.avro.primitives import COMPILED
from gatekeeper.formats.avro.writer import own_shape
from gatekeeper.formats.json.documents import canonical, parse_document
from gatekeeper.formats.json.scalars import mismatch, number, sized
from gatekeeper.formats.json.scanner import DocumentScanner
from gatekeeper.formats.json.slots import END, NULL, PRESENT, Slot
from gatekeeper.formats.json.wrapper import Part, payload_of, schema_of
from gatekeeper.formats.lenient import flagged, lenient
from gatekeeper.formats.protocol import NO_VALUE, UNKNOWN_FIELD, Fault
from gatekeeper.formats.records import Records, unframed
from gatekeeper.formats.widening import widened

_MAX_FAULTS: Final = 10
_ABSENT: Final = object()
_PAYLOAD_KEY: Final = b'"payload":'
_WRAPPER_START: Final = b'{"schema"'
_MAX_SCHEMAS: Final = 64
_NO_WRAPPER: Final = "must be Kafka Connect's wrapper, with only a schema and a payload"


class Transcoder:
    def __init__(self, topic: Topic, encoding: str = "", envelope: Envelope = Envelope.NONE) -> None:
        """With Debezium's envelope, the topic's fields are those of a change event."""
        topic = self._topic = widened(topic)
        self._envelope = envelope
        self._encoding = encoding or "utf-8"
        self.writer = own_shape(lenient(flagged(topic), keeps_defaults=False))
        self._root = self._root_for({})
        self._roots: dict[bytes | str, Slot] = {}
        self._rejects_unknown = topic.rejects_unknown_fields
        self._output: list[bytes] = []
        self._faults: list[Fault] = []
        self._has_drifted = False
        can_scan = COMPILED and codecs.lookup(self._encoding).name == "utf-8"
        self._scanner = DocumentScanner(self._rejects_unknown) if can_scan else None

    def transcode(self, records: Records, rows: list[int]) -> tuple[Records, dict[int, list[Fault]], list[int]]:
        """By row of the batch: each sound document as a record of `writer`, and each other's faults.

        Last come the rows of the sound documents that have a member which the contract lacks.
        """
        drifted: list[int] = []
        bodies = unframed([None] * len(records))
        faults: dict[int, list[Fault]] = {}
        is_plain = self._envelope is Envelope.NONE
        root: Slot | None = self._root
        scanner = self._scanner
        for row in rows:
            value, start = records.values[row] or b"", records.body_starts[row]
            if scanner is not None and (scanned := self._scanned(scanner, value, start, is_plain)) is not None:
                bodies.values[row] = scanned
                if scanner.has_drifted:
                    drifted.append(row)
                continue
            body = value[start:]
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

    def _scanned(self, scanner: DocumentScanner, value: bytes, start: int, is_plain: bool) -> bytes | None:
        """None if the document must be parsed."""
        try:
            if is_plain:
                return scanner.document(self._root, value, start, False)
            end = value.find(_PAYLOAD_KEY, start) if value.startswith(_WRAPPER_START, start) else -1
            if end > start and (root := self._root_after(value[start:end])) is not None:
                return scanner.document(root, value, end + len(_PAYLOAD_KEY), True)
            if self._envelope is Envelope.DEBEZIUM:
                scanned = scanner.document(self._root, value, start, False)
                # A wrapper, however it spells its members' names, has no op.
                operation = self._root.by_name.get(OPERATION)
                return scanned if operation is not None and operation.start >= 0 else None
        except (ValueError, IndexError):
            pass
        return None

    def _root_for(self, schema: Part) -> Slot:
        return Slot(self._topic.record, self._topic.declared_elsewhere, self._envelope, schema)

    def _unwrapped(self, body: bytes) -> tuple[Slot | None, object]:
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

    def _root_after(self, start: bytes) -> Slot | None:
        """None unless these bytes are a wrapper's up to its payload."""
        known = self._roots.get(start)
        if known is not None:
            return known
        try:
            schema = schema_of(parse_document(start + _PAYLOAD_KEY + b"null}", self._encoding))
        except ValueError:
            return None
        return None if schema is None else self._remembered(start, schema)

    def _remembered(self, key: bytes | str, schema: Part) -> Slot:
        if len(self._roots) >= _MAX_SCHEMAS:
            self._roots.clear()
        root = self._roots[key] = self._root_for(schema)
        return root

    def _value(self, slot: Slot, value: object) -> None:
        if value is None:
            self._output.append(NULL)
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

    def _container(self, slot: Slot, value: object) -> None:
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

    def _fields(self, slot: Slot, members: dict[str, object]) -> None:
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
            self._output.append(PRESENT + (number(len(others)) if others else b""))
            self._output.extend([PRESENT + sized(each) for each in others])
            self._output.append(END)
        if slot.is_envelope:  # Only the row's members are the contract's concern.
            return
        if unread and not slot.declared.issuperset(members):
            self._has_drifted = True
        if self._rejects_unknown:
            for name in members:
                if name not in slot.known:
                    # A name is data too, and a producer may have keyed an object by a classified value.
                    self._fail("" if slot.hides_names else f".{ascii(name[:100])[1:-1]}", UNKNOWN_FIELD)

    def _items(self, item: Slot, items: list[object]) -> None:
        if items:
            self._output.append(number(len(items)))
        for index, value in enumerate(items):
            known_faults = len(self._faults)
            self._value(item, value)
            if len(self._faults) > known_faults:
                self._place(known_faults, f"[{index}]")
        self._output.append(END)

    def _entries(self, slot: Slot, members: dict[str, object]) -> None:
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
        self._output.append(END)

    def _fail(self, place: str, why: str) -> None:
        if len(self._faults) < _MAX_FAULTS:
            self._faults.append(("schema", place, why))

    def _place(self, start: int, step: str) -> None:
        """Paths are built on the way out of a fault, so a sound document pays nothing for them."""
        self._faults[start:] = [(rule, step + place, why) for rule, place, why in self._faults[start:]]
