"""What a shape says of a single value, or of a container's size, as a property's keys."""

from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import polars as pl

from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.values.string_formats import INTEGER_FORMATS, STRING_FORMATS
from gatekeeper.engine.rules.patterns import matches
from gatekeeper.importers.draft import Element, number, stated, typed
from gatekeeper.importers.json_schema.shape import Shape, kind_of

Note = Callable[[str], None]
"""Takes a sentence with `{}` for the place."""

_TIMES = {"date-time": "timestamp", "date": "date"}
_LONG = INTEGER_FORMATS["i64"]
# Beyond this, Decimal arithmetic on a bound is slow, and no column holds it.
_MAX_EXPONENT = 310


def text(shape: Shape, leave_out: Note, assume: Note, *, may_be_time: bool) -> Element:
    formats = list(dict.fromkeys(shape.take("format")))
    is_plain = shape.values is None and not shape.has("minLength", "maxLength", "pattern")
    if may_be_time and is_plain and len(formats) == 1 and formats[0] in _TIMES:
        assume(f"The format of {{}} makes it a {_TIMES[formats[0]]}: RFC 3339 passes, and little else.")
        return typed(_TIMES[formats[0]])
    options = sizes(shape, "minLength", "maxLength", leave_out)
    for name in formats:
        if name == "password" or (name in STRING_FORMATS and "format" not in options):
            options.setdefault("format", name)
        else:
            leave_out(f"The format {name[:40]!r} of {{}}.")
    if options.get("format", "password") != "password":
        assume("The format of {} is enforced, though many validators only note a format.")
    patterns = [each for each in dict.fromkeys(shape.take("pattern")) if each and _can_run(each, leave_out)]
    more = [{"metric": "invalidValues", "arguments": {"pattern": each}, "mustBe": 0} for each in patterns[1:]]
    options |= {"pattern": patterns[0]} if patterns else {}
    return typed("string", **options) | listed(shape, leave_out) | stated(quality=more)


def numeric(shape: Shape, leave_out: Note, assume: Note) -> Element:
    is_whole = "number" not in shape.kinds
    low, high = _bound(shape, "minimum", leave_out), _bound(shape, "maximum", leave_out)
    options: Element = dict(each for each in (low, high) if each)
    if low and high and (low[1] > high[1] or (low[1] == high[1] and options.keys() != {"minimum", "maximum"})):
        leave_out("The bounds of {}: no number lies between them.")
        options = {}
    for step in dict.fromkeys(shape.take("multipleOf")):
        if "multipleOf" not in options and (kept := exact(step)) and kept > 0:
            options["multipleOf"] = kept
        else:
            leave_out("A multipleOf of {}.")
    assume_number(assume, is_whole=is_whole)
    return typed(*(("integer", "bigint") if is_whole else ("number", "")), **options) | listed(shape, leave_out)


def assume_number(assume: Note, *, is_whole: bool) -> None:
    if is_whole:
        assume("An integer is written as 5, never as 5.0 or 5e0, and has 64 bits unless its bounds need more.")
    else:
        assume("A number is read as a 64-bit float.")


def listed(shape: Shape, leave_out: Note) -> Element:
    values = [each for each in shape.values or () if kind_of(each) in shape.kinds - {"null"}]
    kept = [each if isinstance(each, str | bool) else exact(each) for each in values]
    if None in kept:
        leave_out("The allowed values of {}: one has too many digits.")
        return {}
    return stated(enum=[{"value": each} for each in kept])


def sizes(shape: Shape, least: str, most: str, leave_out: Note) -> Element:
    options: Element = {}
    for keyword, tightest in ((least, max), (most, min)):
        stated_sizes = shape.take(keyword)
        counts = [int(each) for each in stated_sizes if 0 <= each < _LONG[1] and kind_of(each) == "integer"]
        if len(counts) < len(stated_sizes):
            leave_out(f"The {keyword} of {{}}: it is not a count.")
        options |= {keyword: tightest(counts)} if counts else {}
    if len(options) == 2 and options[least] > options[most]:
        leave_out(f"The {least} and {most} of {{}}: no size lies between them.")
        return {}
    return options


def _bound(shape: Shape, keyword: str, leave_out: Note) -> tuple[str, Decimal] | None:
    """The tightest on one side. Draft 4 sets the exclusive keyword to true, where later ones give it the number."""
    exclusive, sign = f"exclusive{keyword.title()}", 1 if keyword == "minimum" else -1
    limits = [(part[keyword], part.get(exclusive) is True) for part in shape.holders(keyword)]
    limits += [(each, True) for each in shape.take(exclusive) if not isinstance(each, bool)]
    kept = [(value, is_exclusive) for each, is_exclusive in limits if (value := exact(each)) is not None]
    if len(kept) < len(limits):
        leave_out(f"The {keyword} of {{}}: it has too many digits.")
    if not kept:
        return None
    value, is_exclusive = max(kept, key=lambda each: (each[0] if sign > 0 else each[0].copy_negate(), each[1]))
    return exclusive if is_exclusive else keyword, value


def exact(value: Any) -> Decimal | None:
    with suppress(ValueError):
        if abs(Decimal(value).adjusted()) < _MAX_EXPONENT and (found := number(str(value))) == value:
            return found
    return None


def _can_run(pattern: str, leave_out: Note) -> bool:
    try:
        pl.select(matches(pl.lit(""), pattern))
    except (NotEnforceableError, ValueError) as fault:
        leave_out(f"The pattern of {{}}: {fault}.")
    except pl.exceptions.PolarsError:
        leave_out("The pattern of {}: it is malformed, or too large to run.")
    else:
        return True
    return False
