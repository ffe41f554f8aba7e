"""JSON as a `Format`. A document describes itself, so its framing's schema only tells what is encrypted."""

from collections.abc import Collection, Iterable
from functools import partial

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.contract import Envelope, Topic
from gatekeeper.contract.model.fields import Path, Type
from gatekeeper.formats.avro.decoder import AvroReader
from gatekeeper.formats.json.ciphertext import TaggedSchema, as_ciphertext
from gatekeeper.formats.json.display import displayed_document
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.json.encoder import spelled
from gatekeeper.formats.json.transcoder import Transcoder
from gatekeeper.formats.json.undeclared import undeclared_members
from gatekeeper.formats.json.wrapper import payload_of, schema_of
from gatekeeper.formats.protocol import Decode, Decoded, Encoder, Format, IsEncrypted, Reader, WriterSchema
from gatekeeper.formats.records import Records


class JsonReader(AvroReader):
    """Documents are rewritten as Avro, with their types checked, so that one decoder builds every frame."""

    def __init__(self, topic: Topic, envelope: Envelope, encoding: str = "", ciphertext: Collection[Path] = ()) -> None:
        topic = as_ciphertext(topic, ciphertext) if ciphertext else topic
        self._transcoder = Transcoder(topic, encoding, envelope)
        super().__init__(topic, self._transcoder.writer)
        self.ciphertext = ciphertext

    def decoder(self, values: Collection[Path], presence: Collection[Path]) -> Decode:
        return partial(self._decode, super().decoder(values, presence))

    def _decode(self, decode_avro: Decode, records: Records, rows: list[int]) -> Decoded:
        bodies, faults, drifted = self._transcoder.transcode(records, rows)
        decoded = decode_avro(bodies, [row for row in rows if row not in faults] if faults else rows)
        return decoded._replace(faults=faults | decoded.faults, drifted=drifted)


class JsonEncoder:
    """Takes JSON's own values, and the Python types that a contract's types stand for."""

    def __init__(self, topic: Topic) -> None:
        self._record = topic.record
        self.reader = JsonReader(topic, Envelope.NONE)

    def encode(self, record: object) -> bytes:
        return spelled(self._record, record).encode()


class JsonFormat:
    title = "JSON"
    schema_type = "JSON"
    needs_framing = False
    has_sized_integers = False

    def parse_schema(self, text: str, is_encrypted: IsEncrypted | None) -> WriterSchema:
        tagged = TaggedSchema(text, is_encrypted) if is_encrypted else None
        return WriterSchema("json", tagged, has_ciphertext=tagged is not None)

    def split(
        self, writer: WriterSchema, records: Records, rows: list[int]
    ) -> Iterable[tuple[WriterSchema, list[int]]]:
        return [(writer, rows)]

    def misfits(self, topic: Topic, writer: WriterSchema) -> list[tuple[str, str]]:
        return []

    def undeclared(self, topic: Topic, writer: WriterSchema, body: bytes) -> Iterable[tuple[Path, Type | None]]:
        document = parse_document(body, topic.encoding or "utf-8")
        part = None if topic.envelope is Envelope.NONE else schema_of(document)
        members = undeclared_members(topic.record, document if part is None else payload_of(document), part or {})
        return ((path, type_) for path, type_ in members if path not in topic.declared_elsewhere)

    def reader(self, topic: Topic, writer: WriterSchema | None = None) -> Reader:
        tagged = writer.parsed if writer else None
        ciphertext = tagged.encrypted(topic) if isinstance(tagged, TaggedSchema) else ()
        return JsonReader(topic, topic.envelope, topic.encoding, ciphertext)

    def encoder(self, topic: Topic) -> Encoder:
        return JsonEncoder(topic)

    def display(self, body: bytes, writer: WriterSchema, place: Place, encoding: str) -> object:
        return displayed_document(parse_document(body, encoding), place)


FORMAT: Format = JsonFormat()
