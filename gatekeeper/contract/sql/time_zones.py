"""Time zones in a rule's SQL. Wall-clock times are compared as they stand, and moved to UTC only beside an instant."""

from contextlib import suppress
from datetime import datetime
from fractions import Fraction

from gatekeeper.contract.model.fields import Field, Kind, Type
from gatekeeper.contract.model.terms import INFINITE_SECONDS, Family, Term
from gatekeeper.contract.values import times
from gatekeeper.contract.values.parse import read_value

_INFINITIES = {"infinity": INFINITE_SECONDS, "-infinity": -INFINITE_SECONDS}


def literal(text: str, zone: str) -> tuple[Fraction, str | None]:
    """Its seconds, and the zone whose wall clock they are on if it has no offset. Raises ValueError."""
    if (word := text.strip().lower()) in _INFINITIES:
        return Fraction(_INFINITIES[word]), None
    has_offset = False
    with suppress(ValueError):
        has_offset = datetime.fromisoformat(text.strip().upper()).tzinfo is not None
    field = Field((), Type(Kind.TIMESTAMP, 6, local=not has_offset))
    return Fraction(read_value(field, text)), None if has_offset else zone


def on_one_clock(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    if len({term.zone for term in terms if term.family is Family.INSTANT}) < 2:
        return terms
    return tuple(
        Term("to_utc", term.family, (term,), term.scale, term.zone)
        if term.family is Family.INSTANT and term.zone not in (None, "UTC")
        else term
        for term in terms
    )


def on_clock(term: Term, own_zone: str, zone: str) -> Term:
    """A time of day, moved from one zone's clock to another's."""
    shift = times.clock_shift(zone, min(times.usual_offsets(own_zone))) if own_zone != zone else 0
    return Term("shift", term.family, (term,), term.scale, shift) if shift else term


def day(term: Term, zone: str) -> Term:
    """The date of a timestamp. An instant's is its date in the zone."""
    if term.zone is None and zone != "UTC":
        term = Term("to_wall_clock", term.family, (term,), term.scale, zone, own_zone=zone)
    return Term("day", Family.INSTANT, (term,))
