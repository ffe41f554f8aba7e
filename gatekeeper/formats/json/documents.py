"""A JSON document's bytes to values. What consumers' parsers would disagree on is refused."""

import json
import re
from decimal import Decimal
from itertools import accumulate
from typing import NoReturn

MAX_DEPTH = 100

_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"\[\]{}]++', re.DOTALL)
_WHITESPACE = " \t\r\n"


class _RefusedError(ValueError):
    pass


def parse_document(data: bytes, encoding: str = "utf-8") -> object:
    """Raises ValueError, whose message holds none of the data. A number with a fraction is an exact Decimal."""
    if len(data) > MAX_DEPTH and data.count(b"{") + data.count(b"[") > MAX_DEPTH and _depth(data) > MAX_DEPTH:
        raise ValueError(f"the document nests more than {MAX_DEPTH} levels deep")
    try:
        text = data.decode(encoding).strip(_WHITESPACE)
        document, end = _decode(text)
    except UnicodeError:
        raise ValueError(f"the document is not valid {encoding.upper()}") from None
    except json.JSONDecodeError as fault:
        cause = "it starts with a byte order mark" if text.startswith("\ufeff") else _cause(fault)
        raise ValueError(f"the document is not JSON: {cause if text else 'it is empty'}") from None
    except _RefusedError:
        raise
    except (ValueError, ArithmeticError):
        raise ValueError("the document holds a number that is too long to read") from None
    if end < len(text):
        raise ValueError(f"the document is not JSON: more follows its end, at character {end + 1}")
    return document


def canonical(value: object) -> bytes:
    """Equal for values that JSON Schema calls equal: whatever their keys' order, and however a number is spelled."""
    return _canonical(value).encode()


def _canonical(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{_canonical(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_canonical, value)) + "]"
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        return json.dumps(value)
    sign, digits, exponent = Decimal(value).as_tuple()
    kept = "".join(map(str, digits)).rstrip("0")
    return f"{'-' * sign}{kept}e{int(exponent) + len(digits) - len(kept)}" if kept else "0"


def _depth(data: bytes) -> int:
    """Measured before parsing, as the parser's own limit depends on how deep its caller's stack is."""
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in _NOT_BRACKETS.sub(b"", data)), default=0)


def _cause(fault: json.JSONDecodeError) -> str:
    return f"{fault.msg[0].lower()}{fault.msg[1:].removesuffix(' at')} at character {fault.pos + 1}"


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    members = dict(pairs)
    if len(members) < len(pairs):
        # Parsers keep the first or the last, so a consumer might read the one that was not checked.
        raise _RefusedError("an object in the document has a duplicate key")
    return members


def _constant(name: str) -> NoReturn:
    raise _RefusedError(f"the document is not JSON: {name} is not a JSON number")


_decode = json.JSONDecoder(object_pairs_hook=_object, parse_float=Decimal, parse_constant=_constant).raw_decode
