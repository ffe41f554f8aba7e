"""Avro as a `Format`. A record is read by the schema that its framing names."""

from collections.abc import Iterable

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, Type
from gatekeeper.formats.avro.decoder import AvroReader
from gatekeeper.formats.avro.display import displayed
from gatekeeper.formats.avro.encoder import AvroEncoder
from gatekeeper.formats.avro.fit import misfits, undeclared_fields
from gatekeeper.formats.avro.unions import split_union, with_branches
from gatekeeper.formats.avro.writer import own_shape, parse_writer
from gatekeeper.formats.protocol import Encoder, Format, IsEncrypted, Reader, WriterSchema
from gatekeeper.formats.records import Records


class AvroFormat:
    title = "Avro"
    schema_type = "AVRO"
    needs_framing = True
    has_sized_integers = True

    def parse_schema(self, text: str, is_encrypted: IsEncrypted | None) -> WriterSchema:
        return with_branches(parse_writer(text, is_encrypted), has_ciphertext=is_encrypted is not None)

    def split(
        self, writer: WriterSchema, records: Records, rows: list[int]
    ) -> Iterable[tuple[WriterSchema, list[int]]]:
        return split_union(writer, records, rows)

    def misfits(self, topic: Topic, writer: WriterSchema) -> list[tuple[str, str]]:
        return misfits(topic, writer.parsed)

    def undeclared(self, topic: Topic, writer: WriterSchema, body: bytes) -> Iterable[tuple[Path, Type | None]]:
        return undeclared_fields(topic, writer.parsed)

    def reader(self, topic: Topic, writer: WriterSchema | None = None) -> Reader:
        return AvroReader(topic, writer.parsed if writer else own_shape(topic))

    def encoder(self, topic: Topic) -> Encoder:
        return AvroEncoder(topic)

    def display(self, body: bytes, writer: WriterSchema, place: Place, encoding: str) -> object:
        return displayed(body, writer.parsed, place)


FORMAT: Format = AvroFormat()
