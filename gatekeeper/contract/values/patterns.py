"""ECMA-262 patterns, rewritten for the linear-time engine that runs them.

That engine can't be stalled, but it has no back-references and no look-around, and its
`\\d`, `\\w` and `\\b` take in all of Unicode.
"""

import re
from typing import NamedTuple

from gatekeeper.contract.model.findings import NotEnforceableError

_SPACE = r"\t\n\v\f\r \xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF"
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": _SPACE}
_CONTROLS = {"t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "b": "\b"}
# As PostgreSQL, MySQL and Oracle read them in a Unicode database.
_POSIX = {
    "alpha": r"\p{Alphabetic}",
    "alnum": r"\p{Alphabetic}\p{Nd}",
    "word": r"\p{Alphabetic}\p{Nd}_",
    "upper": r"\p{Uppercase}",
    "lower": r"\p{Lowercase}",
    "digit": "0-9",
    "xdigit": "0-9A-Fa-f",
    "space": r"\p{White_Space}",
    "blank": r"\t\p{Zs}",
    "punct": r"\p{P}\p{S}",
    "cntrl": r"\p{Cc}",
    "graph": r"[^\p{Cc}\p{White_Space}]",
    "print": r"\P{Cc}",
    "ascii": r"\x00-\x7F",
}
_POSIX_CLASS = rf"\[:\^?(?:{'|'.join(_POSIX)}):\]"
_SLASHED = re.compile(r"/(\^.*[^\\]|[^*+?{].*[^\\]\$)/([dgimsuv]*)", re.DOTALL)
_FLAGS = re.compile(r"\(\?([ims]*)-?([ims]*)[:)]")
_ESCAPE = (
    r"\\(?:u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|u\{[0-9a-fA-F]{1,6}\}"
    r"|x[0-9a-fA-F]{2}|x\{[0-9a-fA-F]{1,5}\}|0[0-7]{0,2}|c[A-Za-z]|[pP](?:\{[\w=]+\}|[CLMNPSZ])|k<\w+>|.)"
)
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[(?:{_POSIX_CLASS}|\\.|[^\]\\])*+\]|\(\?(?:<?[=!]|P?<\w+>|[ims-]*[:)])|\{{\d+(?:,\d*)?\}}|.",
    re.DOTALL,
)
_CLASS_TOKEN = re.compile(rf"\\[1-3][0-7]{{2}}|{_ESCAPE}|{_POSIX_CLASS}|.", re.DOTALL)


class Requirement(NamedTuple):
    parts: tuple[str, ...]
    """A regex, cut into characters or sets of them, brackets, anchors and quantifiers."""
    must_match: bool


def translate(pattern: str) -> list[Requirement]:
    """Look-aheads right after a leading ^ become requirements of their own.

    Raises ValueError if it is malformed, and NotEnforceableError if it needs backtracking or is in another dialect.
    """
    if slashed := _SLASHED.fullmatch(pattern):  # As JavaScript's source writes it. With its slashes it can't match.
        flags = "".join(each for each in "ims" if each in slashed[2])
        pattern = f"(?{flags})" * bool(flags) + slashed[1]
    tokens = _TOKEN.findall(pattern)
    if "[" in tokens and re.search(_POSIX_CLASS, pattern):
        raise NotEnforceableError("a [ around a POSIX class is never closed")
    start = [tokens.pop(0)] if re.match(r"\(\?[is]+\)", pattern) else []
    requirements = []
    while tokens[:1] == ["^"] and tokens[1:2] in (["(?="], ["(?!"]) and "|" not in _outermost(tokens).values():
        end = min(index for index in _outermost(tokens) if index > 1)
        requirements.append(Requirement(_rewrite([*start, "^", "(?:", *tokens[2:end], ")"]), tokens[1] == "(?="))
        tokens = ["^", *tokens[end + 1 :]]
    _outermost(tokens)
    return [*requirements, Requirement(_rewrite([*start, *tokens]), must_match=True)]


def _outermost(tokens: list[str]) -> dict[int, str]:
    """The tokens outside every group, with the brackets of the outermost groups."""
    found, depth = {}, 0
    for index, token in enumerate(tokens):
        depth -= token == ")"
        if depth == 0:
            found[index] = token
        elif depth < 0:
            break
        depth += token.startswith("(") and not token.endswith(")")
    if depth:
        raise ValueError("its parentheses don't match")
    return found


