"""Finding a CSV file's header and delimiter."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass

HEADER_LINES = 50
DELIMITERS = ",;\t|"

_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)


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


def find_header(lines: list[str], count_known: Callable[[list[str]], int]) -> Header | None:
    """The line and the delimiter that name the most of the contract's fields."""
    csv.field_size_limit(2**31 - 1)
    hint = _EXCEL_HINT.fullmatch(lines[0]) if lines else None
    candidates = []
    for start in range(min(len(lines), HEADER_LINES)):
        for delimiter in hint[1] if hint else DELIMITERS:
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
