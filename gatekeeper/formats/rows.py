"""One record as a row: plain Python values, as rules hold them. The quick test reads rows, where the engine has frames.

A row is a dict, in which a null may also be absent. Times are ticks, a decimal is a Decimal, and an enum is its symbol.
Whatever a format's own reader might refuse, or read in another way, raises one of DOUBTS.
"""

import json
import re
from collections.abc import Callable, Mapping
from decimal import MAX_PREC, Context, Decimal
from typing import Any, NoReturn

from gatekeeper.contract.model.fields import FLOATS, MAX_COMPARABLE_PRECISION, TEXTS, UNLISTED, Field, Kind, Path, Type
from gatekeeper.contract.values.defaults import decimal_default
from gatekeeper.contract.values.string_formats import INTEGER_FORMATS, STRING_FORMATS
from gatekeeper.formats.protocol import UnwritableError

Row = dict[str, Any]
Read = Callable[[Any], Any]
"""Takes a value that is not null."""


class DoubtError(ValueError):
    """Only the engine can tell."""


DOUBTS = (ValueError, ArithmeticError, UnwritableError)

_IS_UUID = re.compile(STRING_FORMATS["uuid"]).fullmatch
_EXACT = Context(prec=MAX_PREC)
_FLOAT_LIMITS = {Kind.FLOAT: 3.4e38, Kind.DOUBLE: 1.79e308}
_UNION_BRANCHES = {str: {"string"}, bool: {"boolean"}, int: {"int", "long", "double"}, float: {"double"}}


def doubt(_: object = None) -> NoReturn:
    raise DoubtError


def same(value: Any) -> Any:
    return value


def value_at(row: Row, path: Path) -> Any:
    """For a path that passes through no array or map."""
    value: Any = row
    for name in path:
        if (value := value.get(name)) is None:
            break
    return value


class RowBuilder:
    """For a record that comes as dicts and lists. A subclass says how its single values are spelled."""

    def __init__(self, *, rejects_unknown_fields: bool = False) -> None:
        self._rejects_unknown_fields = rejects_unknown_fields

    def scalar(self, field: Field) -> Read:
        raise NotImplementedError

    def reader(self, field: Field) -> Read:
        containers = {Kind.RECORD: self.record, Kind.ARRAY: self.array, Kind.MAP: self.map}
        return containers.get(field.type.kind, self.scalar)(field)

    def is_closed(self, record: Field) -> bool:
        """Whether members that the contract lacks may change the verdict."""
        return self._rejects_unknown_fields or UNLISTED in record.by_name

    def keeps_ascii(self, field: Field) -> bool:
        """Whether its reader would give back any ASCII text. Most values are that, and are spared the call."""
        return field.type.kind in TEXTS and not (field.type.uuid or field.type.json)

    def default(self, field: Field) -> Any:
        return filled(field, json.loads(str(field.default_json)), _default)

    def record(self, field: Field) -> Read:
        children = [each for each in field.children if each.name != UNLISTED]
        readers = {each.name: self.reader(each) for each in children}
        changed = [
            (each.name, self.keeps_ascii(each), read) for each in children if (read := readers[each.name]) is not same
        ]
        implied = [(each.name, self._implied(field, each)) for each in children if each.aliases or each.default_json]
        names = frozenset(readers) if self.is_closed(field) else None

        def read_record(given: Any) -> Row:
            if type(given) is not dict and not isinstance(given, Mapping):
                raise DoubtError
            row = {**given}
            for name, keeps_ascii, read in changed:
                value = row.get(name)
                if value is not None and not (keeps_ascii and type(value) is str and value.isascii()):
                    row[name] = read(value)
            for name, imply in implied:
                if name not in row:
                    imply(row, readers[name])
            if names is not None and not names.issuperset(row):
                raise DoubtError
            return row

        return read_record

    def array(self, field: Field) -> Read:
        read = self.reader(field.children[0])

        def read_array(items: Any) -> list[Any]:
            if type(items) is not list and type(items) is not tuple:
                raise DoubtError
            return [self.null_item() if each is None else read(each) for each in items]

        return read_array

    def map(self, field: Field) -> Read:
        read_key, read = map(self.reader, field.children)

        def read_map(entries: Any) -> dict[Any, Any]:
            if type(entries) is not dict or any(type(key) is not str for key in entries):
                raise DoubtError
            return {read_key(key): self.null_item() if each is None else read(each) for key, each in entries.items()}

        return read_map

    def null_item(self) -> Any:
        return None

    def _implied(self, record: Field, field: Field) -> Callable[[Row, Read], None]:
        """Fills in an absent member: with the value under an alias, or else with its default."""
        others = (each for each in record.children if each is not field)
        if field.aliases and any(name in field.aliases for each in others for name in (each.name, *each.aliases)):
            return lambda _row, _read: doubt()

        def imply(row: Row, read: Read) -> None:
            if alias := next((each for each in field.aliases if each in row), None):
                row[field.name] = None if (value := row.pop(alias)) is None else read(value)
            elif field.default_json:
                row[field.name] = self.default(field)

        return imply


