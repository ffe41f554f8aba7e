"""JSON documents, typed as strictly as on a JSON topic: the service's transcoder has the last word on each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, show_path
from gatekeeper.files.columns.conform import numbered
from gatekeeper.files.readers.decoding import CHUNK_ROWS, TableDecoder, as_records, holder, without
from gatekeeper.files.readers.plain_json import PlainReader
from gatekeeper.files.table import ROW, Fault, Table, empty_table, fault_frame, stacked
from gatekeeper.formats.json.transcoder import Transcoder
from gatekeeper.formats.lenient import lenient
from gatekeeper.formats.protocol import UNKNOWN_FIELD

_MAX_PARTIAL_READERS = 50


def read_json_lines(data: bytes, topic: Topic, encoding: str = "") -> Table:
    """Takes UTF-8, or an encoding that extends ASCII. A line that is in another affects only itself."""
    lines = numbered(pl.DataFrame({"text": [line.strip(b" \t") for line in data.splitlines()]}, {"text": pl.Binary}))
    lines = lines.filter(pl.col("text") != b"")
    if encoding not in ("", "utf-8") and not data.isascii():
        return read_strictly(lines, topic, encoding)
    table, rest = read_plainly(lines, topic)
    return stacked([table, read_strictly(rest, topic)])


def read_plainly(documents: pl.DataFrame, topic: Topic) -> tuple[Table, pl.DataFrame]:
    """Takes `ROW` and each document's bytes as `text`. Also gives the documents that are left to `read_strictly`."""
    reader = PlainReader(topic, documents["text"])
    table = stacked([empty_table(topic.record), *map(reader.read, documents.iter_slices(CHUNK_ROWS))])
    return table, documents.filter(~pl.col(ROW).is_in(table.frame[ROW].implode()))


def read_strictly(documents: pl.DataFrame, topic: Topic, encoding: str = "") -> Table:
    reader, parts = _StrictReader(topic, encoding), [empty_table(topic.record)]
    for chunk in documents.iter_slices(CHUNK_ROWS):
        parts += reader.read(chunk["text"].to_list(), chunk[ROW].to_list())
    return stacked(parts)


class _StrictReader:
    def __init__(self, topic: Topic, encoding: str) -> None:
        self._topic, self._encoding = topic, encoding
        self._whole = self._reader(topic)
        self._partial: dict[frozenset[Path], tuple[Transcoder, TableDecoder]] = {}

    def read(self, documents: list[bytes], numbers: list[int]) -> Iterator[Table]:
        records, (transcoder, decoder) = as_records(documents), self._whole
        bodies, refused = transcoder.transcode(records, list(range(len(documents))))
        table = decoder.decode(bodies, [row for row in range(len(documents)) if row not in refused], numbers)
        faults, by_unread = [], defaultdict(list)
        for row, found in refused.items():
            unread = [None if why == UNKNOWN_FIELD else holder(self._topic.record, place) for _, place, why in found]
            for fault, path in zip(found, unread, strict=True):
                faults.append(Fault(numbers[row], *fault, show_path(path) if path else None))
            if () not in unread:
                by_unread[frozenset(filter(None, unread))].append(row)
        yield replace(table.with_faults(fault_frame(faults)), rows=len(documents))
        # Read again without the fields of the wrong type, so that the rules on the others still run.
        for paths, rows in by_unread.items():
            if reader := self._reader_without(paths):
                bodies, refused = reader[0].transcode(records, rows)
                yield replace(reader[1].decode(bodies, [row for row in rows if row not in refused], numbers), rows=0)

    def _reader_without(self, paths: frozenset[Path]) -> tuple[Transcoder, TableDecoder] | None:
        if paths not in self._partial and len(self._partial) < _MAX_PARTIAL_READERS:
            loose = lenient(self._topic, keeps_defaults=True)
            rest = replace(loose, record=without(loose.record, paths), rejects_unknown_fields=False)
            self._partial[paths] = self._reader(rest)
        return self._partial.get(paths)

    def _reader(self, read: Topic) -> tuple[Transcoder, TableDecoder]:
        transcoder = Transcoder(read, self._encoding)
        return transcoder, TableDecoder(self._topic, transcoder.writer, read)
