"""JSON documents, typed as strictly as on a JSON topic: the service's transcoder has the last word on each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import show_path
from gatekeeper.files.columns.conform import numbered
from gatekeeper.files.readers.decoding import CHUNK_ROWS, TableDecoder, enclosing_field, without
from gatekeeper.files.readers.json_fast_path import FastJsonReader
from gatekeeper.files.table import ROW, Fault, Table, empty_table, fault_frame, stacked
from gatekeeper.formats.json.transcoder import Transcoder
from gatekeeper.formats.lenient import lenient
from gatekeeper.formats.protocol import UNKNOWN_FIELD
from gatekeeper.formats.records import unframed

_MAX_REREADS = 50


def read_json_lines(data: bytes, topic: Topic, encoding: str = "") -> Table:
    """Takes UTF-8, or an encoding that extends ASCII. A line that is in another affects only itself."""
    lines = numbered(pl.DataFrame({"text": [line.strip(b" \t") for line in data.splitlines()]}, {"text": pl.Binary}))
    lines = lines.filter(pl.col("text") != b"")
    if encoding not in ("", "utf-8") and not data.isascii():
        return read_strictly(lines, topic, encoding)
    table, rest = read_fast(lines, topic)
    return stacked([table, read_strictly(rest, topic)])


def read_fast(documents: pl.DataFrame, topic: Topic) -> tuple[Table, pl.DataFrame]:
    """Takes `ROW` and each document's bytes as `text`. Also gives the documents that are left to `read_strictly`."""
    reader = FastJsonReader(topic, documents["text"])
    table = stacked([empty_table(topic.record), *map(reader.read, documents.iter_slices(CHUNK_ROWS))])
    return table, documents.filter(~pl.col(ROW).is_in(table.frame[ROW].implode()))


def read_strictly(documents: pl.DataFrame, topic: Topic, encoding: str = "") -> Table:
    parts = (
        part
        for chunk in documents.iter_slices(CHUNK_ROWS)
        for part in _transcoded(chunk["text"].to_list(), chunk[ROW].to_list(), topic, encoding)
    )
    return stacked([empty_table(topic.record), *parts])


def _transcoded(documents: list[bytes], numbers: list[int], topic: Topic, encoding: str) -> Iterator[Table]:
    records = unframed(documents)

    def read(rows: list[int], part: Topic) -> tuple[Table, Mapping[int, Sequence[tuple[str, str, str]]]]:
        transcoder = Transcoder(part, encoding)
        bodies, refused, _ = transcoder.transcode(records, rows)
        decoder = TableDecoder(topic, transcoder.writer, part)
        return decoder.decode(bodies, [row for row in rows if row not in refused], numbers), refused

    table, refused = read(list(range(len(documents))), topic)
    faults, by_unread = [], defaultdict(list)
    for row, found in refused.items():
        unread = [None if why == UNKNOWN_FIELD else enclosing_field(topic.record, place) for _, place, why in found]
        for fault, path in zip(found, unread, strict=True):
            faults.append(Fault(numbers[row], *fault, show_path(path) if path else None))
        if () not in unread:
            by_unread[frozenset(filter(None, unread))].append(row)
    yield replace(table.with_faults(fault_frame(faults)), rows=len(documents))
    # Read again without the fields of the wrong type, so that the rules on the others still run.
    loose = replace(lenient(topic, keeps_defaults=True), rejects_unknown_fields=False)
    for paths, rows in islice(by_unread.items(), _MAX_REREADS):
        yield replace(read(rows, replace(loose, record=without(loose.record, paths)))[0], rows=0)
