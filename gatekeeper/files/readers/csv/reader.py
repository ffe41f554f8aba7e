"""CSV as people save it, to the same table as a clean file gives."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import INSTANTS, NUMBERS, TEXTS, Field, Kind, Path, is_repeated, show_path
from gatekeeper.contract.values.time_formats import stated_format
from gatekeeper.engine.rules.columns import column
from gatekeeper.files.columns.conform import conform
from gatekeeper.files.columns.layout import is_opaque
from gatekeeper.files.readers.csv import cells, conventions
from gatekeeper.files.readers.csv.conventions import DAY_FIRST, DECIMAL_COMMA, TextOptions
from gatekeeper.files.readers.csv.rows import HEADER_LINES, Header, find_header, lines_of, read_cells
from gatekeeper.files.readers.decoding import without
from gatekeeper.files.readers.json_lines import read_fast, read_strictly
from gatekeeper.files.table import (
    ROW,
    WHOLE_FILE,
    Fault,
    Table,
    fault_frame,
    misfit,
    stacked,
    type_faults,
    unchecked_columns,
    unreadable,
)
from gatekeeper.formats.lenient import lenient
from gatekeeper.formats.protocol import UNKNOWN_FIELD

_NULLS = ("", "NULL", "null", "\\N")


def read_csv(text: str, topic: Topic, options: TextOptions) -> Table:
    if not text.strip():
        return unreadable(topic.record, "it is empty, without even a header")
    lines, names = lines_of(text), _Names(topic.record)
    if not (header := find_header(lines, lambda row: len(set(filter(None, map(names.field, row)))))):
        expected = ", ".join(list(topic.record.by_name)[:5])
        return unreadable(
            topic.record, f"there is no header in the first {HEADER_LINES} lines; add a row of names such as {expected}"
        )
    frame, ragged, row_notes = read_cells(lines, header)
    columns, misfits, notes = _columns(header, frame, names, topic)
    texts = {field: _texts(field, frame, index) for field, index in columns.items()}
    numbers = {
        field: conventions.number_evidence(field, each, header.delimiter)
        for field, each in texts.items()
        if field.type.kind in NUMBERS
    }
    dates = {
        field: conventions.date_evidence(each, stated_format(field.time_format, field.type.kind))
        for field, each in texts.items()
        if field.type.kind in INSTANTS
    }
    commas, number_notes = conventions.resolve(DECIMAL_COMMA, numbers, options.decimal_comma)
    days, date_notes = conventions.resolve(DAY_FIRST, dates, options.day_first)
    values, faults = {}, [fault_frame([*misfits, *ragged])]
    for field, each in texts.items():
        if _holds_json(field):
            values[field.path], found = _documents(field, each, topic)
        else:
            values[field.path], found = _values(field, each, commas.get(field, False), days.get(field, False))
        faults.append(found)
    filled = {field.path: each["text"].is_not_null() for field, each in texts.items()}
    typed = pl.DataFrame([*_nested(topic.record, values, filled), frame[ROW]])
    table = conform(typed, topic, placeholders=True).with_faults(*faults)
    return replace(table, rows=frame.height + len(ragged), notes=(*notes, *row_notes, *number_notes, *date_notes))


class _Names:
    """A header names a field by its name on the wire, its `name` or an alias, in any case and spacing."""

    def __init__(self, record: Field) -> None:
        spellings: dict[Path, set[str]] = {(): {""}}
        self._exact: dict[str, Field] = {}
        self._loose: dict[str, set[Field]] = defaultdict(set)
        for field in record.walk():
            if field.path and not is_repeated(field.path):
                outer = sorted(spellings[field.path[:-1]])[:8]
                own = (field.name, field.label or field.name, *field.aliases)
                spellings[field.path] = {_folded(before + name) for before in outer for name in own}
                self._exact[show_path(field.path)] = field
                for spelling in spellings[field.path]:
                    self._loose[spelling].add(field)

    def field(self, name: str) -> Field | None:
        fields = self._loose.get(_folded(name), set()) if _folded(name) else set()
        return self._exact.get(name.strip(' "')) or (next(iter(fields)) if len(fields) == 1 else None)

    def is_exact(self, name: str) -> bool:
        return name.strip(' "') in self._exact


def _folded(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _columns(
    header: Header, frame: pl.DataFrame, names: _Names, topic: Topic
) -> tuple[dict[Field, int], list[Fault], list[str]]:
    claims: dict[Field | None, list[int]] = defaultdict(list)
    for index, name in enumerate(header.names):
        if name.strip() or (index < frame.width - 1 and frame.to_series(index).count()):
            claims[names.field(name)].append(index)
    unknown, columns, misfits = claims.pop(None, []), {}, []
    for field, indexes in claims.items():
        assert field
        best = [index for index in indexes if names.is_exact(header.names[index])] or indexes
        unknown += [index for index in indexes if index not in best]
        inner = [i for other, each in claims.items() if other in list(field.walk())[1:] for i in each]
        if len(found := best + inner) > 1:
            misfits.append(misfit(field.path, f"columns {found[0] + 1} and {found[1] + 1} both hold this field"))
        if not inner:
            columns[field] = best[0]
    # What is taken for the header may be a row of data, so its cells may be classified.
    hides = any(field.hidden for field in topic.record.walk())
    ignored = [("" if hides else header.names[i].strip()[:100]) or f"column {i + 1}" for i in sorted(unknown)]
    notes = [f"the header is on line {header.line}, so the lines above it are skipped"] * (header.line > 1)
    if topic.rejects_unknown_fields:
        misfits += [Fault(WHOLE_FILE, "schema", name, UNKNOWN_FIELD) for name in ignored]
    else:
        notes += unchecked_columns(ignored)
    return columns, misfits, notes


def _holds_json(field: Field) -> bool:
    if field.type.kind is Kind.OPAQUE:
        return False
    return bool(field.children) or field.type.json or (is_opaque(field) and "string" not in field.type.symbols)


def _texts(field: Field, frame: pl.DataFrame, index: int) -> pl.DataFrame:
    text = pl.col(str(index))
    if field.type.kind not in TEXTS or field.type.json:
        text = pl.when(~text.str.strip_chars().is_in(_NULLS)).then(text.str.strip_chars())
    return frame.select(ROW, text=text)


def _values(field: Field, texts: pl.DataFrame, comma: bool, day_first: bool) -> tuple[pl.Series, pl.DataFrame]:
    values = cells.parsed(field, texts["text"], decimal_comma=comma, day_first=day_first)
    message = pl.lit(cells.wanted(field, decimal_comma=comma, day_first=day_first))
    if not field.hidden:
        message += ", found '" + pl.col("text").str.head(60) + "'"
    return values, type_faults(texts, field.path, pl.col("text").is_not_null() & pl.lit(values.is_null()), message)


def _documents(field: Field, texts: pl.DataFrame, topic: Topic) -> tuple[pl.Series, pl.DataFrame]:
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
    table = stacked([table, read_strictly(rest.filter("is_json"), own)])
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
