"""CSV as people save it, to the same table as a clean file gives."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import INSTANTS, NUMBERS, TEXTS, Field, Kind, Path, show_path
from gatekeeper.contract.values.time_formats import stated_format
from gatekeeper.engine.rules.columns import column
from gatekeeper.files.columns.conform import conform
from gatekeeper.files.columns.layout import is_opaque
from gatekeeper.files.readers.csv import cells, conventions
from gatekeeper.files.readers.csv.columns import FieldNames, HeaderColumns, columns_of
from gatekeeper.files.readers.csv.conventions import DAY_FIRST, DECIMAL_COMMA, Evidence, TextOptions
from gatekeeper.files.readers.csv.header import HEADER_LINES, Header, find_header
from gatekeeper.files.readers.csv.lines import LineBuffer
from gatekeeper.files.readers.csv.rows import RowReader
from gatekeeper.files.readers.decoding import without
from gatekeeper.files.readers.json_lines import Rereads, read_fast, read_strictly
from gatekeeper.files.readers.parts import Parts, StartOver
from gatekeeper.files.table import ROW, Fault, Table, fault_frame, stacked, type_faults, unreadable
from gatekeeper.formats.lenient import lenient

_NULLS = ("", "NULL", "null", "\\N")


class _FileReading(NamedTuple):
    """What only the whole file can decide of each row."""

    misfits: list[Fault]
    decimal_commas: dict[Field, bool]
    days_first: dict[Field, bool]


def read_csv(blocks: Callable[[], Iterator[bytes]], topic: Topic, options: TextOptions) -> Parts:
    """`blocks` gives whole lines in UTF-8, from the start.

    The rows are read as the first part suggests. That is nearly always right, and otherwise they are read again.
    """
    lines, names = LineBuffer(blocks()), FieldNames(topic.record)
    header = find_header(lines.first(2 * HEADER_LINES), lambda row: len(set(filter(None, map(names.field, row)))))
    if not header:
        expected = ", ".join(list(topic.record.by_name)[:5])
        why = f"there is no header in the first {HEADER_LINES} lines; add a row of names such as {expected}"
        # All is decoded, as the wrong encoding would be the cause.
        is_empty = not sum(len(block.decode().strip()) for block in blocks())
        yield unreadable(topic.record, "it is empty, without even a header" if is_empty else why)
        return
    survey, rows, assumed = _FileSurvey(header, names, topic, options), RowReader(lines, header), None
    rereads: dict[Field, Rereads] = defaultdict(Rereads)
    for frame, ragged in rows.parts():
        texts = survey.texts(frame)
        survey.add(frame, texts)
        assumed = assumed or survey.reading()
        yield (last := _table(frame, texts, ragged, assumed, topic, rereads))
    notes = (*survey.columns.notes, *rows.notes(), *survey.settle())
    if (reading := survey.reading()) != assumed:
        yield StartOver()
        rereads.clear()
        for frame, ragged in RowReader(LineBuffer(blocks()), header).parts():
            yield (last := _table(frame, survey.texts(frame), ragged, reading, topic, rereads))
    yield replace(last, frame=last.frame.clear(), faults=last.misfits, rows=0, notes=notes)


class _FileSurvey:
    """What the rows so far say of how to read the file."""

    def __init__(self, header: Header, names: FieldNames, topic: Topic, options: TextOptions) -> None:
        self._header, self._names, self._topic, self._options = header, names, topic, options
        self._filled: set[int] = set()
        self._numbers: dict[Field, Evidence] = {}
        self._dates: dict[Field, Evidence] = {}
        self.columns: HeaderColumns = columns_of(header, (), names, topic)

    def texts(self, frame: pl.DataFrame) -> dict[Field, pl.DataFrame]:
        return {field: _texts(field, frame, index) for field, index in self.columns.indexes.items()}

    def add(self, frame: pl.DataFrame, texts: Mapping[Field, pl.DataFrame]) -> None:
        if filled := {index for index, each in enumerate(frame.drop(ROW)) if each.count()} - self._filled:
            self._filled |= filled
            self.columns = columns_of(self._header, self._filled, self._names, self._topic)
        for field, each in texts.items():
            if field.type.kind in NUMBERS:
                found = conventions.number_evidence(field, each, self._header.delimiter)
                self._numbers[field] = found.after(self._numbers.get(field))
            elif field.type.kind in INSTANTS:
                found = conventions.date_evidence(each, stated_format(field.time_format, field.type.kind))
                self._dates[field] = found.after(self._dates.get(field))

    def reading(self) -> _FileReading:
        return _FileReading(
            self.columns.misfits,
            conventions.likeliest(self._numbers, self._options.decimal_comma),
            conventions.likeliest(self._dates, self._options.day_first),
        )

    def settle(self) -> list[str]:
        return [
            *conventions.settle(DECIMAL_COMMA, self._numbers, self._options.decimal_comma),
            *conventions.settle(DAY_FIRST, self._dates, self._options.day_first),
        ]


def _table(
    frame: pl.DataFrame,
    texts: Mapping[Field, pl.DataFrame],
    ragged: list[Fault],
    reading: _FileReading,
    topic: Topic,
    rereads: Mapping[Field, Rereads],
) -> Table:
    values, faults = {}, [fault_frame([*reading.misfits, *ragged])]
    for field, each in texts.items():
        if _holds_json(field):
            values[field.path], found = _documents(field, each, topic, rereads[field])
        else:
            comma, day_first = reading.decimal_commas.get(field, False), reading.days_first.get(field, False)
            values[field.path], found = _values(field, each, comma, day_first)
        faults.append(found)
    filled = {field.path: each["text"].is_not_null() for field, each in texts.items()}
    typed = pl.DataFrame([*_nested(topic.record, values, filled), frame[ROW]])
    table = conform(typed, topic, placeholders=True).with_faults(*faults)
    return replace(table, rows=frame.height + len(ragged))


def _holds_json(field: Field) -> bool:
    if field.type.kind is Kind.OPAQUE:
        return False
    return bool(field.children) or field.type.json or (is_opaque(field) and "string" not in field.type.symbols)


def _texts(field: Field, frame: pl.DataFrame, index: int) -> pl.DataFrame:
    texts, text = frame.select(ROW, text=str(index)), pl.col("text")
    if field.type.kind in TEXTS and not field.type.json:
        return texts
    return texts.with_columns(text.str.strip_chars()).with_columns(pl.when(~text.is_in(_NULLS)).then(text))


def _values(field: Field, texts: pl.DataFrame, comma: bool, day_first: bool) -> tuple[pl.Series, pl.DataFrame]:
    values = cells.parsed(field, texts["text"], decimal_comma=comma, day_first=day_first)
    message = pl.lit(cells.wanted(field, decimal_comma=comma, day_first=day_first))
    if not field.hidden:
        message += ", found '" + pl.col("text").str.head(60) + "'"
    return values, type_faults(texts, field.path, pl.col("text").is_not_null() & pl.lit(values.is_null()), message)


def _documents(field: Field, texts: pl.DataFrame, topic: Topic, rereads: Rereads) -> tuple[pl.Series, pl.DataFrame]:
    """Each cell is read as a document that has only this field."""
    loose, text = lenient(topic, keeps_defaults=True), pl.col("text")
    depth = len(field.path)
    others = {each.path for each in loose.record.walk() if each.path[:depth] != field.path[: len(each.path)]}
    own = replace(loose, record=without(loose.record, others))
    opening = "".join(f"{{{json.dumps(step, ensure_ascii=False)}:" for step in field.path)
    documents = texts.drop_nulls().select(ROW, cell=text, text=(opening + text + "}" * depth).cast(pl.Binary))
    # Text such as `1, "a": 2` would pass for JSON within the document, were unknown keys let through.
    table, rest = read_fast(documents, replace(own, rejects_unknown_fields=True))
    rest = rest.with_columns(
        is_json=pl.concat_str(pl.lit("["), "cell", pl.lit("]")).str.json_path_match("$").is_not_null()
    )
    table = stacked([table, read_strictly(rest.filter("is_json"), own, rereads)])
    values = texts.join(table.frame.select(ROW, value=column(field.path)), on=ROW, how="left", maintain_order="left")
    whole = pl.lit(show_path(field.path))
    faults = table.faults.with_columns(
        field=pl.when(pl.col("field") == "").then(whole).otherwise("field"),
        unread=pl.when(pl.col(ROW).is_in(table.frame[ROW].implode())).then("unread").otherwise(whole),
    )
    not_json = type_faults(rest, field.path, ~pl.col("is_json"), pl.lit("must be JSON"))
    return values["value"], pl.concat([faults, not_json])


def _nested(record: Field, values: Mapping[Path, pl.Series], filled: Mapping[Path, pl.Series]) -> Iterator[pl.Series]:
    """An object whose fields have columns of their own is null where all of those are empty."""
    for child in record.children:
        if child.path in values:
            yield values[child.path].alias(child.name)
        elif child.type.kind is Kind.RECORD and (members := list(_nested(child, values, filled))):
            is_there = pl.any_horizontal(each for path, each in filled.items() if path[: len(child.path)] == child.path)
            yield pl.select(pl.when(is_there).then(pl.DataFrame(members).to_struct())).to_series().alias(child.name)
