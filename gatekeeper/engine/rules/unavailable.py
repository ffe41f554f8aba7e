"""Debezium's placeholder for a column whose value the change event doesn't carry. No rule can judge it."""

import hashlib
import json
import uuid
from collections.abc import Iterable

import polars as pl

from gatekeeper.contract.model.change_events import UNAVAILABLE
from gatekeeper.contract.model.fields import FLOATS, NUMBERS, TEXTS, TIMES, Field, Kind, Path
from gatekeeper.contract.values import times

_BYTES = UNAVAILABLE.encode()
# As text, as an hstore in JSON, and as Java derives a uuid from it.
_TEXTS = [
    UNAVAILABLE,
    json.dumps({UNAVAILABLE: UNAVAILABLE}, separators=(",", ":")),
    str(uuid.UUID(bytes=hashlib.md5(_BYTES, usedforsecurity=False).digest(), version=3)),
]


def is_unavailable(record: Field, reads: Iterable[Path]) -> tuple[pl.Expr | None, list[Path]]:
    """Whether a column on these paths has the placeholder, or None if none can; and the values needed to tell."""
    names = dict.fromkeys(path[0] for path in reads if path)
    found = [each for name in names if (each := _placeholder(record.by_name[name], pl.col(name)))]
    if not found:
        return None, []
    return pl.any_horizontal(test for test, _ in found).fill_null(value=False), [path for _, path in found]


def _placeholder(field: Field, value: pl.Expr) -> tuple[pl.Expr, Path] | None:
    kind = field.type.kind
    if kind in TEXTS or kind is Kind.BYTES:
        return value == _BYTES if kind is Kind.BYTES else value.is_in(_TEXTS), field.path
    if kind not in (Kind.ARRAY, Kind.MAP):
        return None
    first, item = field.children[0], value.list.first()
    if first.type.kind in NUMBERS | TIMES and first.type.comparable:
        # One number for each of its bytes. For times as text, the reader leaves a mark of its own.
        unit = 10**first.type.scale if first.type.kind is Kind.DECIMAL else 1
        spellings = [",".join(f"{each * unit}{'.0' * (first.type.kind in FLOATS)}" for each in _BYTES)]
        spellings += [str(times.unavailable(first.type))] if first.type.kind in TIMES else []
        return value.list.eval(pl.element().to_physical().cast(pl.String)).list.join(",").is_in(spellings), first.path
    inner = _placeholder(first, item.struct.field("key") if kind is Kind.MAP else item)
    return inner and ((value.list.len() == 1) & inner[0], inner[1])
