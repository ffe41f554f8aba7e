"""One message as a row. Only what rules need is read, and what may not be a value of its field's type."""

from collections.abc import Callable, Collection
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, EncodeError
from google.protobuf.message_factory import GetMessageClass

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import UNLISTED, Field, Kind, Path
from gatekeeper.formats.protobuf.fit import counterpart, parts, unlisted
from gatekeeper.formats.protobuf.schema.types import item_type
from gatekeeper.formats.protobuf.values import conversion
from gatekeeper.formats.protobuf.writer import WriterMessage
from gatekeeper.formats.rows import DoubtError, Read, Row, doubt, same


def protobuf_rows(
    topic: Topic,
    writer: WriterMessage,
    values: Collection[Path],
    presence: Collection[Path],
    ciphertext: Collection[Path],
) -> Callable[[bytes], Row]:
    """The writer must fit the topic. Of the fields in `presence`, a row need only show whether they are null."""
    read = _MessageRows(writer, values, presence, ciphertext).record(topic.record, writer.descriptor) or doubt
    # Taken from the class, since a field may have a method's name.
    class_ = GetMessageClass(writer.descriptor)
    parse, discard_unknown, write = class_.FromString, class_.DiscardUnknownFields, class_.SerializeToString

    def row(body: bytes) -> Row:
        try:
            discard_unknown(message := parse(body))
            if (known := write(message)) != body and len(write(parse(body))) != len(known):
                raise DoubtError  # The library has set a field aside.
        except (DecodeError, EncodeError):
            raise DoubtError from None
        found: Row = read(message)
        return found

    return row


class _MessageRows:
    """Each method gives None where no rule reads the field, and no value in it can be invalid."""

    def __init__(
        self, writer: WriterMessage, values: Collection[Path], presence: Collection[Path], ciphertext: Collection[Path]
    ) -> None:
        self._values, self._ciphertext = values, ciphertext
        self._is_proto3 = writer.is_proto3
        self._wanted = {path[:length] for path in (*values, *presence, ()) for length in range(len(path) + 1)}

    def record(self, field: Field, descriptor: Descriptor) -> Read | None:
        if UNLISTED in field.by_name and unlisted(field, descriptor):
            return doubt
        members = [
            (child.name, written.name, child.protobuf.is_plain or not written.has_presence, read)
            for child in field.children
            if (written := counterpart(child, descriptor)) and (read := self._field(child, written))
        ]
        has: Any = GetMessageClass(descriptor).HasField

        def read_message(message: Any) -> Row:
            row = {}
            for name, source, is_plain, read in members:
                if is_plain or has(message, source):
                    row[name] = getattr(message, source) if read is same else read(getattr(message, source))
            return row

        return read_message if members or field.path in self._wanted else None

    def _field(self, field: Field, written: FieldDescriptor) -> Read | None:
        readers = [self._single(*each) for each in parts(field, written)]
        if not any(readers) and field.path not in self._wanted:
            return None
        first, last = readers[0] or same, readers[-1] or same
        if field.type.kind is Kind.MAP:
            return lambda entries: {first(key): last(entries[key]) for key in entries}
        if field.type.kind is Kind.ARRAY:  # A slice is the quickest way out of the library's container.
            return lambda items: items[:] if first is same else [*map(first, items[:])]
        return first

    def _single(self, field: Field, written: FieldDescriptor) -> Read | None:
        if field.type.kind is Kind.RECORD:
            assert written.message_type
            return self.record(field, written.message_type)
        convert, can_fail = conversion(field, written, is_checked_text=self._is_proto3)
        if field.path in self._ciphertext or not (can_fail or field.path in self._values):
            return same if field.path in self._wanted else None
        # The engine would compute with the writer's 32 bits.
        return doubt if (field.type.kind, item_type(written).kind) == (Kind.DOUBLE, Kind.FLOAT) else convert or same
