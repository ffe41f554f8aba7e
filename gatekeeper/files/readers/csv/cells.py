"""A CSV column's text to its field's values. A cell that can't be read becomes null."""

from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal

import polars as pl

from gatekeeper.contract.model.fields import FLOATS, NUMBERS, TIMES, Field, Kind
from gatekeeper.contract.values import epochs, times
from gatekeeper.contract.values.time_formats import stated_format
from gatekeeper.files.columns.layout import dtype_of
from gatekeeper.files.columns.number_casts import exactly
from gatekeeper.files.columns.time_casts import from_counts
from gatekeeper.files.columns.time_text import from_rfc3339, from_topic_text, normalized
from gatekeeper.files.readers.csv.conventions import SPACES, number_pattern

_FLAGS = dict.fromkeys("true t yes y 1".split(), True) | dict.fromkeys("false f no n 0".split(), False)
_NOT_FINITE = r"(?i)^[-+]?(?:nan|inf|infinity)$"


def parsed(field: Field, texts: pl.Series, *, decimal_comma: bool, day_first: bool) -> pl.Series:
    kind = field.type.kind
    if kind in NUMBERS:
        return _numbers(field, texts, decimal_comma=decimal_comma)
    if field.epoch:  # A cell that isn't a number may be the time as a tool has exported it.
        is_count = texts.str.contains(number_pattern(decimal_comma=decimal_comma))
        counts = from_counts(field, _plain(pl.first(), decimal_comma=decimal_comma), pl.String())
        others = _times(field, pl.select(pl.when(~is_count).then(texts)).to_series(), day_first=day_first)
        return texts.to_frame().select(pl.coalesce(counts, others)).to_series()
    if kind in TIMES:
        return _times(field, texts, day_first=day_first)
    if kind is Kind.BOOLEAN:
        return texts.str.to_lowercase().replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    if kind is Kind.OPAQUE:
        return texts.str.len_bytes() < 0  # The placeholder: false, or null for an empty cell.
    if kind is not Kind.BYTES:
        return texts
    postgres_hex = texts.str.extract(r"^\\x(.*)$").str.decode("hex", strict=False)
    return pl.select(pl.coalesce(texts.str.decode("base64", strict=False), postgres_hex)).to_series()


def wanted(field: Field, *, decimal_comma: bool, day_first: bool) -> str:
    type_, example = field.type, "1234,5" if decimal_comma else "1234.5"
    if field.epoch:
        return f"must be {epochs.wanted(field.epoch)}, or {times.wanted(field)}"
    if type_.is_variable:
        return f"must be a number such as {example}"
    if type_.kind is Kind.DECIMAL:
        mark = "comma" if decimal_comma else "point"
        return f"must be a number with at most {type_.scale} decimal places after a {mark}"
    if type_.kind in TIMES and stated_format(field.time_format, type_.kind):
        return f"must be {times.wanted(field)}"
    local = "31/01/2030" if day_first else "01/31/2030"
    return "must be " + {
        Kind.INT: "an integer that fits in 32 bits",
        Kind.LONG: "an integer that fits in 64 bits",
        Kind.FLOAT: f"a number such as {example} that fits in a 32-bit float",
        Kind.DOUBLE: f"a number such as {example}",
        Kind.BOOLEAN: "true or false",
        Kind.DATE: f"a date such as 2030-01-31 or {local}",
        Kind.TIME: "a time such as 09:30:00",
        Kind.TIMESTAMP: f"a {'local ' * type_.local}timestamp such as 2030-01-31T09:30:00{'Z' * (not type_.local)}",
    }.get(type_.kind, "base64")


def _plain(text: pl.Expr, *, decimal_comma: bool) -> pl.Expr:
    """A number without its marks for thousands. Null for other text."""
    marks = {".": "", ",": "."} if decimal_comma else {",": ""}
    return pl.when(text.str.contains(number_pattern(decimal_comma=decimal_comma))).then(
        text.str.replace_many(marks | dict.fromkeys(SPACES, "") | {"\u2212": "-"})
    )


def _numbers(field: Field, texts: pl.Series, *, decimal_comma: bool) -> pl.Series:
    kind, text = field.type.kind, pl.first()
    plain = _plain(text, decimal_comma=decimal_comma)
    if kind in FLOATS:
        number = plain.cast(pl.Float64, strict=False).cast(dtype_of(field))
        spelled_out = pl.when(text.str.contains(_NOT_FINITE)).then(text).cast(dtype_of(field), strict=False)
        return texts.to_frame().select(pl.coalesce(pl.when(number.is_finite()).then(number), spelled_out)).to_series()
    digits = texts.to_frame().select(plain).to_series()
    if kind is Kind.DECIMAL and len(powers := digits.str.contains("[eE]").arg_true()):
        digits = digits.scatter(powers, [f"{Decimal(each):f}" for each in digits.gather(powers)])
    # An integer with an exponent is what a spreadsheet leaves of a long id, so it is refused.
    return digits.to_frame().select(exactly(field, text)).to_series()


def _times(field: Field, texts: pl.Series, *, day_first: bool) -> pl.Series:
    def read(column: pl.Series) -> pl.Series:
        return pl.LazyFrame({"text": column}).select(from_rfc3339(field, pl.col("text"))).collect().to_series()

    def normalized_texts(column: pl.Series) -> pl.Series:
        return normalized(field, column, day_first=day_first)

    if stated := stated_format(field.time_format, field.type.kind):
        follows = texts.str.to_uppercase().str.contains(f"^(?:{stated.pattern.pattern})$")
        own, rest = (pl.select(pl.when(each).then(texts)).to_series() for each in (follows, ~follows))
        others = _times(replace(field, time_format=""), rest, day_first=day_first)
        return pl.select(pl.coalesce(from_topic_text(field, own), others)).to_series()
    values = read(texts)
    # Each way is slower than the one before, and gets only the cells that are left.
    ways: list[Callable[[pl.Series], pl.Series]] = [
        lambda column: read(normalized_texts(column)),
        lambda column: from_topic_text(field, column),
        lambda column: from_topic_text(field, normalized_texts(column)),
    ]
    for way in ways:
        if not (values.is_null() & texts.is_not_null()).any():
            break
        others = pl.select(pl.when(values.is_null()).then(texts)).to_series()
        values = pl.select(pl.coalesce(values, way(others))).to_series()
    return values
