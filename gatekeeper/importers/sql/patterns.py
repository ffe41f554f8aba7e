"""Each dialect's regular expressions, LIKE, SIMILAR TO and GLOB, as ECMA-262. What that lacks is refused."""

import re
from dataclasses import dataclass

from gatekeeper.importers.sql.dialects import SPARKS, STANDARD

_ANY = r"[\s\S]"
_LETTER = r"\p{Alphabetic}"
# As the C library has it: without the spaces that don't break.
_LOCALE_SPACE = r"\t-\r \u1680\u2000-\u2006\u2008-\u200a\u2028\u2029\u205f\u3000"
_ASCII = {
    "alpha": "A-Za-z",
    "alnum": "0-9A-Za-z",
    "word": "0-9A-Za-z_",
    "upper": "A-Z",
    "lower": "a-z",
    "digit": "0-9",
    "xdigit": "0-9A-Fa-f",
    "space": r"\t-\r ",
    "blank": r"\t ",
    "punct": r"!-/:-@\[-`{-~",
    "graph": "!-~",
    "print": " -~",
    "cntrl": r"\x00-\x1f\x7f",
    "ascii": r"\x00-\x7f",
}
_LOCALE = {
    "alpha": _LETTER,
    "alnum": rf"{_LETTER}\p{{Nd}}",
    "word": rf"{_LETTER}\p{{Nd}}_",
    "upper": r"\p{Uppercase}",
    "lower": r"\p{Lowercase}",
    "space": _LOCALE_SPACE,
    **{name: _ASCII[name] for name in ("digit", "xdigit", "ascii")},
}
# MySQL and MariaDB differ about the rest, such as whether ² is a word.
_UNICODE = {name: _LOCALE[name] for name in ("alpha", "upper", "lower", "ascii")} | {
    "digit": r"\p{Nd}",
    "space": r"\p{White_Space}",
}
_SHORTHANDS = {"d": "digit", "w": "word", "s": "space"}
_TOKEN = re.compile(
    r"\\(?:x[0-9a-fA-F]{2}(?![0-9a-fA-F])|u[0-9a-fA-F]{4}|[pP]\{[A-Z][a-z]?\}|.)|\[:\w+:\]|.", re.DOTALL
)
_REPEAT = re.compile(r"\{\d+(,\d*)?\}")


class UntranslatableError(Exception):
    """Its text is the reason."""


@dataclass(frozen=True)
class _Flavour:
    classes: dict[str, str]
    """What the classes hold. Any other is only known within ASCII."""
    escapes: dict[str, str]
    """The letters after a backslash that are anchors."""
    dot: str = r"[^\n]"
    end: str = "$"
    sure_end: str = ""
    """Where the servers of one dialect differ about `$`, what it matches on all of them."""
    nests_sets: bool = False
    has_posix_classes: bool = True
    escapes_in_sets: bool = True


_BOUNDARIES = {"A": "^", "z": "$", "b": r"\b", "B": r"\B"}
_LINE_END = r"(?:\r\n|[\n\r\x85\u2028\u2029])?$"
_POSTGRES = _Flavour(_LOCALE, {"A": "^", "Z": "$", "y": r"\b", "Y": r"\B"}, dot=_ANY)
_RE2 = _Flavour(_ASCII, _BOUNDARIES)
_JAVA = _Flavour(_ASCII, _BOUNDARIES | {"Z": _LINE_END}, ".", _LINE_END, nests_sets=True, has_posix_classes=False)
_FLAVOURS = {
    **dict.fromkeys((STANDARD, "postgres", "redshift"), _POSTGRES),
    **dict.fromkeys(("bigquery", "snowflake", "duckdb", "tsql"), _RE2),
    **dict.fromkeys(SPARKS, _JAVA),
    "mysql": _Flavour(_UNICODE, _BOUNDARIES | {"Z": _LINE_END}, ".", _LINE_END, r"\n?$", nests_sets=True),
    "oracle": _Flavour(_UNICODE, {"A": "^", "z": "$", "Z": r"\n?$"}, end=r"\n?$", sure_end="$", escapes_in_sets=False),
}
_DOT_FLAGS = {"mysql": "n", "oracle": "n"}


