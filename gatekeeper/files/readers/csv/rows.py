"""CSV text to a header and columns of cells, each row with the line that it starts on."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from gatekeeper.files.table import ROW, Fault

HEADER_LINES = 50

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_CHUNK_LINES = 5_000
_MAX_REGULAR_WIDTH = 500


@dataclass(frozen=True)
class Header:
    line: int
    last_line: int
    names: list[str]
    delimiter: str

    @property
    def is_padded(self) -> bool:
        """Whether spaces set the cells apart, and so are no part of any."""
        return len(self.names) > 1 and all(name.startswith(" ") for name in self.names[1:])


def lines_of(text: str) -> list[str]:
    """As an editor counts them. Old Windows tools end a file with Ctrl-Z."""
    return [line.decode() for line in text.removesuffix("\x1a").encode(errors="replace").splitlines(keepends=True)]


def find_header(lines: list[str], count_known: Callable[[list[str]], int]) -> Header | None:
    """The line and the delimiter that name the most of the contract's fields."""
    csv.field_size_limit(2**31 - 1)
    hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
    candidates = []
    for start in range(min(len(lines), HEADER_LINES)):
        for delimiter in hint[1] if hint else _DELIMITERS:
            if delimiter in '"\r\n':
                continue
            found = _header_at(lines, start, delimiter)
            candidates.append((count_known(found.names), found))
    score, header = max(candidates, key=lambda each: each[0], default=(0, None))
    return header if score else None


def _header_at(lines: list[str], start: int, delimiter: str) -> Header:
    """A name that a spreadsheet wraps holds a line break."""
    reader = csv.reader(lines[start : start + HEADER_LINES], delimiter=delimiter, strict=True)
    try:
        names = next(reader)
    except csv.Error:
        return Header(start + 1, start + 1, next(csv.reader([lines[start]], delimiter=delimiter)), delimiter)
    return Header(start + 1, start + reader.line_num, names, delimiter)


def read_cells(lines: list[str], header: Header) -> tuple[pl.DataFrame, list[Fault], list[str]]:
    """The columns are named by their index, and an empty cell is null. With ragged rows' faults, and notes."""
    reader = _RowReader(lines, header)
    parts = [pl.DataFrame(schema=reader.schema | {ROW: pl.Int64}), *reader.chunks()]
    cells = pl.col(*reader.schema)
    cell = cells.str.strip_chars() if header.is_padded else cells
    frame = pl.concat(parts, rechunk=True).with_columns(pl.when(cell != "").then(cell).name.keep())
    empty = frame.filter(~pl.any_horizontal(cells.str.strip_chars().fill_null("") != ""))[ROW].to_list()
    blank = _not_rows(lines, empty, header.delimiter)
    kept = [number for number in empty if number not in blank]
    notes = _on_lines(sorted({*blank, *reader.blank_lines}), "skipped") + _on_lines(kept, "checked as data")
    return frame.filter(~pl.col(ROW).is_in(blank)), reader.faults, notes


def _not_rows(lines: list[str], empty: list[int], delimiter: str) -> set[int]:
    """Of the lines with only empty cells, those that are no row of nulls.

    Editors and spreadsheets leave such lines after the data, and never quote them. A database writes a row of nulls
    wherever it comes, and in one column that is a blank line.
    """
    end = len(lines)
    while empty and not lines[end - 1].replace(delimiter, "").strip():
        end -= 1
    # Some programs on Windows end each row with CR CR LF.
    return {at for at in empty if at > end or (lines[at - 1] == "\r\n" and lines[at - 2].endswith("\r"))}


def _on_lines(numbers: list[int], what: str) -> list[str]:
    if len(numbers) < 2:
        return [f"line {number} has no values, and is {what}" for number in numbers]
    return [f"{len(numbers)} lines have no values, and are {what}; the first is line {numbers[0]}"]


class _RowReader:
    def __init__(self, lines: list[str], header: Header) -> None:
        self._lines, self._header = lines, header
        self._width = max(index for index, name in enumerate(header.names, 1) if name.strip())
        self._dialect: dict[str, Any] = {"delimiter": header.delimiter, "skipinitialspace": header.is_padded}
        self._done = header.last_line
        self.schema = dict.fromkeys(map(str, range(self._width)), pl.String)
        self.faults: list[Fault] = []
        self.blank_lines: list[int] = []
        """Those with no value, and another number of cells than a row has."""

    def chunks(self) -> Iterator[pl.DataFrame]:
        while self._done < len(self._lines):
            end = min(self._done + _CHUNK_LINES, len(self._lines))
            if self._is_regular(lines := self._lines[self._done : end]):
                data = io.BytesIO("".join(lines).encode())
                cells = pl.read_csv(data, has_header=False, separator=self._header.delimiter, schema=self.schema)
                yield cells.with_columns(pl.int_range(self._done + 1, end + 1, dtype=pl.Int64).alias(ROW))
                self._done = end
            elif rows := list(self._rows(end)):
                numbers, texts = zip(*rows, strict=True)
                cells = pl.DataFrame(list(zip(*texts, strict=True)), self.schema, orient="col")
                yield cells.with_columns(pl.Series(ROW, numbers, pl.Int64))

    def _is_regular(self, lines: list[str]) -> bool:
        """Whether each line is one whole row. polars then reads them much faster, though it counts no lines."""
        delimiter = self._header.delimiter
        if self._header.is_padded or delimiter not in _DELIMITERS or not 1 < self._width <= _MAX_REGULAR_WIDTH:
            return False
        cell = rf'(?:[^"{delimiter}\r\n]*|"(?:[^"\r\n]|"")*")'
        return bool(pl.Series(lines).str.contains(rf"^(?:{cell}[{delimiter}]){{{self._width - 1}}}{cell}\r?\n$").all())

    def _rows(self, end: int) -> Iterator[tuple[int, list[str]]]:
        """Those that start before this line."""
        while (start := self._done) < end:
            rest = map(self._lines.__getitem__, range(start, len(self._lines)))
            reader = csv.reader(rest, strict=True, **self._dialect)
            try:
                for row in reader:
                    first, self._done = self._done + 1, start + reader.line_num
                    cells = row or [""]
                    if len(cells) == self._width or self._fits(cells, first):
                        yield first, cells[: self._width]
                    if self._done >= end:
                        break
            except csv.Error:
                # Reading starts again on the next line, so that a stray quote can't swallow the rows after it.
                line = self._lines[self._done]
                self._done += 1
                cells = next(csv.reader([line], **self._dialect))
                if self._header.is_padded and line.count('"') % 2 == 0 and len(cells) == self._width:
                    yield self._done, cells
                else:
                    why = "a quote is not closed, or more follows it in its cell"
                    self.faults.append(Fault(self._done, "malformed", "", why))

    def _fits(self, cells: list[str], first: int) -> bool:
        """Whether only a trailing delimiter makes the row too long. Notes the fault of any other that is not blank."""
        width = self._width
        if width < len(cells) <= len(self._header.names) + 1 and not "".join(cells[width:]).strip():
            return True
        if "".join(cells).strip():
            span = f", which runs to line {self._done}," if self._done > first else ""
            why = f"the row{span} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {width}"
            hint = f": a cell that holds {self._header.delimiter!r} needs quotes" * (len(cells) > width)
            self.faults.append(Fault(first, "malformed", "", why + hint))
        else:
            self.blank_lines.append(first)
        return False
