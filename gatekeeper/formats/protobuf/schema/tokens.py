"""A `.proto` file's text as tokens, with the comments that describe each."""

import re
from dataclasses import dataclass
from textwrap import dedent

_TOKEN = re.compile(
    r"""(?P<space>[\s\ufeff]+)
    |(?P<comment>//[^\n]*|/\*.*?\*/)
    |(?P<number>\.?[0-9](?:[eE][-+]|[0-9A-Za-z_.])*+)
    |(?P<word>[A-Za-z_][A-Za-z0-9_]*+)
    |(?P<text>"(?:[^"\\\n]|\\[^\n])*+"|'(?:[^'\\\n]|\\[^\n])*+')
    |(?P<mark>[-+=;,.:(){}\[\]<>]|/(?!\*))""",
    re.VERBOSE | re.DOTALL,
)
_MAX_TOKENS = 500_000
_UNCLOSED = {"/": "this comment is never closed", **dict.fromkeys("\"'", "this string is never closed")}


class ProtoSyntaxError(ValueError):
    def __init__(self, line: int, column: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line, self.column, self.cause = line, column, cause


@dataclass(slots=True)
class Token:
    kind: str
    text: str
    line: int
    column: int
    above: str = ""
    """The comment just before it."""
    beside: str = ""
    """The comment that follows it on its line."""

    def fault(self, cause: str) -> ProtoSyntaxError:
        return ProtoSyntaxError(self.line, self.column, cause)

    def __str__(self) -> str:
        return repr(self.text[:40]) if self.text else "the end of the file"


def tokens(text: str) -> list[Token]:
    """The last one is empty. Raises ProtoSyntaxError."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    found: list[Token] = []
    comments: list[str] = []
    at, line, line_start = 0, 1, 0
    while at < len(text):
        if not (match := _TOKEN.match(text, at)):
            cause = _UNCLOSED.get(text[at], f"the character {text[at]!r} can't stand here")
            raise ProtoSyntaxError(line, at - line_start + 1, cause)
        if len(found) >= _MAX_TOKENS:
            raise found[-1].fault(f"the file has more than {_MAX_TOKENS:,} words and signs")
        kind, piece = match.lastgroup or "", match[0]
        breaks = piece.count("\n")
        if kind == "comment" and found and found[-1].line == line:
            found[-1].beside = _prose([piece])
        elif kind == "comment":
            comments.append(piece)
        elif kind != "space":
            found.append(Token(kind, piece, line, at - line_start + 1, _prose(comments) if comments else ""))
            comments = []
        elif breaks > 1:
            comments = []
        if breaks:
            line, line_start = line + breaks, at + piece.rindex("\n") + 1
        at = match.end()
    return [*found, Token("end", "", line, at - line_start + 1)]


def _prose(comments: list[str]) -> str:
    lines = []
    for comment in comments:
        if comment.startswith("//"):
            lines.append(comment.lstrip("/"))
        else:
            lines += [line.strip().lstrip("*") for line in comment[2:-2].split("\n")]
    return dedent("\n".join(line.rstrip() for line in lines)).strip()
