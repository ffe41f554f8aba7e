"""CSV text to a header and columns of cells, each row with the line that it starts on."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import polars as pl

from gatekeeper.files.table import ROW, Fault

HEADER_LINES = 50

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_CHUNK_ROWS = 2_000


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
    data = io.BytesIO(text.removesuffix("\x1a").encode(errors="replace"))
    return io.TextIOWrapper(data, "utf-8", newline="").readlines()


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
    cells = pl.exclude(ROW)
    cell = cells.str.strip_chars() if header.is_padded else cells
    frame = pl.concat(reader.frames(), rechunk=True).with_columns(pl.when(cell != "").then(cell).name.keep())
    empty = _empty_rows(frame)
    blank = _not_rows(lines, empty, header.delimiter)
    kept = [number for number in empty if number not in blank]
    notes = _on_lines(sorted({*blank, *reader.blank_lines}), "skipped") + _on_lines(kept, "checked as data")
    return frame.filter(~pl.col(ROW).is_in(blank)), reader.faults, notes


def _empty_rows(frame: pl.DataFrame) -> list[int]:
    for name in frame.drop(ROW).columns:  # One at a time, as the first column usually rules out every row.
        frame = frame.filter(pl.col(name).str.strip_chars().fill_null("") == "")
    return frame[ROW].to_list()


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
        self.faults: list[Fault] = []
        self.blank_lines: list[int] = []
        """Those with no value, and another number of cells than a row has."""

    def frames(self) -> Iterator[pl.DataFrame]:
        rows, width = self._rows(), self._width
        while True:
            numbers, cells = [], []
            for number, row in islice(rows, _CHUNK_ROWS):
                numbers.append(number)
                cells += row
            columns = [pl.Series(str(index), cells[index::width], pl.String) for index in range(width)]
            yield pl.DataFrame([*columns, pl.Series(ROW, numbers, pl.Int64)])
            if not numbers:
                return

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is as wide as the header, with the line that it starts on."""
        header, lines, width = self._header, self._lines, self._width
        parse = partial(csv.reader, delimiter=header.delimiter, skipinitialspace=header.is_padded)
        done = header.last_line
        while (start := done) < len(lines):
            reader = parse(map(lines.__getitem__, range(start, len(lines))), strict=True)
            try:
                for cells in reader:
                    first, done = done + 1, start + reader.line_num
                    if len(cells) == width:
                        yield first, cells
                    elif self._fits(cells := cells or [""], first, done):
                        yield first, cells[:width]
            except csv.Error:
                # Reading starts again on the next line, so that a stray quote can't swallow the rows after it.
                line, done = lines[done], done + 1
                cells = next(parse([line]))
                if header.is_padded and line.count('"') % 2 == 0 and len(cells) == width:
                    yield done, cells
                else:
                    why = "a quoted cell is not closed, or has text after its closing quote"
                    self.faults.append(Fault(done, "malformed", "", why))

    def _fits(self, cells: list[str], first: int, last: int) -> bool:
        """Whether at most a trailing delimiter makes the row too long. Records any other as a fault, or as blank."""
        width = self._width
        if width <= len(cells) <= len(self._header.names) + 1 and not "".join(cells[width:]).strip():
            return True
        if "".join(cells).strip():
            span = f", which runs to line {last}," if last > first else ""
            why = f"the row{span} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {width}"
            hint = f": a cell that holds {self._header.delimiter!r} needs quotes" * (len(cells) > width)
            self.faults.append(Fault(first, "malformed", "", why + hint))
        else:
            self.blank_lines.append(first)
        return False
