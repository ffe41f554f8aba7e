"""A LIKE pattern as a regular expression. A contract names no dialect, so the pattern's own spelling decides."""

import re

_PART = re.compile(r"\\[\\%_]|\[[^\]\\]+\]|.", re.DOTALL)
_MEMBER = re.compile(r"[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]|.", re.DOTALL)


def like_regex(pattern: str, anything: str) -> str:
    """Without anchors. `anything` is how the engine writes any one character."""
    return "".join(_part(each, anything) for each in _PART.findall(pattern))


def _part(part: str, anything: str) -> str:
    """A backslash escapes a wildcard, as in PostgreSQL."""
    if part.startswith("[") and len(part) > 1:
        return _set(part[1:-1]) or r"\[" + like_regex(part[1:], anything)
    return {"%": f"{anything}*", "_": anything}.get(part) or _literal(part[-1])


def _set(body: str) -> str:
    """As in SQL Server, if it is negated or made of ranges. Text such as [ERROR] or [2030-01] stands for itself."""
    negated = body.startswith("^") and len(body) > 1
    members = _MEMBER.findall(body[negated:])
    ranges = [each for each in members if len(each) > 1]
    if any(each[0] > each[2] for each in ranges) or not (negated or (ranges and not any(map(str.isalnum, members)))):
        return ""
    return f"[{'^' * negated}{''.join(each if each in ranges else _literal(each) for each in members)}]"


def _literal(character: str) -> str:
    return f"\\{character}" if character in r"\.+*?()|[]{}^$-" else character
