"""A fast path for JSON documents that are clearly valid. It refuses none: it leaves the rest to the transcoder.

Neither can do the other's job. With the transcoder alone, `check` takes twice the CPU time, and a faster JSON parser
wins little of that back. polars alone would coerce types and keep the last of two duplicate keys. So polars only gets
documents that match a pattern made from the contract: known keys, in the order seen in a sample, with values that
both would read alike.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import FLOATS, INTEGERS, TEXTS, TIMES, UNLISTED, Field, Kind
from gatekeeper.contract.values.time_formats import stated_format
from gatekeeper.engine.rules.columns import over_values
from gatekeeper.files.columns.layout import dtype_of
from gatekeeper.files.columns.time_text import from_rfc3339
from gatekeeper.files.table import ROW, Table, empty_table, fault_frame
from gatekeeper.formats.json.documents import parse_document

_SAMPLE = 200
_PIECE_ROWS = 1_000  # Few enough to stay in the processor's cache, which halves the time.
_MAX_EXTRA_KEYS = 100
_EXACT_DIGITS = 15  # polars reads a decimal by way of a double.
_STRING = (
    r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?i-u:[0-9a-cef][0-9a-f]{3}|d[0-7][0-9a-f]{2})'
    r'|\\u(?i-u:d[89ab][0-9a-f]{2})\\u(?i-u:d[c-f][0-9a-f]{2}))*"'
)
_INTEGER = r"(?:0|-?[1-9][0-9]{0,17})"
_FLOAT = rf"(?:{_INTEGER}|-?(?:0|[1-9][0-9]{{0,17}})\.[0-9]{{1,20}})(?:[eE][-+]?[0-9]{{1,2}})?"
_SCALAR = rf"(?:{_STRING}|{_FLOAT}|true|false|null)"


class FastJsonReader:
    def __init__(self, topic: Topic, documents: pl.Series) -> None:
        self._topic = topic
        self._record = topic.record
        self._decoded = pl.col("text").str.json_decode(_parsed_dtype(topic.record))
        sample = []
        for document in documents.gather_every(max(1, len(documents) // _SAMPLE)):
            with suppress(ValueError):
                sample.append(parse_document(document))
        self._pattern = f"^ *{self._object(topic.record, sample)} *$"

    def read(self, documents: pl.DataFrame) -> Table:
        """Leaves out each document that is not clearly valid."""
        try:
            frame = documents.select(ROW, pl.col("text").cast(pl.String))
            frame = frame.filter(pl.col("text").str.contains(self._pattern))
        except pl.exceptions.PolarsError:  # It is not UTF-8, or the contract is too wide for one pattern.
            return empty_table(self._record)
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            pieces = [each for each in pool.map(self._parsed, frame.iter_slices(_PIECE_ROWS)) if each is not None]
        if not pieces:
            return empty_table(self._record)
        parsed = pl.concat(pieces, rechunk=True).unnest("text")
        columns = (_typed(child, pl.col(child.name)).alias(child.name) for child in self._record.children)
        typed = parsed.lazy().select(columns).collect()
        is_valid = pl.repeat(True, parsed.height, eager=True)
        for field in self._record.walk():
            if _is_supported(field) and field.type.kind in TIMES | {Kind.INT, Kind.FLOAT}:
                nulls = over_values(field.path, lambda value: value.is_null().cast(pl.UInt32), _total).fill_null(0)
                is_valid &= parsed.select(nulls).to_series() == typed.select(nulls).to_series()
        valid = typed.with_columns(parsed[ROW]).filter(is_valid)
        return Table(valid, fault_frame(), valid.height)

    def _parsed(self, piece: pl.DataFrame) -> pl.DataFrame | None:
        try:
            return piece.select(ROW, self._decoded)
        except pl.exceptions.PolarsError:  # A comma is missing, or one too many.
            return None

    def _value(self, field: Field, sample: list[Any]) -> str:
        kind = field.type.kind
        if not _is_supported(field):
            return "(?:null)"
        if kind is Kind.RECORD:
            pattern = self._object(field, sample)
        elif kind is Kind.ARRAY:
            items = [item for each in sample if isinstance(each, list) for item in each[:_SAMPLE]]
            item = self._value(field.children[0], items)
            # Without its comma, 1.004 would pass for the two items 1.00 and 4.
            pattern = (
                rf"\[ *(?:{item} *(?:, *)?)*\]" if field.children[0].children else rf"\[ *(?:{item} *, *)*{item}? *\]"
            )
        elif kind is Kind.DECIMAL:
            places = min(field.type.scale, _EXACT_DIGITS // 2 + 2)
            fraction = rf"(?:\.[0-9]{{1,{places}}})?" if places else ""
            whole = min(_EXACT_DIGITS - places, 38 - field.type.scale)
            pattern = rf"-?(?:0|[1-9][0-9]{{0,{whole - 1}}}){fraction}" if whole > 0 else "0"
        else:
            patterns = {Kind.BOOLEAN: "true|false"} | dict.fromkeys(INTEGERS, _INTEGER) | dict.fromkeys(FLOATS, _FLOAT)
            pattern = patterns.get(kind, _STRING)
        return f"(?:null|{pattern})"

    def _object(self, field: Field, sample: list[Any]) -> str:
        """The commas are left to polars: a pattern for them would double in size at each level."""
        objects = [each for each in sample if isinstance(each, dict)]
        aliases = {alias for child in field.children for alias in child.aliases}
        members = []
        for name in _key_order(objects, list(field.by_name)):
            if child := field.by_name.get(name):
                value = self._value(child, [each.get(name) for each in objects])
            elif self._topic.rejects_unknown_fields or name in aliases or UNLISTED in field.by_name:
                continue
            else:
                value = _SCALAR
            member = f"{pl.escape_regex(json.dumps(name, ensure_ascii=not name.isprintable()))} *: *{value} *(?:, *)?"
            members.append(member if child and child.default_json is not None else f"(?:{member})?")
        return rf"\{{ *{''.join(members)}\}}"


def _key_order(objects: list[dict[str, Any]], known: list[str]) -> list[str]:
    order: list[str] = []
    for keys in (*dict.fromkeys(map(tuple, objects)), known):
        at = 0
        for key in keys:
            if key not in order and (key in known or len(order) < len(known) + _MAX_EXTRA_KEYS):
                order.insert(at, key)
            at = order.index(key) + 1 if key in order else at
    return order


def _total(counts: pl.Expr) -> pl.Expr:
    return counts.list.sum()


def _is_supported(field: Field) -> bool:
    if field.epoch or (field.time_format and stated_format(field.time_format, field.type.kind)):
        return False
    return field.type.kind in (Kind.RECORD, Kind.ARRAY) or (field.type.comparable and not field.type.json)


def _parsed_dtype(field: Field) -> pl.DataType:
    kind = field.type.kind
    if kind is Kind.RECORD:
        return pl.Struct({child.name: _parsed_dtype(child) for child in field.children})
    if kind is Kind.ARRAY:
        return pl.List(_parsed_dtype(field.children[0]))
    if _is_supported(field) and kind in TEXTS | TIMES | {Kind.DECIMAL}:
        return pl.String()
    return pl.Float64() if kind in FLOATS else dtype_of(field)


def _typed(field: Field, value: pl.Expr) -> pl.Expr:
    """Null where a value doesn't fit."""
    kind = field.type.kind
    if kind is Kind.INT:
        return value.cast(pl.Int32, strict=False).cast(pl.Int64)
    if kind is Kind.FLOAT:
        return pl.when(value.cast(pl.Float32).is_finite()).then(value.cast(pl.Float32))
    if kind is Kind.RECORD:
        members = (_typed(child, value.struct.field(child.name)).alias(child.name) for child in field.children)
        return pl.when(value.is_not_null()).then(pl.struct(members))
    if kind is Kind.ARRAY:
        return value.list.eval(_typed(field.children[0], pl.element()))
    return from_rfc3339(field, value) if kind in TIMES else value.cast(dtype_of(field))
