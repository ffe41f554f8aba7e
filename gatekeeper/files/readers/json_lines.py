"""JSON documents, typed as strictly as on a JSON topic: the service's transcoder has the last word on each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, show_path
from gatekeeper.files.columns.conform import numbered
from gatekeeper.files.readers.decoding import TableDecoder, enclosing_field, without
from gatekeeper.files.readers.json_fast_path import FastJsonReader
from gatekeeper.files.table import ROW, Fault, Table, empty_table, fault_frame, stacked
from gatekeeper.formats.json.transcoder import Transcoder
from gatekeeper.formats.lenient import lenient
from gatekeeper.formats.protocol import UNKNOWN_FIELD
from gatekeeper.formats.records import unframed

_MAX_REREADS = 50
_REREAD_SPAN = 50_000


class Rereads:
    """Which documents are read again without their faulty fields. Each new set of those needs a new transcoder."""

    def __init__(self) -> None:
        self._by_span: dict[int, set[frozenset[Path]]] = defaultdict(set)

    def allow(self, row: int, paths: frozenset[Path]) -> bool:
        allowed = self._by_span[row // _REREAD_SPAN]
        if len(allowed) < _MAX_REREADS:
            allowed.add(paths)
        return paths in allowed


def read_json_lines(blocks: Iterable[bytes], topic: Topic, encoding: str = "") -> Iterator[Table]:
    """Takes whole lines in UTF-8, or an encoding that extends ASCII. A line that is in another affects only itself."""
    first, rereads = 1, Rereads()
    for block in blocks:
        lines = pl.DataFrame({"text": [line.strip(b" \t") for line in block.splitlines()]}, {"text": pl.Binary})
        documents = numbered(lines, first).filter(pl.col("text") != b"")
        first += lines.height
        if encoding not in ("", "utf-8") and not block.isascii():
            yield read_strictly(documents, topic, rereads, encoding)
        else:
            table, rest = read_fast(documents, topic)
            yield stacked([table, read_strictly(rest, topic, rereads)])
    if first == 1:
        yield empty_table(topic.record)


def read_fast(documents: pl.DataFrame, topic: Topic) -> tuple[Table, pl.DataFrame]:
    """Takes `ROW` and each document's bytes as `text`. Also gives the documents that are left to `read_strictly`."""
    table = FastJsonReader(topic, documents["text"]).read(documents)
    if table.rows == documents.height:
        return table, documents.clear()
    return table, documents.filter(~pl.col(ROW).is_in(table.frame[ROW].implode()))


def read_strictly(documents: pl.DataFrame, topic: Topic, rereads: Rereads, encoding: str = "") -> Table:
    if documents.is_empty():
        return empty_table(topic.record)
    return stacked([*_transcoded(documents["text"].to_list(), documents[ROW].to_list(), topic, rereads, encoding)])


def _transcoded(
    documents: list[bytes], numbers: list[int], topic: Topic, rereads: Rereads, encoding: str
) -> Iterator[Table]:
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
        if () not in unread and rereads.allow(numbers[row], paths := frozenset(filter(None, unread))):
            by_unread[paths].append(row)
    yield replace(table.with_faults(fault_frame(faults)), rows=len(documents))
    # Read again without the fields of the wrong type, so that the rules on the others still run.
    loose = replace(lenient(topic, keeps_defaults=True), rejects_unknown_fields=False)
    for paths, rows in by_unread.items():
        yield replace(read(rows, replace(loose, record=without(loose.record, paths)))[0], rows=0)
