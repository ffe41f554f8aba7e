"""A file's bytes to a table, whichever of the four formats it is in."""

import gzip
import json
import math
import re
import zlib
from dataclasses import replace
from pathlib import PurePath

from charset_normalizer import from_bytes

from gatekeeper.contract.model.contract import Topic
from gatekeeper.errors import UsageError
from gatekeeper.files.readers import avro
from gatekeeper.files.readers.csv.conventions import TextOptions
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


def read_table(name: str, data: bytes, topic: Topic, options: TextOptions) -> Table:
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
        return unreadable(topic.record, f"it is named {suffix}, but its content is not {suffix[1:].title()}")
    if data.startswith(_WORKBOOKS):
        raise UsageError("it is a workbook or a zip archive: save it as CSV, or unpack it")
    return _read_text(suffix, data, topic, options)


def _read_text(suffix: str, data: bytes, topic: Topic, options: TextOptions) -> Table:
    encoding = options.encoding or json.detect_encoding(data)
    is_unmarked = not options.encoding and encoding == "utf-8"
    encoding = encoding.removesuffix("-sig")
    data = data.removeprefix("\ufeff".encode(encoding, errors="ignore"))
    if _is_json_lines(suffix, data[:1000].decode(encoding, errors="replace").lstrip(" \t\r\n")):
        lines = data if encoding == "utf-8" else _decoded(data, encoding).encode()
        return read_json_lines(lines, topic, topic.encoding if is_unmarked else "")
    if is_unmarked and _possible_encodings(data) == {"cp1252"}:
        table = read_csv(_decoded(data, "windows-1252"), topic, options)
        line = data.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        note = f"line {line} is not UTF-8, so the file is read as Windows-1252; if that is wrong, pass --encoding"
        return replace(table, notes=(note, *table.notes))
    return read_csv(_decoded(data, encoding), topic, options)


def _is_json_lines(suffix: str, start: str) -> bool:
    is_json = suffix in _JSON_SUFFIXES or (suffix not in _CSV_SUFFIXES and bool(_STARTS_AS_JSON.match(start)))
    if is_json and (_OPENS_A_DOCUMENT.match(start) or (start.startswith("[") and suffix not in _LINES_SUFFIXES)):
        raise UsageError("it is one JSON document, and not JSON Lines: write one object on each line")
    return is_json


def _possible_encodings(data: bytes) -> set[str]:
    """Unranked, as the library's best guess takes a short UTF-8 file that holds "25°C" for Windows-1252."""
    matches = from_bytes(data, cp_isolation=["utf_8", "cp1252"], threshold=math.inf, preemptive_behaviour=False)
    return {match.encoding for match in matches}


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as fault:
        line = fault.object[: fault.start].decode(encoding, errors="replace").count("\n") + 1
        raise UsageError(f"line {line} is not {encoding.upper()}: name the file's encoding with --encoding") from None
