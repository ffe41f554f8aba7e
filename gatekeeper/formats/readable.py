"""Times that are written as numbers, as `display` shows them."""

from decimal import Decimal

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.fields import INTEGERS
from gatekeeper.contract.values import epochs, times
from gatekeeper.contract.values.connect_types import LogicalType


def readable_count(value: object, place: Place, logical: LogicalType | None) -> object:
    """The time, if the writer or the newest contract says that this number is one. Any other value stays as it is."""
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return value
    if logical and logical.wire in INTEGERS:
        type_, unit = logical.meant, epochs.unit_of(logical.meant)
    elif place.fields and (epoch := place.fields[-1].epoch):
        type_, unit = place.fields[-1].type, epoch.unit
    else:
        return value
    try:
        return times.show(type_, epochs.ticks(type_, unit, epochs.exact(Decimal(str(value)))))
    except ValueError:
        return value
