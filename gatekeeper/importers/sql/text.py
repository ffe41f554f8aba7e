"""A SQL script cut into statements and clauses, so that one that sqlglot can't parse doesn't cost the others."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from sqlglot import Dialect, Tokenizer, TokenType
from sqlglot.errors import TokenError

from gatekeeper.errors import UsageError

NAME = r'(?:"+|[\w$#@{}-]+)'
DOTTED_NAME = rf"{NAME}(?:\s*\.+\s*{NAME})*"
GROUP = r"\(~*\)"
"""Brackets and what they hold."""

_FLAGS = re.IGNORECASE | re.DOTALL
_MIGRATION = r"^-- ?(?:\+goose |\+migrate |migrate:)"
# What database clients and migration tools take out before a server sees the script. The first line names it.
_FOR_CLIENTS = re.compile(
    r"^COPY\b[^\n]*\bFROM stdin;(?P<rows>.*?^\\\.$)|^(?P<command>\\[a-z][^\n]*)"
    r"|^DELIMITER +(?!;\s)\S+\s+[^\n]*(?P<routines>.*?^DELIMITER +(?=;\s))"
    rf"|{_MIGRATION}down\b(?P<undoing>.*?(?={_MIGRATION}up\b|\Z))",
    _FLAGS | re.MULTILINE,
)
# mysqldump writes it as a comment that the server runs.
_RUN_BY_MYSQL = re.compile(r"/\*!\d*( NOT ENFORCED )\*/", _FLAGS)
# T-SQL needs nothing between two statements.
_STATEMENT_END = re.compile(
    r";|^[ \t]*(?:GO|/|DELIMITER +\S+)[ \t]*$|^(?=[ \t]*(?:CREATE|ALTER\s+TABLE|INSERT\s+INTO|EXEC)\s)",
    re.IGNORECASE | re.MULTILINE,
)
_BRACKET = re.compile(r"[()\[\]>]|\b(?:ARRAY|MAP|STRUCT|ROW|MULTISET|RANGE)\s*<(?![>=])", re.IGNORECASE)


@dataclass(frozen=True)
class Clause:
    """Patterns are matched against an outline, in which quotes and brackets hide what they hold."""

    text: str
    """With spaces for comments."""
    masked: str
    """As long as the text. A string is all `'`, and a quoted name all `"`."""
    line: int

    def __bool__(self) -> bool:
        return bool(self.text)

    def __str__(self) -> str:
        """Short, and without the values of options, which may be passwords."""
        text = self.text
        for secret in reversed(list(re.finditer(r"""(?<![<>!])=\s*('+|"+)""", self.masked))):
            text = f"{text[: secret.start(1)]}...{text[secret.end(1) :]}"
        text = " ".join(text.split())
        return text if len(text) <= 160 else f"{text[:160]}..."

    def match(self, pattern: str) -> list["Clause"] | None:
        """If the clause starts with it: its groups, or else the whole match. A space stands for any white space."""
        found = re.match(pattern.replace(" ", r"\s+"), self._outline(), _FLAGS)
        return [self._part(*span) for span in found.regs[1:] or found.regs] if found else None

    def without(self, pattern: str) -> "Clause":
        text, masked = self.text, self.masked
        for found in re.finditer(pattern.replace(" ", r"\s+"), self._outline(), _FLAGS):
            text, masked = (
                each[: found.start()] + " " * len(found[0]) + each[found.end() :] for each in (text, masked)
            )
        return Clause(text, masked, self.line)._part(0, len(text))

    def inside(self) -> "Clause":
        return self._part(1, len(self.text) - 1)

    def entries(self) -> list["Clause"]:
        return list(self._between(re.finditer(",", self._outline())))

    def _between(self, separators: Iterator[re.Match[str]]) -> Iterator["Clause"]:
        start, line = 0, self.line
        for end, following in (*(each.span() for each in separators), (len(self.text), 0)):
            if part := Clause(self.text[start:end], self.masked[start:end], line)._part(0, end - start):
                yield part
            start, line = following, line + self.text.count("\n", start, following)

    def _part(self, start: int, end: int) -> "Clause":
        masked = self.masked[start:end]
        start += len(masked) - len(masked.lstrip())
        end = start + len(masked.strip())
        return Clause(self.text[start:end], self.masked[start:end], self.line + self.text.count("\n", 0, start))

    def _outline(self) -> str:
        outline = list(self.masked)
        opened: list[re.Match[str]] = []
        for found in _BRACKET.finditer(self.masked):
            if found[0] not in ")]>":
                # Within round brackets, < is more likely a comparison.
                if found[0] in "([" or not opened or opened[-1][0] not in "([":
                    opened.append(found)
            elif opened and (found[0] == ">") != (opened[-1][0] in "(["):
                start = opened.pop().end()
                if not opened:
                    outline[start : found.start()] = "~" * (found.start() - start)
        return "".join(outline)


def statements(script: str, dialect: str) -> list[Clause]:
    script = _FOR_CLIENTS.sub(_blanked, re.sub(r"\r\n?", "\n", script) + "\n")
    whole = clause(_RUN_BY_MYSQL.sub(r"\1", script), dialect)
    return list(whole._between(_STATEMENT_END.finditer(whole.masked)))


def clause(source: str, dialect: str) -> Clause:
    tokenizer = _tokenizer_class(dialect)(dialect=dialect)
    try:
        tokens = tokenizer.tokenize(source)
    except TokenError:
        line = 1 + source.count("\n", 0, tokenizer.tokens[-1].end if tokenizer.tokens else 0)
        raise UsageError(f"line {line}: a quote or a comment that starts here, or soon after, is not closed") from None
    text = list(re.sub(r"[^\n]", " ", source))
    masked = list(text)
    for token in tokens:
        span = slice(token.start, token.end + 1)
        mask = '"' if token.token_type is TokenType.IDENTIFIER else "'" * token.token_type.name.endswith("STRING")
        text[span] = source[span]
        masked[span] = mask * len(source[span]) or source[span]
    return Clause("".join(text), "".join(masked), 1)


@cache
def _tokenizer_class(dialect: str) -> type[Tokenizer]:
    """Without COMMANDS, which turn all that follows a word such as EXEC or END into one string."""
    return type("Plain", (Dialect.get_or_raise(dialect).tokenizer_class,), {"COMMANDS": set()})


def _blanked(found: re.Match[str]) -> str:
    assert found.lastgroup
    return found.string[found.start() : found.start(found.lastgroup)] + "\n" * found[found.lastgroup].count("\n")