def _rewrite(tokens: list[str]) -> tuple[str, ...]:
    parts: list[str] = []
    dot_takes_all = [False]  # For each open group.
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token == "?" and before == "(":
            raise NotEnforceableError("it has a kind of (? group that ECMA-262 lacks")
        if token.startswith("(") and not token.endswith(")"):
            dot_takes_all.append(dot_takes_all[-1])
        elif token == ")":
            dot_takes_all.pop()
        if (flags := _FLAGS.fullmatch(token)) and "s" in token:
            dot_takes_all[-1] = "s" in flags[1]
        # Java's possessive mark only saves backtracking, but the engine would take it for one more repeat.
        if not (token == "+" and re.fullmatch(r"[*+?]|\{.+", before)):
            parts.append(r"[\s\S]" if token == "." and dot_takes_all[-1] else _token(token))
    return tuple(parts)


def _token(token: str) -> str:
    if token in ("(?=", "(?!", "(?<=", "(?<!"):
        raise NotEnforceableError("look-around works only as a look-ahead right after a leading ^")
    if re.fullmatch(r"\\([1-9]|k<\w+>)", token):
        raise NotEnforceableError("back-references are not supported, because matching one could stall the service")
    if token in ("[", "\\"):
        raise ValueError("a [ is never closed" if token == "[" else "it ends in a backslash")
    if token in (r"\A", r"\Z", r"\z"):
        raise ValueError(f"{token} is not an anchor in ECMA-262, which has ^ and $")
    if token in (r"\b", r"\B"):
        return f"(?-u:{token})"
    if token == ".":
        return r"[^\n\r\u2028\u2029]"
    if re.fullmatch(_POSIX_CLASS, token):
        raise NotEnforceableError(f"{token} only works inside brackets, as [{token}]")
    if token.startswith("["):
        return _character_class(token[1:-1])
    if re.fullmatch(r"\(\?P?<\w+>", token):
        return "(?:"
    if token[0] in "()|^$*+?" or (token[0] == "{" and len(token) > 1):
        return token
    return _set(token) or _literal(token)


def _character_class(body: str) -> str:
    if "&&[" in body:
        raise NotEnforceableError("&&[ is Java's intersection of sets, which ECMA-262 lacks")
    negated = body.startswith("^")
    tokens = _CLASS_TOKEN.findall(body[negated:])
    if not tokens:
        return r"[\s\S]" if negated else r"[^\s\S]"
    parts = []
    while tokens:
        first = tokens.pop(0)
        if len(tokens) > 1 and tokens[0] == "-" and not _set(first) and not _set(tokens[1]):
            parts.append(f"{_literal(first)}-{_literal(tokens[1])}")
            del tokens[:2]
        else:
            parts.append(_set(first) or _literal(first))
    return f"[{'^' * negated}{''.join(parts)}]"


def _set(token: str) -> str:
    if len(token) == 2 and token[1].lower() in _CLASSES:
        return f"[{'^' * token[1].isupper()}{_CLASSES[token[1].lower()]}]"
    if re.fullmatch(_POSIX_CLASS, token):
        return f"[{'^' * (token[2] == '^')}{_POSIX[token[2:-2].lstrip('^')]}]"
    if len(token) < 3 or token[:2] not in (r"\p", r"\P"):
        return ""
    name = token[2:].strip("{}")
    # Java's names for what Unicode has no property for.
    if name in ("Alnum", "Blank", "Graph", "Print", "XDigit"):
        return f"[{'^' * token[1].isupper()}{_POSIX[name.lower()]}]"
    return f"{token[:2]}{{{name}}}"


def _literal(token: str) -> str:
    character = token[-1]
    if re.fullmatch(r"\\(0[0-7]*|[1-3][0-7]{2})", token):
        character = chr(int(token[1:], 8))
    elif len(token) == 2:
        if character.isascii() and character.isalpha() and character not in _CONTROLS:
            raise NotEnforceableError(f"{token} is not an escape in ECMA-262, and other dialects disagree on it")
        character = _CONTROLS.get(character, character)
    elif token.startswith(r"\c"):
        character = chr(ord(character) % 32)
    elif len(token) > 2:
        units = "".join(chr(int(digits, 16)) for digits in re.findall("[0-9a-fA-F]+", token))
        character = units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return character if character.isalnum() else f"\\x{{{ord(character):X}}}"
