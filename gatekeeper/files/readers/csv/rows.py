"""A CSV file's lines to columns of cells, each row with the line that it starts on."""

import csv
from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import polars as pl

from gatekeeper.files.columns.conform import numbered
from gatekeeper.files.readers.csv.header import DELIMITERS, Header
from gatekeeper.files.readers.csv.lines import LineBuffer, lines_of
from gatekeeper.files.table import ROW, Fault

MAX_ROW_CHARACTERS = 2**24
"""How far an open quote is followed beyond its own line. A stray one would have the rest of the file in memory."""

_CHUNK_ROWS = 2_000


class _LineCount(NamedTuple):
    lines: int = 0
    first: int = 0

    def plus(self, numbers: Collection[int]) -> "_LineCount":
        return _LineCount(self.lines + len(numbers), self.first or min(numbers, default=0))

    def notes(self, what: str) -> list[str]:
        if self.lines < 2:
            return [f"line {self.first} has no values, and is {what}"] * self.lines
        return [f"{self.lines} lines have no values, and are {what}; the first is line {self.first}"]


class RowReader:
    def __init__(self, buffer: LineBuffer, header: Header) -> None:
        self._buffer, self._header = buffer, header
        self._width = max(index for index, name in enumerate(header.names, 1) if name.strip())
        self._skipped = self._kept = _LineCount()
        self._faults: list[Fault] = []
        self._blank_lines: list[int] = []
        """Those with no value, and another number of cells than a row has."""

    def parts(self) -> Iterator[tuple[pl.DataFrame, list[Fault]]]:
        """At least one, with ragged rows' faults. The columns are named by their index, and an empty cell is null."""
        self._buffer.consume(self._buffer.first(self._header.last_line))
        while True:
            self._faults, self._blank_lines = [], []
            frame = self._regular_rows(self._buffer.block)
            yield self._any_rows() if frame is None else frame, self._faults
            if not self._buffer.block:
                return

    def notes(self) -> list[str]:
        return self._skipped.notes("skipped") + self._kept.notes("checked as data")

    def _regular_rows(self, block: bytes) -> pl.DataFrame | None:
        """The fast path. polars lets faults pass, so it gets a block only if each line is a whole row with a value."""
        delimiter, names = self._header.delimiter, [str(index) for index in range(self._width)]
        if self._header.is_padded or delimiter not in DELIMITERS or not block:
            return None
        mark = f"\\x{ord(delimiter):02x}"
        cell = rf'(?:[^"{mark}\r\n]*|"(?:[^"\r\n]|"")*")'
        row = rf"{cell}(?:{mark}{cell}){{{self._width - 1}}}\r?\n"
        try:
            if not pl.Series([block]).cast(pl.String).str.contains(f"^(?:{row})*$").item():
                return None
            # After a row of names, no cell is taken for a byte order mark or for compressed data.
            data = f"{delimiter.join(names)}\n".encode() + block
            frame = pl.read_csv(data, separator=delimiter, schema=dict.fromkeys(names, pl.String))
        except pl.exceptions.PolarsError:  # There are too many columns for one pattern.
            return None
        frame = self._with_nulls(numbered(frame.rechunk(), self._buffer.line + 1))
        if frame.height != block.count(b"\n") or _empty_rows(frame):
            return None
        self._buffer.consume_block(frame.height)
        return frame

    def _any_rows(self) -> pl.DataFrame:
        lines, before, previous = lines_of(self._buffer.block), self._buffer.line, self._buffer.last_character
        frame = self._with_nulls(pl.concat(self._frames(self._rows(lines, before)), rechunk=True))
        self._buffer.consume(lines)
        empty = _empty_rows(frame)
        # Editors and spreadsheets leave lines of empty cells after the data, and never quote them. A database writes a
        # row of nulls wherever it comes, and in one column that is a blank line.
        end = len(lines)
        while empty and end and not lines[end - 1].replace(self._header.delimiter, "").strip():
            end -= 1
        if end < len(lines) and self._buffer.has_more_than(self._header.delimiter):
            end = len(lines)

        def is_no_row(at: int) -> bool:
            # Some programs on Windows end each row with CR CR LF.
            return at >= end or (lines[at] == "\r\n" and (lines[at - 1] if at else previous).endswith("\r"))

        blank = {number for number in empty if is_no_row(number - before - 1)}
        self._skipped = self._skipped.plus({*blank, *self._blank_lines})
        self._kept = self._kept.plus({*empty} - blank)
        return frame.filter(~pl.col(ROW).is_in(blank))

    def _with_nulls(self, frame: pl.DataFrame) -> pl.DataFrame:
        cells = pl.exclude(ROW)
        cell = cells.str.strip_chars() if self._header.is_padded else cells
        return frame.with_columns(pl.when(cell != "").then(cell).name.keep())

    def _frames(self, rows: Iterator[tuple[int, list[str]]]) -> Iterator[pl.DataFrame]:
        while True:
            numbers, cells = [], []
            for number, row in islice(rows, _CHUNK_ROWS):
                numbers.append(number)
                cells += row
            columns = [pl.Series(str(index), cells[index :: self._width], pl.String) for index in range(self._width)]
            yield pl.DataFrame([*columns, pl.Series(ROW, numbers, pl.Int64)])
            if not numbers:
                return

    def _rows(self, lines: list[str], before: int) -> Iterator[tuple[int, list[str]]]:
        """Each row that starts in these lines and is as wide as the header, with the line that it starts on.

        If the last runs on beyond them, its other lines are added to the list.
        """
        header, width, count, done = self._header, self._width, len(lines), 0
        parse = partial(csv.reader, delimiter=header.delimiter, skipinitialspace=header.is_padded)
        following = self._buffer.lines_after_block()

        def lines_from(at: int) -> Iterator[str]:
            beyond = 0
            while at < len(lines) or (line := next(following, "")):
                if at == len(lines):
                    lines.append(line)
                beyond = 0 if at == done else beyond + len(lines[at])
                if beyond > MAX_ROW_CHARACTERS:
                    return
                yield lines[at]
                at += 1

        while (start := done) < count:
            reader = parse(lines_from(start), strict=True)
            try:
                for cells in reader:
                    first, done = before + done + 1, start + reader.line_num
                    if len(cells) == width:
                        yield first, cells
                    elif self._fits(cells := cells or [""], first, before + done):
                        yield first, cells[:width]
                    if done >= count:
                        break
            except csv.Error:
                # Reading starts again on the next line, so that a stray quote can't swallow the rows after it.
                line, done = lines[done], done + 1
                cells = next(parse([line]))
                if header.is_padded and line.count('"') % 2 == 0 and len(cells) == width:
                    yield before + done, cells
                else:
                    why = "a quoted cell is not closed, or has text after its closing quote"
                    self._faults.append(Fault(before + done, "malformed", "", why))
        del lines[done:]

    def _fits(self, cells: list[str], first: int, last: int) -> bool:
        """Whether at most a trailing delimiter makes the row too long. Records any other as a fault, or as blank."""
        width = self._width
        if width <= len(cells) <= len(self._header.names) + 1 and not "".join(cells[width:]).strip():
            return True
        if "".join(cells).strip():
            span = f", which runs to line {last}," if last > first else ""
            why = f"the row{span} has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {width}"
            hint = f": a cell that holds {self._header.delimiter!r} needs quotes" * (len(cells) > width)
            self._faults.append(Fault(first, "malformed", "", why + hint))
        else:
            self._blank_lines.append(first)
        return False


def _empty_rows(frame: pl.DataFrame) -> list[int]:
    for name in frame.drop(ROW).columns:  # One at a time, as the first column usually rules out every row.
        if frame.is_empty():
            break
        frame = frame.filter(pl.col(name).str.strip_chars().fill_null("") == "")
    return frame[ROW].to_list()
