"""A producer's schema as its messages, and the one that each record's message indexes choose."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.wrappers_pb2 import BytesValue

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import REPEATED_STEPS, Field, Kind
from gatekeeper.contract.model.protobuf import ProtobufDetail
from gatekeeper.formats.avro.walker import varint
from gatekeeper.formats.protobuf.scanner import all_name_the_first_message
from gatekeeper.formats.protobuf.schema.compiler import message_name, proto_text
from gatekeeper.formats.protobuf.schema.loader import ProtoSchema, load_schema
from gatekeeper.formats.protobuf.schema.parser import MAX_NESTING
from gatekeeper.formats.protocol import IsEncrypted, WriterSchema
from gatekeeper.formats.records import SCHEMA_HEADER, Records

_NO_MESSAGE = WriterSchema(
    problem="the schema id is not followed by the indexes of one of that schema's messages", is_malformed=True
)
_APICURIO_TYPE_HEADER = "apicurio.protobuf.type"
_FIRST_MESSAGE = ((0,), 1)
_ID_FRAME_BYTES, _GUID_FRAME_BYTES = 5, 17

_Choice = tuple[tuple[int, ...], int]
"""Message indexes, and how many bytes of the value they take."""


@dataclass(frozen=True, eq=False)
class WriterMessage:
    schema: ProtoSchema
    descriptor: Descriptor
    is_encrypted: IsEncrypted | None = None

    @property
    def is_proto3(self) -> bool:
        """Only then does the library check that each string is UTF-8."""
        return all(file.descriptor.syntax == "proto3" for file in self.schema.files.values())

    def encrypts(self, field: FieldDescriptor) -> bool:
        return bool(self.is_encrypted and self.is_encrypted(field.full_name, self.schema.tags(field)))


class MessageIndex:
    def __init__(self, schema: ProtoSchema, is_encrypted: IsEncrypted | None) -> None:
        self._schema, self._top = schema, schema.top_messages
        self._chosen: dict[_Choice, WriterSchema] = {}
        self._branches: dict[tuple[str, int], WriterSchema] = {}
        self._indexes = dict(self._numbered(None, []))
        for each in schema.messages:
            parsed, size = WriterMessage(schema, each, is_encrypted), len(self.prefix(each))
            self._branches[each.full_name, size] = WriterSchema(
                "protobuf", parsed, each.name, each.full_name, prefix_bytes=size, has_ciphertext=bool(is_encrypted)
            )
        self.branches = tuple(self._branches.values())
        self._by_name = {each.full_name: each for each in self.branches}
        # Apicurio's serializer names a top-level message in place of indexes: in a header, or else in a prefix.
        self._named = {each.name.encode(): index for index, each in enumerate(self._top)}
        self._name_prefixes = {_delimited(b"\n" + _delimited(name)): index for name, index in self._named.items()}

    def prefix(self, message: Descriptor) -> bytes:
        """What a producer writes between the schema id and this message."""
        indexes = self._indexes[message.full_name]
        return b"\0" if indexes == [0] else b"".join(map(varint, [len(indexes), *indexes]))

    def split(self, records: Records, rows: list[int]) -> list[tuple[WriterSchema, list[int]]]:
        if rows and all_name_the_first_message(records.values, records.body_starts, rows):
            return [(self._branch(_FIRST_MESSAGE), rows)]
        groups: dict[int, list[int]] = defaultdict(list)
        found = {}
        previous: _Choice | None = None
        branch = _NO_MESSAGE
        for row in rows:
            value, start = records.values[row] or b"", records.body_starts[row]
            if start:
                choice = _FIRST_MESSAGE if value[start : start + 1] == b"\0" else _indexes(value, start)
            else:
                choice = self._in_header(records, row) if records.has_schema_headers else _indexes(value, 0)
            if choice != previous:
                previous, branch = choice, self._branch(choice)
            if branch is _NO_MESSAGE and start and (choice := self._after_name(value, start)):
                previous, branch = choice, self._branch(choice)
            found[id(branch)] = branch
            groups[id(branch)].append(row)
        return [(found[key], chosen) for key, chosen in groups.items()]

    def _numbered(self, holder: Descriptor | None, indexes: list[int]) -> Iterator[tuple[str, list[int]]]:
        for index, each in enumerate(self._within(holder, counts_entries=None)):
            yield each.full_name, [*indexes, index]
            yield from self._numbered(each, [*indexes, index])

    def _in_header(self, records: Records, row: int) -> _Choice | None:
        headers = {name: content for name, content in records.headers[row] or () if content is not None}
        if (frame := headers.get(SCHEMA_HEADER)) is not None:
            choice = _indexes(frame, _GUID_FRAME_BYTES if frame[:1] == b"\1" else _ID_FRAME_BYTES)
            return choice and (choice[0], 0)
        if (name := headers.get(_APICURIO_TYPE_HEADER)) is not None:
            return ((self._named[name],), 0) if name in self._named else None
        return _indexes(records.values[row] or b"", 0)

    def _after_name(self, value: bytes, start: int) -> _Choice | None:
        prefixes = self._name_prefixes.items()
        return next((((index,), len(prefix)) for prefix, index in prefixes if value.startswith(prefix, start)), None)

    def _branch(self, choice: _Choice | None) -> WriterSchema:
        if choice is None:
            return _NO_MESSAGE
        if choice not in self._chosen:
            indexes, size = choice
            # Java's client counts the maps' entries that its text spells out, and others count as protoc does.
            tries = (self._find(indexes, counts_entries=each) for each in (None, True, False))
            if not (message := next(filter(None, tries), None)):
                return _NO_MESSAGE
            usual = self._by_name[message.full_name]
            self._chosen[choice] = self._branches.setdefault((usual.full_name, size), replace(usual, prefix_bytes=size))
        return self._chosen[choice]

    def _find(self, indexes: tuple[int, ...], *, counts_entries: bool | None) -> Descriptor | None:
        message = None
        for index in indexes:
            choices = self._within(message, counts_entries=counts_entries)
            if index >= len(choices):
                return None
            message = choices[index]
        return message if message and message.full_name in self._by_name else None

    def _within(self, message: Descriptor | None, *, counts_entries: bool | None) -> list[Descriptor]:
        if message is None:
            return self._top
        if counts_entries is None:
            return [each for each in message.nested_types if not self._schema.is_implied(each)]
        return [each for each in message.nested_types if counts_entries or not each.GetOptions().map_entry]


def parse_writer(text: str, is_encrypted: IsEncrypted | None = None) -> WriterSchema:
    """Raises ValueError."""
    index = MessageIndex(load_schema(text), is_encrypted)
    if not index.branches:
        raise ValueError("it has no message")
    return replace(index.branches[0], parsed=index, branches=index.branches, prefix_bytes=0)


def _delimited(data: bytes) -> bytes:
    """As Protobuf writes a message of one field, less that field's tag."""
    return BytesValue(value=data).SerializeToString()[1:]