def filled(field: Field, default: Any, scalar: Callable[[Field, Any], Any]) -> Any:
    """Takes a default as Avro spells it, and has `scalar` read each of its single values."""
    kind = field.type.kind
    if default is None:
        return None
    if kind is Kind.RECORD:
        return {child.name: filled(child, default.get(child.name), scalar) for child in field.children}
    if kind is Kind.ARRAY:
        return [filled(field.children[0], each, scalar) for each in default]
    if kind is Kind.MAP:
        return {key: filled(field.children[1], each, scalar) for key, each in default.items()}
    return scalar(field, default)


def _default(field: Field, value: Any) -> Any:
    kind = field.type.kind
    if kind is Kind.OPAQUE or (kind in FLOATS and isinstance(value, str)):
        raise DoubtError
    if kind is Kind.DECIMAL:
        return decimal(field.type)(decimal_default(field, value) if isinstance(value, str) else value)
    return value.encode("latin-1") if kind is Kind.BYTES else float(value) if kind in FLOATS else value


def text(type_: Type, other: Read = doubt) -> Read:
    """`other` is asked for the text of a value that is none. The readers below take it likewise."""

    def read(value: Any) -> str:
        if type(value) is not str:
            value = str.__str__(value if isinstance(value, str) else exactly(str, other(value)))
        if not value.isascii():
            value.encode()  # Half of a surrogate pair raises.
        return value  # type: ignore[no-any-return]

    return (lambda value: found if _IS_UUID(found := read(value)) else doubt()) if type_.uuid else read


def integer(limits: tuple[int, int], other: Read = doubt) -> Read:
    low, high = limits

    def read(value: Any) -> Any:
        if type(value) is not int:
            value = exactly(int, other(value))
        return value if low <= value <= high else doubt()

    return read


def integer_limits_of(kind: Kind) -> tuple[int, int]:
    return INTEGER_FORMATS["i32" if kind is Kind.INT else "i64"]


def finite(kind: Kind, number: float) -> float:
    return number if abs(number) < _FLOAT_LIMITS[kind] else doubt()


def decimal(type_: Type) -> Read:
    """For a Decimal or an int that the type holds as it is, and that rules read in full."""
    digits = min(type_.precision, MAX_COMPARABLE_PRECISION) if type_.comparable else type_.precision
    high, quantum = Decimal(f"1e{digits - type_.scale}"), Decimal(f"1e{-type_.scale}")
    low = high.copy_negate()

    def read(value: Any) -> Decimal:
        number: Decimal = value if type(value) is Decimal else Decimal(exactly(int, value))
        fits = low < number < high and (number.same_quantum(quantum) or number == _EXACT.quantize(number, quantum))
        return number if fits else doubt()

    return read


def union(type_: Type) -> Read:
    """Rules only ask whether it is null, so any branch will do."""
    taken = {python for python, names in _UNION_BRANCHES.items() if not names.isdisjoint(type_.symbols)}
    checks: dict[type, Read] = {
        str: text(type_),
        int: integer(integer_limits_of(Kind.INT)),
        float: lambda number: finite(Kind.FLOAT, number),
    }
    return lambda value: checks.get(type(value), same)(value) if type(value) in taken else doubt()


def exactly(type_: type, value: Any) -> Any:
    """A bool is an int to `isinstance`, and a subclass may be written in its own way."""
    return value if type(value) is type_ else doubt()
