"""Protobuf as a `Format`. A record is read by the message that its framing names."""

from collections.abc import Iterable

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, Type
from gatekeeper.formats.protobuf.display import displayed
from gatekeeper.formats.protobuf.encoder import ProtobufEncoder
from gatekeeper.formats.protobuf.fit import misfits, undeclared_fields
from gatekeeper.formats.protobuf.reader import ProtobufReader
from gatekeeper.formats.protobuf.writer import MessageIndex, own_message, parse_writer
from gatekeeper.formats.protocol import Encoder, Format, IsEncrypted, Reader, WriterSchema
from gatekeeper.formats.records import Records


class ProtobufFormat:
    title = "Protobuf"
    schema_type = "PROTOBUF"
    needs_framing = True
    has_sized_integers = True

    def parse_schema(self, text: str, is_encrypted: IsEncrypted | None) -> WriterSchema:
        return parse_writer(text, is_encrypted)

    def split(
        self, writer: WriterSchema, records: Records, rows: list[int]
    ) -> Iterable[tuple[WriterSchema, list[int]]]:
        index: MessageIndex = writer.parsed
        return index.split(records, rows)

    def misfits(self, topic: Topic, writer: WriterSchema) -> list[tuple[str, str]]:
        return misfits(topic, writer.parsed.descriptor)

    def undeclared(self, topic: Topic, writer: WriterSchema, body: bytes) -> Iterable[tuple[Path, Type | None]]:
        return undeclared_fields(topic, writer.parsed.descriptor)

    def reader(self, topic: Topic, writer: WriterSchema | None = None) -> Reader:
        return ProtobufReader(topic, writer.parsed if writer else own_message(topic))

    def encoder(self, topic: Topic) -> Encoder:
        return ProtobufEncoder(topic)

    def display(self, body: bytes, writer: WriterSchema, place: Place, encoding: str) -> object:
        return displayed(body, writer.parsed.descriptor, place)


FORMAT: Format = ProtobufFormat()
