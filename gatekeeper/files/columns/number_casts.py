"""A column of any type of number to a field of any other. Each value fits, or not, as it would in a CSV cell."""

from decimal import Decimal

import polars as pl

from gatekeeper.contract.model.fields import FLOATS, INTEGERS, Field, Kind
from gatekeeper.contract.values import decimals
from gatekeeper.files.columns.dtypes import Cast, stored_as
from gatekeeper.files.columns.layout import dtype_of, is_opaque
from gatekeeper.formats.json.scalars import DecimalEncoder, scalar

_EXACT_INTEGER_BITS: dict[type, int] = {pl.Float16: 11, pl.Float32: 24, pl.Float64: 53}


def number_cast(field: Field, dtype: pl.DataType) -> Cast | None:
    if (stored := stored_as(dtype)) and stored.name == "DECIMAL":
        return _from_text(field).after(lambda value: value.ext.storage())
    if not dtype.is_numeric():
        return None
    if dtype == dtype_of(field) and field.type.kind is not Kind.INT:
        return Cast(lambda value: value)
    if dtype.is_float():
        return _from_float(field, dtype)
    if dtype.is_integer() and field.type.kind in INTEGERS:
        return Cast(lambda value: _integer(field, value), f"must fit in {_bits(field)} bits")
    if isinstance(dtype, pl.Decimal) and field.type.kind is Kind.DECIMAL and not field.type.is_wide:
        return _rescaled(field, dtype)
    return _from_text(field).after(lambda value: value.cast(pl.String))


def exactly(field: Field, digits: pl.Expr) -> pl.Expr:
    """Text such as -12.50 to an integer or a decimal. Null where polars would round."""
    exact = pl.when(digits.str.contains(rf"^[-+]?[0-9]*(?:\.[0-9]{{0,{field.type.scale}}}0*)?$")).then(digits)
    if field.type.kind in INTEGERS:
        return _integer(field, exact.str.replace(r"\.0*$", ""))
    narrow = exact.cast(dtype_of(field), strict=False)
    if not field.type.is_wide:
        return narrow
    encoder = DecimalEncoder(field.type)

    def wide(text: str) -> str | None:
        try:
            unscaled = encoder.unscaled(number) if (number := Decimal(text)).is_finite() else None
        except (ValueError, ArithmeticError):
            return None
        return None if unscaled is None else f"{Decimal(f'{decimals.saturated(unscaled)}e-{field.type.scale}'):f}"

    return pl.coalesce(
        narrow, pl.when(narrow.is_null()).then(digits).map_elements(wide, pl.String).cast(dtype_of(field))
    )


def _bits(field: Field) -> int:
    return 32 if field.type.kind is Kind.INT else 64


def _integer(field: Field, value: pl.Expr) -> pl.Expr:
    return value.cast(pl.Int32 if field.type.kind is Kind.INT else pl.Int64, strict=False).cast(pl.Int64)


def _requirement(field: Field) -> str:
    if field.type.kind in INTEGERS:
        return f"must be an integer that fits in {_bits(field)} bits"
    return f"must be a number that fits in {field.type}"


def _from_text(field: Field) -> Cast:
    if field.type.kind in FLOATS:
        return _from_float(field, pl.Float64()).after(lambda text: text.cast(pl.Float64))
    if not is_opaque(field):
        return Cast(lambda text: exactly(field, text), _requirement(field))
    wide = scalar(field.type)

    def placeholder(text: str) -> bool | None:
        try:
            wide.encode(Decimal(text))
        except ValueError:  # Also for NaN and infinity.
            return None
        return False

    return Cast(lambda text: text.map_elements(placeholder, pl.Boolean), _requirement(field))


def _from_float(field: Field, dtype: pl.DataType) -> Cast:
    kind = field.type.kind
    if kind in INTEGERS:
        bits = _EXACT_INTEGER_BITS[type(dtype)]

        def whole(value: pl.Expr) -> pl.Expr:
            return _integer(field, pl.when((value == value.floor()) & (value.abs() <= 2**bits)).then(value))

        lossy = f", and be at most 2^{bits}, beyond which this column's floats lose digits" * (bits < _bits(field))
        return Cast(whole, _requirement(field) + lossy).after(lambda value: value.cast(pl.Float64))
    if field.type.is_wide:
        cast = _from_text(field).after(lambda value: value.cast(pl.String))
    elif kind is Kind.DECIMAL:

        def unrounded(value: pl.Expr) -> pl.Expr:
            rounded = value.cast(pl.String).cast(dtype_of(field), strict=False)
            return pl.when(rounded.cast(pl.String).cast(pl.Float64) == value).then(rounded)

        cast = Cast(unrounded, _requirement(field))
    elif kind is Kind.FLOAT:
        cast = Cast(_narrowed, "must fit in a 32-bit float")
    else:
        cast = Cast(lambda value: value)
    return cast.after(lambda value: as_written(value, dtype))


def as_written(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """A double, by way of the shortest text for the value, so that a 32-bit 0.1 is not above 0.1."""
    if dtype == pl.Float16:
        double = value.cast(pl.Float64)
        short = (double.round_sig_figs(digits) for digits in range(1, 6))
        return pl.coalesce(*(pl.when(each.cast(pl.Float16) == value).then(each) for each in short), double)
    return value if dtype == pl.Float64 else value.cast(pl.String).cast(pl.Float64)


def _narrowed(value: pl.Expr) -> pl.Expr:
    return pl.when(value.cast(pl.Float32).is_finite() == value.is_finite()).then(value.cast(pl.Float32))


def _rescaled(field: Field, dtype: pl.Decimal) -> Cast:
    target, excess = dtype_of(field), dtype.scale - field.type.scale
    if excess <= 0:
        return Cast(lambda value: value.cast(target, strict=False), "has more digits than its precision")
    unit = pl.lit(10**excess, pl.Int128)
    return Cast(
        lambda value: pl.when(value.to_physical() % unit == 0).then(value.cast(target, strict=False)),
        f"must have at most {field.type.scale} decimal places",
    )
