"""Avro container files. Every byte is walked before it is decoded, so damage costs only the block that it is in."""

import secrets
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import cramjam

from gatekeeper.contract.model.contract import Topic
from gatekeeper.files.readers.byte_reader import ByteReader
from gatekeeper.files.readers.decoding import CHUNK_ROWS, TableDecoder, enclosing_field, without
from gatekeeper.files.table import WHOLE_FILE, Fault, Table, empty_table, misfit, stacked, unreadable
from gatekeeper.formats.avro import walker
from gatekeeper.formats.avro.fit import misfits
from gatekeeper.formats.avro.steps import StepBuilder, parent, replaced
from gatekeeper.formats.avro.writer import WriterShape, parse_writer
from gatekeeper.formats.protocol import UNKNOWN_FIELD
from gatekeeper.formats.records import unframed

MAGIC = b"Obj\x01"

_SYNC_BYTES = 16
_MAX_BLOCK_BYTES = 2**30
_MAX_BLOCK_ROWS = 20_000_000
_CODECS: dict[str, Callable[..., Any]] = {
    "null": lambda data, max_output_size: data,
    "deflate": cramjam.deflate.decompress,
    "snappy": lambda data, max_output_size: cramjam.snappy.decompress_raw(data[:-4], max_output_size=max_output_size),
    "zstandard": cramjam.zstd.decompress,
    "bzip2": cramjam.bzip2.decompress,
    "xz": cramjam.xz.decompress,
}
# Each of these takes the same bytes as the step that it replaces, and doesn't look at them.
_SKIPPING = {
    **dict.fromkeys((walker.STRING, walker.UUID, walker.DECIMAL), walker.BYTES),
    **dict.fromkeys((walker.BOUNDED, walker.ENUM), walker.LONG),
}


def read_avro(data: bytes, topic: Topic) -> Table:
    reader = ByteReader(data, len(MAGIC))
    try:
        metadata, sync = _metadata(reader), reader.take(_SYNC_BYTES)
        writer = parse_writer(metadata.get(b"avro.schema", b"").decode())
    except ValueError as fault:
        return unreadable(topic.record, f"the Avro header is damaged: {fault}")
    codec = metadata.get(b"avro.codec", b"null").decode(errors="replace")
    if codec not in _CODECS:
        return unreadable(topic.record, f"the codec {codec[:50]!r} is not supported; use one of {', '.join(_CODECS)}")
    unfit = _misfits(topic, writer)
    if any(fault.unread == "" for fault in unfit):
        return empty_table(topic.record, unfit)
    left_out = {enclosing_field(topic.record, fault.field) for fault in unfit if fault.unread}
    decoder = TableDecoder(topic, writer, replace(topic, record=without(topic.record, left_out)))
    return stacked([empty_table(topic.record, unfit), *_parts(reader, sync, _Splitter(writer, codec), decoder, topic)])


def _misfits(topic: Topic, writer: WriterShape) -> list[Fault]:
    return [
        Fault(WHOLE_FILE, "schema", place, UNKNOWN_FIELD)
        if why.endswith(UNKNOWN_FIELD)
        else misfit(enclosing_field(topic.record, place), f"the file's schema doesn't fit: {why}")._replace(field=place)
        for place, why in misfits(topic, writer)
    ]


def _metadata(reader: ByteReader) -> dict[bytes, bytes]:
    entries = {}
    while count := reader.number():
        if count < 0:
            reader.number()
        for _ in range(abs(count)):
            key = reader.take(reader.number())
            entries[key] = reader.take(reader.number())
    return entries


class _Splitter:
    """A block states no record's length. A walk that reads only lengths finds them, and marks each record's end."""

    def __init__(self, writer: WriterShape, codec: str) -> None:
        self._codec = codec
        self._mark = secrets.token_bytes(16)
        self._steps = [StepBuilder().step(writer), replaced(walker.Step(walker.NULL), self._mark)]
        pending, seen = self._steps[:1], set()
        while pending:
            if id(step := pending.pop()) not in seen:
                seen.add(id(step))
                if step.operation == walker.BOOLEAN:
                    step.operation, step.size = walker.BYTES, 1
                step.operation = _SKIPPING.get(step.operation, step.operation)
                pending += step.children

    def records(self, stored: bytes, count: int) -> list[bytes]:
        try:
            block = bytes(_CODECS[self._codec](stored, max_output_size=_MAX_BLOCK_BYTES))
        except (cramjam.DecompressionError, cramjam.OutputLimitExceededError):
            raise ValueError(f"it is not {self._codec} data of at most 1 GiB") from None
        if self._codec == "snappy" and zlib.crc32(block).to_bytes(4) != stored[-4:]:
            raise ValueError("its checksum is wrong")
        if not 0 <= count <= min(len(block) + walker.SPARE_ITEMS, _MAX_BLOCK_ROWS):
            raise ValueError("it claims more records than it can hold")
        root = parent(walker.RECORD, self._steps * count)
        root.names = [""] * (2 * count)
        walk = walker.walk(root, [block], [0], [0])
        if walk.faults:
            raise ValueError(walk.faults[0][1])
        return walk.body.split(self._mark)[:-1]


def _parts(
    reader: ByteReader, sync: bytes, splitter: _Splitter, decoder: TableDecoder, topic: Topic
) -> Iterator[Table]:
    values: list[bytes] = []
    numbers: list[int] = []
    damage, lost, next_row = [], 0, 1
    while (start := reader.at) < len(reader.data):
        count = 1
        try:
            claimed, stored = reader.number(), reader.take(reader.number())
            if reader.take(_SYNC_BYTES) != sync:
                raise ValueError("it doesn't end with the file's sync marker")
            count = claimed if 0 <= claimed <= _MAX_BLOCK_ROWS else 1
            values += splitter.records(stored, claimed)
            numbers += range(next_row, next_row + count)
        except ValueError as fault:
            why = f"the block that starts with this row, at byte {start}, can't be read: {fault}"
            damage.append(Fault(next_row, "malformed", "", why))
            end = reader.data.find(sync, start)
            reader.at = len(reader.data) if end < 0 else end + _SYNC_BYTES
            count = count or 1
            lost += count
        next_row += count
        if len(values) >= CHUNK_ROWS or reader.at == len(reader.data):
            yield decoder.decode(unframed(values), list(range(len(values))), numbers)
            values, numbers = [], []
    yield empty_table(topic.record, damage, lost)
