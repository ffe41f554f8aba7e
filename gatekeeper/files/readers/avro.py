"""Avro container files. Every byte is walked before it is decoded, so damage costs only the block that it is in."""

import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import cramjam

from gatekeeper.contract.model.contract import Topic
from gatekeeper.files.readers.byte_reader import StreamReader
from gatekeeper.files.readers.decoding import TableDecoder, enclosing_field, without
from gatekeeper.files.readers.parts import OpenFile, PartSize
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


def read_avro(file: OpenFile, topic: Topic) -> Iterator[Table]:
    reader = StreamReader(file.stream, len(MAGIC))
    try:
        metadata, sync = _metadata(reader), reader.take(_SYNC_BYTES)
        writer = parse_writer(metadata.get(b"avro.schema", b"").decode())
    except ValueError as fault:
        yield unreadable(topic.record, f"the Avro header is damaged: {fault}")
        return
    codec = metadata.get(b"avro.codec", b"null").decode(errors="replace")
    if codec not in _CODECS:
        yield unreadable(topic.record, f"the codec {codec[:50]!r} is not supported; use one of {', '.join(_CODECS)}")
        return
    unfit = _misfits(topic, writer)
    if any(fault.unread == "" for fault in unfit) or reader.at == reader.size:
        yield empty_table(topic.record, unfit)
        return
    left_out = {enclosing_field(topic.record, fault.field) for fault in unfit if fault.unread}
    decoder = TableDecoder(topic, writer, replace(topic, record=without(topic.record, left_out)))
    for batch in _batches(_blocks(reader, sync, _Splitter(writer, codec)), file.part):
        decoded = decoder.decode(unframed(batch.values), list(range(len(batch.values))), batch.numbers)
        yield stacked([empty_table(topic.record, [*unfit, *batch.damage], batch.lost), decoded])
        file.progress(reader.at, reader.size)


def _misfits(topic: Topic, writer: WriterShape) -> list[Fault]:
    return [
        Fault(WHOLE_FILE, "schema", place, UNKNOWN_FIELD)
        if why.endswith(UNKNOWN_FIELD)
        else misfit(enclosing_field(topic.record, place), f"the file's schema doesn't fit: {why}")._replace(field=place)
        for place, why in misfits(topic, writer)
    ]


def _metadata(reader: StreamReader) -> dict[bytes, bytes]:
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


class _Block(NamedTuple):
    rows: range
    values: list[bytes]
    fault: Fault | None = None


@dataclass
class _RecordBatch:
    values: list[bytes] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    size: int = 0
    damage: list[Fault] = field(default_factory=list)
    lost: int = 0
    """The rows of the damaged blocks."""


def _blocks(reader: StreamReader, sync: bytes, splitter: _Splitter) -> Iterator[_Block]:
    next_row = 1
    while (start := reader.at) < reader.size:
        count = 1
        try:
            claimed, size = reader.number(), reader.number()
            reader.skip(size)  # The marker comes first, as a damaged size may be that of most of the file.
            if reader.take(_SYNC_BYTES) != sync:
                raise ValueError("it doesn't end with the file's sync marker")
            count = claimed if 0 <= claimed <= _MAX_BLOCK_ROWS else 1
            values = splitter.records(reader.peek(reader.at - _SYNC_BYTES - size, size), claimed)
            block = _Block(range(next_row, next_row + count), values)
        except ValueError as fault:
            why = f"the block that starts with this row, at byte {start}, can't be read: {fault}"
            reader.move_past(sync, start)
            block = _Block(range(next_row, next_row + (count or 1)), [], Fault(next_row, "malformed", "", why))
        next_row = block.rows.stop
        yield block


def _batches(blocks: Iterable[_Block], size: PartSize) -> Iterator[_RecordBatch]:
    batch, step = _RecordBatch(), min(size.rows, 1_000)
    for block in blocks:
        if block.fault:
            batch.damage.append(block.fault)
            batch.lost += len(block.rows)
        for start in range(0, len(block.values), step):
            if len(batch.values) >= size.rows or batch.size >= size.data_bytes:
                yield batch
                batch = _RecordBatch()
            values = block.values[start : start + step]
            batch.values += values
            batch.numbers += block.rows[start : start + step]
            batch.size += sum(map(len, values))
    yield batch
