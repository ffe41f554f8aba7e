"""A form's inputs, and what is typed into each, to and from the value of a word of `add-rule`."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import NUMBERS, TEXTS, Field, Kind
from gatekeeper.contract.values.parse import read_value
from gatekeeper.edit.words import duration_word, number_word

Parser = Callable[[str, Field], str]
"""Raises ValueError with words for the person who typed it."""


def as_text(text: str, _: Field) -> str:
    return text.strip()


@dataclass(frozen=True)
class FormInput:
    name: str
    label: str
    control: Literal["text", "number", "code", "textarea", "lines", "select", "checkbox", "checkboxes", "target"] = (
        "text"
    )
    parse: Parser = as_text
    hint: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    """Each value with its label."""
    is_required: bool = False
    default: str = ""

    def read(self, text: str, about: Field) -> str:
        """Empty if it is left out. Raises ValueError."""
        if not text.strip():
            if self.is_required:
                raise ValueError("Choose one." if self.choices else "Fill this in.")
            return ""
        if self.choices and not set(text.split("\n")) <= self.choices.keys():
            raise ValueError("Choose one of those listed.")
        return self.parse(text, about)

    def shown(self, word: str) -> str:
        """As it would be typed. Raises ValueError if this input can't hold it."""
        if self.control in ("lines", "checkboxes") and word:
            values = json.loads(word)
            word = "\n".join(map(_line if self.control == "lines" else str, values))
        if word and self.choices and not set(word.split("\n")) <= self.choices.keys():
            raise ValueError(word)
        if self.control in ("text", "code") and not word.isprintable():
            raise ValueError(word)
        return word


def as_typed(text: str, _: Field) -> str:
    """A space in a pattern counts."""
    return text


def as_number(text: str, _: Field) -> str:
    try:
        return number_word(text := text.strip())
    except ValueError:
        raise ValueError(f"{text!r} is not a number such as 1200 or 0.5. Leave out units and separators.") from None


def as_count(text: str, about: Field) -> str:
    return str(literals.count(as_number(text, about)))


def as_duration(text: str, _: Field) -> str:
    if literals.duration_ms(text) < 1000:
        raise ValueError("It must be a second or more.")
    return duration_word(text.strip())


def as_name(text: str, _: Field) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", text.strip()):
        raise ValueError("Use only letters, digits, _ and -.")
    return text.strip()


def as_value(text: str, about: Field) -> str:
    """One of the field's own type."""
    if about.type.kind in NUMBERS:
        return as_number(text, about)
    if about.type.kind is Kind.BOOLEAN:
        return str(literals.flag(text)).lower()
    read_value(about, text)
    return text if about.type.kind in TEXTS else text.strip()


def as_values(text: str, about: Field) -> str:
    """One to a line. In double quotes, a value may be empty, or hold a comma or outer spaces."""
    lines = [each.strip() for each in text.split("\n") if each.strip()]
    if len(lines) == 1 and re.search(r"[,;\t]", lines[0]) and not re.fullmatch(r'"([^"\\]|\\.)*"', lines[0]):
        raise ValueError("Put each value on a line of its own. If this is one value, put it in double quotes.")
    if ending := next((each for each in lines if each.endswith((",", ";"))), None):
        raise ValueError(f"{ending!r} ends in a separator. Leave that out, or put the value in double quotes.")
    values = [None if each == "null" else as_value(_unquoted(each), about) for each in lines]
    return json.dumps([*dict.fromkeys(values)], ensure_ascii=False)


def as_choices(text: str, _: Field) -> str:
    return json.dumps(text.split("\n"), ensure_ascii=False)


def _unquoted(line: str) -> str:
    try:
        return str(json.loads(line)) if line.startswith('"') else line
    except ValueError:
        raise ValueError(f'{line} starts with a quote, so it must end with one. Write a quote inside as \\".') from None


def _line(value: str | None) -> str:
    if value is None:
        return "null"
    is_plain = (
        value == value.strip() and value.isprintable() and value != "null" and re.fullmatch(r'[^",;][^,;]*', value)
    )
    return value if is_plain else json.dumps(value, ensure_ascii=not value.isprintable())
