"""Columns of text to dates and times. What can't be read becomes null."""

import polars as pl

from gatekeeper.contract.model.fields import Field, Kind
from gatekeeper.contract.values import times
from gatekeeper.files.columns.layout import TIME_UNITS, dtype_of, in_zone

_DAY = r"(?:[1-9][0-9]{3}|0[0-9]{2}[1-9]|0[0-9][1-9]0|0[1-9]00)-[0-9]{2}-[0-9]{2}"
_CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,9})?"
_OFFSET = r"(?:Z|[+-](?:[01][0-9]|2[0-3])(?::?[0-5][0-9])?)"
# polars wraps round where nanoseconds overflow.
_NANOSECOND_YEARS = (pl.lit("1678"), pl.lit("2262"))

_LOOSE_CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9})[0-9]*)?)?"
    rf"\s*(?P<half>[AP]M)?\s*(?P<zone>UTC|GMT)?\s*(?P<offset>{_OFFSET})?"
)
_LOOSE_MOMENT = rf"^(?P<day>.*?)(?:(?:T|,?\s+){_LOOSE_CLOCK})?$"
NUMERIC_DAY = r"^([0-9]{1,2})[./-] ?([0-9]{1,2})[./-] ?([0-9]{4})\b"
"""The day and the month, in either order, and then the year."""
_NAMED_MONTHS = ("%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y")


def from_rfc3339(field: Field, text: pl.Expr) -> pl.Expr:
    """The fast path, for everyday values. It takes nothing that `times.ticks` would refuse, or read otherwise."""
    type_ = field.type
    if type_.kind is Kind.DATE:
        return _matching(text, _DAY).str.to_date("%Y-%m-%d", strict=False, cache=False)
    if type_.kind is Kind.TIME:
        clock = _matching(text, _CLOCK).str.to_time("%H:%M:%S%.f", strict=False, cache=False)
        return clock.to_physical().floordiv(10 ** (9 - type_.scale)).cast(dtype_of(field))
    text = text.str.replace(" ", "T", literal=True)
    if type_.scale == 9:
        text = pl.when(text.is_between(*_NANOSECOND_YEARS)).then(text)

    def parsed(offset: str, directive: str) -> pl.Expr:
        return _matching(text, f"{_DAY}T{_CLOCK}{offset}").str.to_datetime(
            f"%Y-%m-%dT%H:%M:%S%.f{directive}", time_unit=TIME_UNITS[type_.scale], strict=False, cache=False
        )

    wall_clock = in_zone(parsed("", "").to_physical(), field)
    return wall_clock if type_.local else pl.coalesce(parsed(_OFFSET, "%#z"), wall_clock)


def from_topic_text(field: Field, texts: pl.Series) -> pl.Series:
    """The slow path, which takes all that a JSON topic does."""

    def ticks(text: str) -> int | None:
        try:
            return times.ticks(field, text)
        except ValueError:
            return None

    found = {text: ticks(text) for text in texts.drop_nulls().unique()}
    return texts.replace_strict(found, default=None, return_dtype=pl.Int64).cast(dtype_of(field))


def normalized(field: Field, texts: pl.Series, *, day_first: bool) -> pl.Series:
    """Dates and times as people and spreadsheets write them, in the spelling of RFC 3339."""
    pattern = f"^{_LOOSE_CLOCK}$" if field.type.kind is Kind.TIME else _LOOSE_MOMENT
    parts = texts.str.to_uppercase().str.extract_groups(pattern).struct.unnest()
    hour = pl.col("hour").cast(pl.Int8)
    hour = (
        pl.when(pl.col("half").is_null())
        .then(hour.fill_null(0))
        .when(hour.is_between(1, 12))
        .then(hour % 12 + 12 * (pl.col("half") == "PM").cast(pl.Int8))
    )
    rest = [pl.col(name).fill_null("00") for name in ("minute", "second", "fraction")]
    clock = pl.format("{}:{}:{}.{}", hour.cast(pl.String).str.zfill(2), *rest)
    offset = pl.coalesce("offset", pl.when(pl.col("zone").is_not_null()).then(pl.lit("Z")), pl.lit(""))
    if field.type.kind is Kind.TIME:
        return parts.select(pl.when(pl.col("hour").is_not_null()).then(clock + offset)).to_series()
    day = _day(pl.col("day"), day_first=day_first).cast(pl.String)
    if field.type.kind is Kind.DATE:  # A spreadsheet may add midnight to a date.
        return parts.select(pl.when(clock.str.contains("^[0:.]+$")).then(day)).to_series()
    return parts.select(day + "T" + clock + offset).to_series()


def _day(text: pl.Expr, *, day_first: bool) -> pl.Expr:
    numeric = (
        text.str.replace(NUMERIC_DAY, "$3-$2-$1" if day_first else "$3-$1-$2")
        .str.replace(r"^([0-9]{4})[./]([0-9]{1,2})[./]", "$1-$2-")
        .str.replace(r"^((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})$", "$1-$2-$3")
    )
    named = _matching(text, r".*[ -][0-9]{4}")
    return pl.coalesce(
        _matching(numeric, r"[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}").str.to_date("%Y-%m-%d", strict=False),
        *(named.str.to_date(layout, strict=False) for layout in _NAMED_MONTHS),
    )


def _matching(text: pl.Expr, pattern: str) -> pl.Expr:
    return pl.when(text.str.contains(f"^{pattern}$")).then(text)
