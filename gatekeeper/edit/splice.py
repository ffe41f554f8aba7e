"""Adding, changing and removing entries of a YAML or JSON text, without rewriting the rest."""

import re
from dataclasses import replace
from typing import NamedTuple

from gatekeeper.contract.yaml.source import LINE_END
from gatekeeper.edit.layout import Layout, Span
from gatekeeper.edit.style import Bare, Data, Style, dash_width, style_of

Entries = list[Data] | dict[str, Data]

# A new key goes above these, so that it stays beside the name of its element.
_CONTENTS = ("properties", "items", "map")
_COMMENT_LINE = re.compile(r"(?:(?:\r\n|\r(?!\n)|\n)[ \t]*)+#[^\r\n]*")
_COMMA = re.compile(r"(?:\s|#[^\r\n]*[\r\n])*,")
_COMMENT = re.compile(r"#[^\r\n]*")
_GAP = re.compile(r"(?:\s|#[^\r\n]*)*")
_REST_OF_LINE = re.compile(r"[ \t]*(#[^\r\n]*)?(?=[\r\n]|\Z)")
_BLOCK_SCALAR = re.compile(r"([&!]\S*\s+)*[|>](?![0-9]?-)")


class Spliced(NamedTuple):
    text: str
    place: int = 0
    """Of the first new item, when it joins a list."""


def extend(layout: Layout, ancestors: list[Span], key: str, entries: Entries) -> Spliced:
    """Adds to the collection under `key` in the last of `ancestors`. It may be absent, null or empty."""
    owner, style = ancestors[-1], style_of(layout, ancestors)
    collection = owner.child(key)
    unit = _flow_unit(layout, ancestors)
    if collection is None:
        collection, entries = owner, {key: entries}
    elif not collection.values:
        return Spliced(_fill(layout, style, owner, collection, entries, unit))
    if collection.flow:
        return Spliced(_add_to_flow(layout, style, collection, entries, unit), len(collection.values))
    return _add_to_block(layout, style, collection, entries)


def put(layout: Layout, ancestors: list[Span], key: str, value: Data) -> str:
    """Sets `key` in the last of `ancestors`. A value that is there is replaced by one on a single line."""
    owner, style, text = ancestors[-1], style_of(layout, ancestors), layout.text
    if (old := owner.child(key)) is not None:
        written = style.flow(value) if owner.flow or isinstance(value, list | dict) else style.scalar(value)
        kept = "".join(f"  {each}" for each in _comments(layout, old, old.start, old.end)[:1])
        return text[: old.start] + " " * (old.start == old.end) + written + kept + text[old.end :]
    if owner.flow:
        return _add_to_flow(layout, style, owner, {key: value}, _flow_unit(layout, ancestors))
    return _add_to_block(layout, style, owner, {key: value}).text


def remove(layout: Layout, collection: Span, index: int, *, keeps_comments: bool) -> str:
    """Takes out one entry of several. The comments within it or at its end go too, or stay as lines of their own."""
    text, start, end = layout.text, (collection.keys or collection.values)[index].start, collection.values[index].end
    is_last, kept = index == len(collection.values) - 1, ""
    if collection.flow and (comma := _COMMA.match(text, end)):
        text = text[: comma.end() - 1] + text[comma.end() :]
    elif collection.kind == "list" and not collection.flow:
        start = _past_gap(text, collection.values[index - 1].end) if index else collection.opening
    if layout.starts_line(start) and (rest := _REST_OF_LINE.match(text, end)):
        comments = _comments(layout, collection, start, layout.line_end(end)) if keeps_comments else []
        kept = _lines(layout, start, layout.column(start), comments)
        start, end = _previous_line_end(layout, start), rest.end()
    elif collection.flow and is_last:
        start = len(text[:start].rstrip(" \t"))
    elif "#" not in text[end : _past_gap(text, end)]:
        end = _past_gap(text, end)
    text = text[:start] + kept + text[end:]
    if collection.flow and is_last and index and not _COMMA.match(layout.text, collection.values[index].end):
        comma = _COMMA.match(text, collection.values[index - 1].end)
        assert comma
        return text[: comma.end() - 1] + text[comma.end() :]
    return text


def _comments(layout: Layout, within: Span, start: int, end: int) -> list[str]:
    """A `#` in a scalar starts none, except on the first line of a block scalar."""
    text, found = layout.text, []
    scalars = (it for each in within.walk() for it in (each, *each.keys) if it.kind == "scalar")
    for scalar in sorted((each for each in scalars if start <= each.start < end), key=lambda each: each.start):
        opening = layout.line_end(scalar.start) if text[scalar.start] in "|>" else scalar.start
        found += _COMMENT.findall(text, start, opening)
        start = scalar.end
    return found + _COMMENT.findall(text, start, end)


