"""A file to its parts, whichever of the four formats it is in."""

import gzip
import json
import math
import re
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from io import SEEK_END, BytesIO
from pathlib import PurePath
from typing import IO, cast

from gatekeeper.contract.model.contract import Topic
from gatekeeper.errors import UsageError
from gatekeeper.files.readers import avro
from gatekeeper.files.readers.csv.conventions import TextOptions
from gatekeeper.files.readers.csv.reader import read_csv
from gatekeeper.files.readers.json_lines import read_json_lines
from gatekeeper.files.readers.parquet import footer
from gatekeeper.files.readers.parquet.reader import read_parquet
from gatekeeper.files.readers.parts import OpenFile, Parts, PartSize, StartOver
from gatekeeper.files.readers.text import WrongEncodingError, as_utf8, line_blocks, rewound
from gatekeeper.files.table import Table, stacked, unreadable

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_JSON_SUFFIXES = (*_LINES_SUFFIXES, ".json")
_CSV_SUFFIXES = (".csv", ".tsv")
_STARTS_AS_JSON = re.compile(r"\{|\[\s*\{")
_OPENS_A_DOCUMENT = re.compile(r"[{\[][ \t]*[\r\n]")


def read_table(name: str, data: bytes, topic: Topic, options: TextOptions) -> Table:
    """All the parts of a small file."""
    tables: list[Table] = []
    for part in read_parts(name, BytesIO(data), topic, options):
        if isinstance(part, StartOver):
            tables.clear()
        else:
            tables.append(replace(part, faults=part.row_faults) if tables else part)
    return stacked(tables)


def read_parts(
    name: str,
    stream: IO[bytes],
    topic: Topic,
    options: TextOptions,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> Parts:
    """The stream must be seekable.

    A file that is damaged is a finding. One in another format, or with two readings, raises UsageError.
    """
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    with ExitStack() as cleanup:
        file = OpenFile(stream, PartSize.of(topic.record), cleanup, progress)
        size = stream.seek(0, SEEK_END)

        def tell_progress() -> None:
            progress(stream.tell(), size)

        read = _read_gzip if file.start(len(_GZIP)) == _GZIP else _read
        yield from read(suffix, file, topic, options, tell_progress)


def _read_gzip(
    suffix: str, file: OpenFile, topic: Topic, options: TextOptions, tell_progress: Callable[[], None]
) -> Parts:
    file.stream.seek(0)
    file = replace(file, stream=cast(IO[bytes], gzip.GzipFile(fileobj=file.stream, mode="rb")))
    try:
        if file.start(4) in (avro.MAGIC, footer.MAGIC):
            file.stream.seek(0)
            file = file.holding(file.pieces())
        try:
            yield from _read(suffix, file, topic, options, tell_progress)
        except UsageError:
            deque(file.pieces(), maxlen=0)  # The cause may be damage, which only the checksum at the end shows.
            raise
    except (gzip.BadGzipFile, EOFError, zlib.error) as fault:
        yield StartOver()
        yield unreadable(topic.record, f"the gzip data is damaged: {str(fault).partition(' 0x')[0]}")


def _read(suffix: str, file: OpenFile, topic: Topic, options: TextOptions, tell_progress: Callable[[], None]) -> Parts:
    start = file.start(4)
    if start == avro.MAGIC:
        yield from (replace(part, from_avro=True) for part in avro.read_avro(file, topic))
    elif start == footer.MAGIC:
        yield from read_parquet(file, topic)
    elif suffix in (".avro", ".parquet"):
        yield unreadable(topic.record, f"it is named {suffix}, but its content is not {suffix[1:].title()}")
    elif start in _WORKBOOKS:
        raise UsageError("it is a workbook or a zip archive: save it as CSV, or unpack it")
    else:
        for part in _read_text(suffix, file, topic, options):
            yield part
            tell_progress()


def _read_text(suffix: str, file: OpenFile, topic: Topic, options: TextOptions) -> Parts:
    def blocks(encoding: str) -> Iterator[bytes]:
        return line_blocks(as_utf8(file, encoding), file.part)

    encoding = options.encoding or json.detect_encoding(file.start(4))
    is_unmarked = not options.encoding and encoding == "utf-8"
    encoding = encoding.removesuffix("-sig")
    start = rewound(file, encoding).stream.read(1000).decode(encoding, errors="replace")
    if _is_json_lines(suffix, start.lstrip(" \t\r\n")):
        lines = line_blocks(rewound(file, encoding).pieces(), file.part) if encoding == "utf-8" else blocks(encoding)
        yield from read_json_lines(lines, topic, topic.encoding if is_unmarked else "")
        return
    try:
        yield from read_csv(partial(blocks, encoding), topic, options)
    except WrongEncodingError as fault:
        if not is_unmarked or _possible_encodings(fault.data) != {"cp1252"}:
            raise
        note = f"line {fault.line} is not UTF-8, so the file is read as Windows-1252; if that is wrong, pass --encoding"
        yield StartOver()
        try:
            for part in read_csv(partial(blocks, "windows-1252"), topic, options):
                yield part if isinstance(part, StartOver) else replace(part, notes=(note, *part.notes))
        except WrongEncodingError:
            raise fault from None


def _is_json_lines(suffix: str, start: str) -> bool:
    is_json = suffix in _JSON_SUFFIXES or (suffix not in _CSV_SUFFIXES and bool(_STARTS_AS_JSON.match(start)))
    if is_json and (_OPENS_A_DOCUMENT.match(start) or (start.startswith("[") and suffix not in _LINES_SUFFIXES)):
        raise UsageError("it is one JSON document, and not JSON Lines: write one object on each line")
    return is_json


def _possible_encodings(data: bytes) -> set[str]:
    """Unranked, as the library's best guess takes a short UTF-8 file that holds "25°C" for Windows-1252."""
    from charset_normalizer import from_bytes  # Few files need it.

    matches = from_bytes(data, cp_isolation=["utf_8", "cp1252"], threshold=math.inf, preemptive_behaviour=False)
    return {match.encoding for match in matches}
