"""Where each value of a YAML text starts and ends, and in what style it is written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ruamel.yaml import YAML, events

from gatekeeper.contract.yaml.source import LINE_END

_COLON = re.compile(r"\s*:|")


@dataclass
class Span:
    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    """Just after its last character. Comments and blank lines that follow are not its own."""
    text: str = ""
    """A scalar's value, or the anchor that an alias names."""
    anchor: str = ""
    flow: bool = False
    opening: int = 0
    """A collection's bracket, first dash or first key."""
    keys: list["Span"] = field(default_factory=list)
    values: list["Span"] = field(default_factory=list)

    def child(self, step: str | int) -> "Span | None":
        if isinstance(step, int):
            return self.values[step] if self.kind == "list" else None
        return next((value for key, value in zip(self.keys, self.values, strict=False) if key.text == step), None)

    def walk(self) -> Iterator["Span"]:
        yield self
        for value in self.values:
            yield from value.walk()


class Layout:
    """Of a text that `tree.parse` has accepted, so its depth is bounded."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._events = YAML(typ="safe", pure=True).parse(text)
        documents = (self._span(event) for event in self._events if isinstance(event, events.NodeEvent))
        self.root = next(each for each in documents if each.kind == "mapping")
        self.is_json = self.root.flow and text[self.root.keys[0].start] == '"'

    def line_start(self, index: int) -> int:
        return max(self.text.rfind("\n", 0, index), self.text.rfind("\r", 0, index)) + 1

    def line_end(self, index: int) -> int:
        found = LINE_END.search(self.text, index)
        return found.start() if found else len(self.text)

    def before(self, index: int) -> str:
        """What precedes the index on its line."""
        return self.text[self.line_start(index) : index]

    def column(self, index: int) -> int:
        return len(self.before(index))

    def starts_line(self, index: int) -> bool:
        return not self.before(index).strip()

    def newline(self, index: int) -> str:
        """The line end in use here, as a file may mix them."""
        found = LINE_END.search(self.text, index) or LINE_END.search(self.text, max(self.line_start(index) - 2, 0))
        return found[0] if found else "\n"

    def _span(self, event: Any) -> Span:
        start, end = event.start_mark.index, event.end_mark.index
        if isinstance(event, events.AliasEvent):
            return Span("alias", start, end, event.anchor)
        if isinstance(event, events.ScalarEvent):
            if event.style in ("|", ">"):
                end = start + _block_length(self.text[start:end], event.value)
            return Span("scalar", start, end, event.value, event.anchor or "")
        is_list = isinstance(event, events.SequenceStartEvent)
        span = Span("list" if is_list else "mapping", start, end, anchor=event.anchor or "", flow=event.flow_style)
        while not isinstance(inner := next(self._events), events.CollectionEndEvent):
            if not is_list:
                span.keys.append(self._span(inner))
                inner = next(self._events)
            value = self._span(inner)
            if not is_list and value.start == value.end:  # The parser puts a missing value at whatever follows.
                colon = _COLON.match(self.text, span.keys[-1].end)
                assert colon
                value.start = value.end = colon.end()
            span.values.append(value)
        if span.flow:
            span.opening, span.end = end - 1, inner.end_mark.index
        else:
            span.end = span.values[-1].end
            # The event of a flush list ends after its first dash, and that of an indented one before it.
            span.opening = end - (self.text[end - 1] == "-") if is_list else span.keys[0].start
        return span


def _block_length(written: str, value: str) -> int:
    """Of a block scalar, up to the end of its last line. Blank lines after it are its own only under `|+`."""
    keeps_blank_lines = value.endswith("\n\n") or value == "\n"
    return len(re.sub(r"(\r\n?|\n)\Z", "", written) if keeps_blank_lines else written.rstrip("\r\n"))