@dataclass
class Pattern:
    text: str = ""
    ascii_only: bool = False
    """Whether it is only known to agree with the database on text that is printable ASCII."""


def escaped(text: str) -> str:
    return "".join(_character(each, "^$\\.*+?()[]{}|") for each in text)


def _character(character: str, special: str) -> str:
    if not character.isprintable() and ord(character) <= 0xFFFF:
        return f"\\u{ord(character):04x}"
    return "\\" * (character in special) + character


def in_any_case(pattern: str) -> str:
    return f"(?i:{pattern})"


def regex(
    source: str, dialect: str, flags: str = "", *, ignore_case: bool = False, whole: bool = False, forbids: bool = False
) -> Pattern:
    """`flags` are those of REGEXP_LIKE. `forbids` is for a pattern that a row must not match."""
    if not (flavour := _FLAVOURS.get(dialect)):
        raise UntranslatableError(f"the regular expressions of {dialect} can't be translated")
    if source.startswith("(?i)"):
        source, flags = source[4:], f"{flags}i"
    reader = _RegexReader(source, flavour, end=(forbids and flavour.sure_end) or flavour.end)
    for flag in flags:
        if flag in "ic":
            ignore_case = flag == "i"
        elif flag == _DOT_FLAGS.get(dialect, "s"):
            reader.dot = _ANY
        else:
            raise UntranslatableError(f"the flag {flag!r} is not supported in a contract")
    text = reader.regex()
    if ignore_case and forbids and dialect != "postgres" and ("[:upper:]" in source or "[:lower:]" in source):
        raise UntranslatableError("servers differ about [:upper:] and [:lower:] where letter case is ignored")
    text = f"^(?:{text})$" if whole else text
    return Pattern(in_any_case(text) if ignore_case else text, reader.ascii_only)


def similar(source: str, escape: str) -> Pattern:
    """SIMILAR TO is LIKE with some of the operators of a regular expression."""
    translated, characters, in_set = "", iter(source), False
    for each in characters:
        if each == escape:
            following = next(characters, "")
            translated += "" if following == '"' else f"\\{following}"
        elif in_set or each == "[":
            # Neither the first member of a set, nor the end of a class within it, closes it.
            in_set = not in_set or each != "]" or translated.endswith(("[", "[^", ":"))
            translated += "\\\\" if each == "\\" else each
        else:
            translated += {"%": ".*", "_": ".", "(": "(?:"}.get(each, "\\" * (each in ".^$\\") + each)
    return regex(translated, "postgres", whole=True)


def like(source: str, escape: str, *, sets: bool = False, wildcards: str = "%_", ascii_case: bool = False) -> Pattern:
    """With `sets`, as in T-SQL and GLOB, `[a-z]` is one of those characters."""
    text, rest = "", source
    while rest:
        each, rest = rest[0], rest[1:]
        if each == escape:
            if not rest:
                raise UntranslatableError("its pattern ends in the escape character")
            each, rest = rest[0], rest[1:]
        elif each in wildcards:
            text += _ANY + "*" * (each == wildcards[0])
            continue
        elif sets and each == "[":
            members, closed, rest = rest.partition("]")
            if not closed or members in ("", "^") or (escape and escape in members):
                raise UntranslatableError("a set in its pattern is empty, is not closed, or holds an escape")
            text += f"[{''.join(_character(member, '[' + chr(92)) for member in members)}]"
            continue
        text += f"[{each.lower()}{each.upper()}]" if ascii_case and each.isascii() and each.isalpha() else escaped(each)
    return Pattern(f"^{text}$")


def ranges(source: str) -> list[str]:
    """The two ends of each range in the sets of a T-SQL LIKE."""
    return [
        low + high for members in re.findall(r"\[\^?([^\]]*)", source) for low, high in re.findall("(.)-(.)", members)
    ]