def _indexes(data: bytes, start: int) -> _Choice | None:
    """Their count comes first, and a count of 0 stands for the first message."""
    numbers: list[int] = []
    zigzag = shift = 0
    for at in range(start, len(data)):
        zigzag |= (data[at] & 0x7F) << shift
        shift += 7
        if data[at] >= 0x80 and shift < 28:
            continue
        if zigzag & 1 or data[at] == 0 < shift - 7 or data[at] >= 0x80:  # Negative, padded or too wide.
            return None
        numbers.append(zigzag >> 1)
        zigzag = shift = 0
        if len(numbers) > numbers[0]:
            return tuple(numbers[1:]) or (0,), at + 1 - start
        if numbers[0] > MAX_NESTING:
            return None
    return None


def own_message(topic: Topic) -> WriterMessage:
    """That of a producer who uses the compiled schema."""
    if any(child.protobuf.number is None for child in topic.record.children):
        topic = replace(topic, record=_numbered(topic.record))
    schema = load_schema(proto_text(topic, docs=False))
    return WriterMessage(schema, schema.message(message_name(topic, topic)))


def _numbered(record: Field) -> Field:
    """Stands in for a schema that the contract doesn't own. These numbers never reach a topic."""
    serials = count()

    def numbered(field: Field, number: int) -> Field:
        kind, name = field.type.kind, f"Type{next(serials)}"
        if not field.has_type_name:
            name = "" if field.children else field.protobuf.type or kind.value
        detail = ProtobufDetail(
            number=None if field.path[-1:] and field.name in REPEATED_STEPS else number,
            type=f"{name}.Values" if kind is Kind.ENUM else name,
            values=tuple((symbol, index) for index, symbol in enumerate(field.type.symbols)),
        )
        children = tuple(numbered(child, index) for index, child in enumerate(field.children, 1))
        return replace(field, protobuf=detail, children=children)

    return numbered(record, 0)