def _past_gap(text: str, index: int) -> int:
    gap = _GAP.match(text, index)
    assert gap
    return gap.end()


def _previous_line_end(layout: Layout, index: int) -> int:
    start = layout.line_start(index)
    return max(0, start - (2 if layout.text.endswith("\r\n", 0, start) else 1))


def _add_to_block(layout: Layout, style: Style, collection: Span, entries: Entries) -> Spliced:
    place, column = len(collection.values), layout.column(collection.opening)
    if isinstance(entries, dict):
        lines = style.block(entries)
        place = next((index for index, key in enumerate(collection.keys) if index and key.text in _CONTENTS), place)
    else:
        items: Data = [Bare(style.flow(item)) for item in entries] if collection.values[-1].flow else entries
        lines = replace(style, dash_width=dash_width(layout, collection)).block(items)
    if _would_gain_a_line_end(layout, collection.values[place - 1]):
        place -= 1
    if place:
        end = _past_comments(layout, collection.values[place - 1].end, column)
    else:
        end = _previous_line_end(layout, collection.opening)
    return Spliced(layout.text[:end] + _lines(layout, end, column, lines) + layout.text[end:], place)


def _would_gain_a_line_end(layout: Layout, value: Span) -> bool:
    """A block scalar that ends the file with no line end gets another value if any line follows it."""
    *_, last = value.walk()
    return last.end == len(layout.text) and bool(_BLOCK_SCALAR.match(layout.text, last.start))


def _past_comments(layout: Layout, index: int, column: int) -> int:
    """The end of this line, or of the comments that are indented under it."""
    end = layout.line_end(index)
    while (comment := _COMMENT_LINE.match(layout.text, end)) and layout.column(layout.text.index("#", end)) > column:
        end = comment.end()
    return end


def _lines(layout: Layout, index: int, column: int, lines: list[str]) -> str:
    """To be put at the end of a line, which works for a last line that has no line end too."""
    return "".join(layout.newline(index) + " " * column + line for line in lines)


def _add_to_flow(layout: Layout, style: Style, collection: Span, entries: Entries, unit: str) -> str:
    if not collection.values:
        return _fill_brackets(layout, style, collection, entries)
    text, start, end = layout.text, (collection.keys or collection.values)[-1].start, collection.values[-1].end
    if not layout.starts_line(start):
        return text[:end] + "".join(f", {each}" for each in style.flow_entries(entries, "")) + text[end:]
    if collection.kind == "list" and not LINE_END.search(text, start, end):
        unit = ""
    added = ("\n" + ",\n".join(style.flow_entries(entries, unit))).replace(
        "\n", layout.newline(end) + layout.before(start)
    )
    comma = _COMMA.match(text, end)
    line_end = layout.line_end(comma.end() if comma else end)
    if line_end >= collection.end:
        return f"{text[:end]},{added}{text[end:]}"
    if comma:
        return f"{text[:line_end]}{added},{text[line_end:]}"
    return f"{text[:end]},{text[end:line_end]}{added}{text[line_end:]}"


def _flow_unit(layout: Layout, ancestors: list[Span]) -> str:
    """One level of indentation, if the nearest is in brackets and has an entry to a line."""
    owner = ancestors[-1]
    if not owner.flow or not owner.keys or not layout.starts_line(owner.keys[-1].start):
        return ""
    inner, outer = layout.before(owner.keys[-1].start), layout.before(owner.opening)
    return inner[len(outer) - len(outer.lstrip()) :]


def _fill(layout: Layout, style: Style, owner: Span, empty: Span, entries: Entries, unit: str) -> str:
    """Takes the place of nothing, a null, `[]` or `{}`."""
    text = layout.text
    if empty.flow and "#" in text[empty.opening : empty.end]:
        return _fill_brackets(layout, style, empty, entries)
    if owner.flow:
        written = style.flow(entries, unit)
        written = written.replace("\n", layout.newline(empty.end) + layout.before(owner.keys[-1].start))
        lead = "" if empty.start < empty.end else " " if text[empty.start - 1] == ":" else ": "
        return text[: empty.start] + lead + written + text[empty.end :]
    end = layout.line_end(empty.end)
    lines = _lines(layout, end, layout.column(owner.opening) + style.offset(entries), style.block(entries))
    return text[: empty.start].rstrip(" \t") + text[empty.end : end] + lines + text[end:]


def _fill_brackets(layout: Layout, style: Style, empty: Span, entries: Entries) -> str:
    inside = empty.opening + 1
    return layout.text[:inside] + ", ".join(style.flow_entries(entries, "")) + layout.text[inside:]