@dataclass
class _RegexReader:
    source: str
    flavour: _Flavour
    end: str
    dot: str = ""
    ascii_only: bool = False
    place: int = 0

    def regex(self) -> str:
        if self.source.startswith("***"):
            raise UntranslatableError("*** in its pattern is not supported in a contract")
        parts: list[str] = []
        while self.place < len(self.source):
            part = self._part()
            if part == "+" and parts and (parts[-1] in ("*", "+", "?") or _REPEAT.fullmatch(parts[-1])):
                raise UntranslatableError("a possessive quantifier is not supported in a contract")
            parts.append(part)
        return "".join(parts)

    def _take(self, *texts: str) -> str:
        found = next((each for each in texts if self.source.startswith(each, self.place)), "")
        self.place += len(found)
        return found

    def _token(self) -> str:
        if not (found := _TOKEN.match(self.source, self.place)) or found[0] == "\\":
            raise UntranslatableError("its pattern ends in a backslash, or within a set")
        return self._take(found[0])

    def _part(self) -> str:
        if repeat := _REPEAT.match(self.source, self.place):
            return self._take(repeat[0])
        if group := self._take("(?:", "(?=", "(?!", "(?<=", "(?<!"):
            return group
        if other := self._take("(?", "{,"):
            raise UntranslatableError(f"{other} in its pattern is not supported in a contract")
        if self._take("["):
            return self._set()
        token = self._token()
        if token[0] != "\\":
            special = {".": self.dot or self.flavour.dot, "$": self.end}
            return special.get(token) or (token if token in "^*+?()|" else escaped(token))
        if anchor := self.flavour.escapes.get(token[1:]):
            self.ascii_only |= anchor in (r"\b", r"\B") and self.flavour is not _RE2
            return self.end if anchor == self.flavour.end else anchor
        if name := _SHORTHANDS.get(token[1:].lower()):
            return f"[{'^' * token.isupper()}{self._class(name)}]"
        return self._escape(token) or escaped(token[1])

    def _escape(self, token: str) -> str:
        """Empty for one that stands for the character after its backslash."""
        is_known = len(token) > 2 or token[1] in "tnrf"
        if token[1].isalnum() and not (is_known and self.flavour.escapes_in_sets):
            raise UntranslatableError(f"{token} in its pattern is not supported in a contract")
        return token if is_known else ""

    def _class(self, name: str) -> str:
        if name not in _ASCII or (name == "punct" and self.flavour.nests_sets):  # MySQL's lacks $ and +, MariaDB's not.
            raise UntranslatableError(f"[:{name}:] in its pattern is not supported in a contract")
        self.ascii_only |= name not in self.flavour.classes
        return self.flavour.classes.get(name, _ASCII[name])

    def _set(self) -> str:
        negation, members = self._take("^"), ""
        while not (members and self._take("]")):
            if other := self._take("[.", "[=", "[:<:]", "[:>:]", *("&&", "--") * self.flavour.nests_sets):
                raise UntranslatableError(f"{other} in a set of its pattern is not supported in a contract")
            token = (not self.flavour.escapes_in_sets and self._take("\\")) or self._token()
            if token.startswith("[:") and self.flavour.has_posix_classes:
                members += self._whole_class(token[2:-2])
            elif token[0] == "[" and (self.flavour.nests_sets or len(token) > 1):
                raise UntranslatableError("a set within a set is not supported in a contract")
            elif len(token) == 1:
                members += _character(token, "[]\\^")
            elif name := _SHORTHANDS.get(token[1:]):
                members += self._whole_class(name)
            else:
                members += self._escape(token) or _character(token[1], "[]\\^-")
        if self.flavour.nests_sets and members.startswith(":") and members.endswith(":"):
            raise UntranslatableError("a class outside a set means different things in different versions")
        return f"[{negation}{members}]"

    def _whole_class(self, name: str) -> str:
        """A dash after a class starts no range."""
        return self._class(name) + (self._take("-") and r"\-")
