"""Decimals between their unscaled bytes and the 38 digits that rules read."""

from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, Context, Decimal

from gatekeeper.contract.model.fields import MAX_COMPARABLE_PRECISION

LARGEST = 10**MAX_COMPARABLE_PRECISION - 1
"""Unscaled. Rules read this for any number beyond it, which keeps each bound's verdict."""

_MAX_BYTES = 8192  # PostgreSQL's most decimal places take 6,803.
_EXACT = Context(prec=MAX_PREC, Emax=MAX_EMAX, Emin=MIN_EMIN)


def from_unscaled(data: bytes, scale: int) -> Decimal:
    """Raises ValueError, with the demand."""
    if not 0 < len(data) <= _MAX_BYTES:
        raise ValueError(f"must be a decimal of 1 to {_MAX_BYTES:,} bytes")
    if not -(2**31) <= scale < 2**31:
        raise ValueError("must have a scale that fits in 32 bits")
    return _EXACT.scaleb(Decimal(int.from_bytes(data, signed=True)), -scale)


def unscaled_bytes(unscaled: int) -> bytes:
    return unscaled.to_bytes(unscaled.bit_length() // 8 + 1, signed=True)


def with_own_scale(value: Decimal) -> dict[str, object]:
    """A finite number as Debezium's VariableScaleDecimal."""
    scale = max(0, -int(value.as_tuple().exponent))
    return {"scale": scale, "value": unscaled_bytes(int(_EXACT.scaleb(value, scale)))}


def saturated(unscaled: int) -> int:
    return max(-LARGEST, min(unscaled, LARGEST))


def shown(value: Decimal) -> str:
    """With an exponent only where the digits would fill a page."""
    return f"{value:f}" if abs(int(value.as_tuple().exponent)) <= 100 else str(value)
