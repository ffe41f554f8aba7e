"""A Parquet schema with the types taken off that polars refuses or misreads, so that it gives their bare values.

The numbers here are those of parquet.thrift.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gatekeeper.contract.model.fields import MAX_COMPARABLE_PRECISION
from gatekeeper.files.columns.dtypes import UUID, VARIANT, StoredType
from gatekeeper.files.readers.parquet.footer import Struct, number, text

_PHYSICAL, _LENGTH, _NAME, _CHILDREN, _CONVERTED, _SCALE, _PRECISION, _LOGICAL = 1, 2, 4, 5, 6, 7, 8, 10
_ANNOTATIONS = (_CONVERTED, _SCALE, _PRECISION, _LOGICAL)
_INT96, _FIXED_BYTES = 3, 7
_DECIMAL, _TIME, _UUID, _VARIANT = 5, 7, 14, 16
_KNOWN_TO_POLARS = range(1, 16)
_UNIT_SCALES = {1: 3, 2: 6, 3: 9}
_MAX_SCALE = 1000
# Where there is no logical type, a timestamp doesn't tell whether it is local.
_BY_CONVERTED_TYPE = {
    7: StoredType("TIME", 3),
    8: StoredType("TIME", 6),
    9: StoredType("TIMESTAMP", 3),
    10: StoredType("TIMESTAMP", 6),
    21: StoredType("INTERVAL"),
}
INT96 = StoredType("INT96")


class Column(NamedTuple):
    name: str
    leaves: list[StoredType | None]
    """For each simple value within, depth first, the type that was taken off it."""


@dataclass
class BareSchema:
    elements: list[Struct] = field(default_factory=list)
    columns: list[Column] = field(default_factory=list)
    """polars knows each by its index, since two may have the same name."""


def bare_schema(elements: list[Struct]) -> BareSchema:
    """Raises ValueError if they are damaged."""
    rest, schema = iter(elements), BareSchema()
    root = _next(rest)
    schema.elements.append(root)
    for index in range(_get(root, _CHILDREN, 0)):
        element = _next(rest)
        renamed = element | {_NAME: text(str(index).encode())}
        leaves = list(_leaves(renamed, rest, schema.elements, within_variant=False))
        schema.columns.append(Column(_get(element, _NAME, b"").decode(errors="replace"), leaves))
    if len(schema.elements) != len(elements):
        raise ValueError("its schema is damaged")
    return schema


def with_int96_as_bytes(elements: list[Struct]) -> list[Struct]:
    as_bytes = {_PHYSICAL: number(_FIXED_BYTES), _LENGTH: number(12)}
    return [each | as_bytes if _get(each, _PHYSICAL, 0) == _INT96 else each for each in elements]


def _leaves(
    element: Struct, rest: Iterator[Struct], output: list[Struct], *, within_variant: bool
) -> Iterator[StoredType | None]:
    logical = next(iter(_get(element, _LOGICAL, {})), None)
    children = _get(element, _CHILDREN, 0)
    stored = None if children else VARIANT if within_variant else _stored(element, logical)
    dropped = _ANNOTATIONS if stored else () if logical in _KNOWN_TO_POLARS else (_LOGICAL,)
    output.append({key: member for key, member in element.items() if key not in dropped})
    if _PHYSICAL in element and not children:
        yield stored
    for _ in range(children):
        yield from _leaves(_next(rest), rest, output, within_variant=within_variant or logical == _VARIANT)


def _stored(element: Struct, logical: int | None) -> StoredType | None:
    if _get(element, _PHYSICAL, 0) == _INT96:
        return INT96
    details = _get(_get(element, _LOGICAL, {}), logical or 0, {})
    if logical == _UUID:
        return UUID
    if logical == _TIME:
        return StoredType("TIME", _UNIT_SCALES.get(next(iter(_get(details, 2, {})), 0), 0))
    if logical == _DECIMAL or _get(element, _CONVERTED, 0) == _DECIMAL:
        scale, precision = _get(details, 1, _get(element, _SCALE, 0)), _get(details, 2, _get(element, _PRECISION, 0))
        if not 0 <= scale <= _MAX_SCALE:
            raise ValueError("its schema is damaged")
        # A writer may also give a decimal more bytes than its digits need.
        is_wide = precision > MAX_COMPARABLE_PRECISION or _get(element, _LENGTH, 0) > 16
        return StoredType("DECIMAL", scale) if is_wide else None
    stored = _BY_CONVERTED_TYPE.get(_get(element, _CONVERTED, 0))
    return stored if logical is None or stored == StoredType("INTERVAL") else None


def _get(struct: Struct, key: int, default: Any) -> Any:
    value = struct[key].value if key in struct else default
    if type(value) is not type(default):
        raise ValueError("its schema is damaged")
    return value


def _next(elements: Iterator[Struct]) -> Struct:
    if (element := next(elements, None)) is None:
        raise ValueError("its schema is damaged")
    return element
