"""New values, written in the manner of the text around them."""

import json
import re
from collections import Counter
from dataclasses import dataclass

from gatekeeper.edit.layout import Layout, Span


class Bare(str):
    """Written as it is, with no quotes: a number so loses no digit."""


Data = str | None | list["Data"] | dict[str, "Data"]

# YAML 1.1 too, which other tools read contracts as.
_NOT_TEXT = frozenset("y n yes no on off true false null".split())
_NOT_PLAIN = re.compile(r": | #|[: ]$")
_NOT_PLAIN_IN_FLOW = re.compile(r"[,\[\]{}?:]")


@dataclass(frozen=True)
class Style:
    is_json: bool = False
    step: int = 2
    """How far a mapping stands in from its key."""
    dash_offset: int = 2
    """How far a list's dashes stand in from its key."""
    dash_width: int = 2
    """From a dash to its item."""

    def block(self, data: Data) -> list[str]:
        """A collection's lines, starting at column 0."""
        if isinstance(data, list):
            dash, under = "-".ljust(self.dash_width), " " * self.dash_width
            return [(under if index else dash) + line for item in data for index, line in enumerate(self.block(item))]
        if not isinstance(data, dict):
            return [self.scalar(data)]
        lines = []
        for key, value in data.items():
            if _is_nested(value):
                lines += [f"{key}:", *(" " * self.offset(value) + line for line in self.block(value))]
            else:
                lines.append(f"{key}: {self.flow(value) if isinstance(value, list | dict) else self.scalar(value)}")
        return lines

    def offset(self, data: Data) -> int:
        return self.dash_offset if isinstance(data, list) else self.step

    def flow(self, data: Data, unit: str = "") -> str:
        """On one line, or with a `unit` of indentation, an entry to a line."""
        if not isinstance(data, list | dict):
            return self.scalar(data, in_flow=True)
        opening, closing = "[]" if isinstance(data, list) else "{}"
        entries = self.flow_entries(data, unit)
        if not unit or not entries:
            return opening + ", ".join(entries) + closing
        return opening + ("\n" + ",\n".join(entries)).replace("\n", "\n" + unit) + "\n" + closing

    def flow_entries(self, data: list[Data] | dict[str, Data], unit: str) -> list[str]:
        if isinstance(data, list):
            return [self.flow(item, unit) for item in data]
        return [f"{self.flow(key)}: {self.flow(value, unit)}" for key, value in data.items()]

    def scalar(self, text: str | None, *, in_flow: bool = False) -> str:
        if text is None or isinstance(text, Bare):
            return text or "null"
        if not self.is_json and text.isprintable():
            is_word = (text[:1].isalpha() or text[:1] == "_") and text.lower() not in _NOT_TEXT
            if is_word and not _NOT_PLAIN.search(text) and not (in_flow and _NOT_PLAIN_IN_FLOW.search(text)):
                return text
            if "\\" in text or '"' in text:
                return "'" + text.replace("'", "''") + "'"
        return json.dumps(text, ensure_ascii=not text.isprintable())


def _is_nested(data: Data) -> bool:
    return isinstance(data, dict) or (isinstance(data, list) and any(isinstance(item, dict) for item in data))


def style_of(layout: Layout, ancestors: list[Span]) -> Style:
    """Lists follow the nearest list above, and mappings the file's habit."""
    steps: Counter[int] = Counter()
    lists = [(2, 2)]
    for parent in layout.root.walk():
        for value in parent.values if parent.keys and not parent.flow else ():
            if value.kind == "mapping" and not value.flow:
                steps[layout.column(value.opening) - layout.column(parent.opening)] += 1
            elif value.kind == "list" and not value.flow and (len(lists) == 1 or any(value is a for a in ancestors)):
                offset = layout.column(value.opening) - layout.column(parent.opening)
                lists.append((offset, dash_width(layout, value)))
    return Style(layout.is_json, steps.most_common(1)[0][0] if steps else max(lists[-1][0], 2), *lists[-1])


def dash_width(layout: Layout, block_list: Span) -> int:
    gap = layout.text[block_list.opening + 1 : block_list.values[0].start]
    return 1 + len(gap) if gap and not gap.strip(" ") else 2
