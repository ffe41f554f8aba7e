"""A file's bytes to a table, whichever of the four formats it is in."""

import gzip
import json
import re
import zlib
from dataclasses import replace
from pathlib import PurePath

from gatekeeper.contract.model.contract import Topic
from gatekeeper.errors import UsageError
from gatekeeper.files.readers import avro
from gatekeeper.files.readers.csv.conventions import Stated
from gatekeeper.files.readers.csv.reader import read_csv
from gatekeeper.files.readers.json_lines import read_json_lines
from gatekeeper.files.readers.parquet import footer
from gatekeeper.files.readers.parquet.reader import read_parquet
from gatekeeper.files.table import Table, unreadable

_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_LINES_SUFFIXES = (".jsonl", ".ndjson")
_JSON_SUFFIXES = (*_LINES_SUFFIXES, ".json")
_CSV_SUFFIXES = (".csv", ".tsv")
_STARTS_AS_JSON = re.compile(r"\{|\[\s*\{")
_OPENS_A_DOCUMENT = re.compile(r"[{\[][ \t]*[\r\n]")


def read_table(name: str, data: bytes, topic: Topic, stated: Stated) -> Table:
    """A file that is damaged is a finding. One in another format, or with two readings, raises UsageError."""
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    if data.startswith(_GZIP):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as fault:
            return unreadable(topic.record, f"the gzip data is damaged: {fault}")
    if data.startswith(avro.MAGIC):
        return replace(avro.read_avro(data, topic), from_avro=True)
    if data.startswith(footer.MAGIC):
        return read_parquet(data, topic)
    if suffix in (".avro", ".parquet"):
        return unreadable(topic.record, f"it doesn't start as {suffix[1:].title()} files do")
    if data.startswith(_WORKBOOKS):
        raise UsageError("it is a workbook or a zip archive: save it as CSV, or unpack it")
    encoding = stated.encoding or json.detect_encoding(data)
    start = data[:1000].decode(encoding, errors="replace").lstrip("\ufeff \t\r\n")
    is_json = suffix in _JSON_SUFFIXES or (suffix not in _CSV_SUFFIXES and _STARTS_AS_JSON.match(start))
    if is_json and (_OPENS_A_DOCUMENT.match(start) or (start.startswith("[") and suffix not in _LINES_SUFFIXES)):
        raise UsageError("it is one JSON document, and not JSON Lines: write one object on each line")
    if is_json and encoding.startswith("utf-8"):
        is_topics_own = encoding == "utf-8" and not stated.encoding
        return read_json_lines(data.removeprefix("\ufeff".encode()), topic, topic.encoding * is_topics_own)
    text, notes = _decoded(data, encoding, may_be_windows=not stated.encoding and encoding == "utf-8")
    table = read_json_lines(text.encode(), topic) if is_json else read_csv(text, topic, stated)
    return replace(table, notes=(*notes, *table.notes))


def _decoded(data: bytes, encoding: str, *, may_be_windows: bool) -> tuple[str, list[str]]:
    try:
        return data.decode(encoding).removeprefix("\ufeff"), []
    except UnicodeDecodeError as fault:
        line = fault.object[: fault.start].decode(encoding, errors="replace").count("\n") + 1
        why = f"line {line} is not {encoding.upper().removesuffix('-SIG')}"
    if not may_be_windows:
        raise UsageError(f"{why}: name the file's encoding with --encoding")
    text, _ = _decoded(data, "windows-1252", may_be_windows=False)
    return text, [f"{why}, so the file is read as Windows-1252; --encoding names another"]
