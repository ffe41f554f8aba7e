"""A JSON document as plain data, with its classified values hidden."""

from decimal import Decimal

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.fields import ITEM, MAP_KEY, MAP_VALUE
from gatekeeper.formats.protocol import HIDDEN


def displayed(value: object, place: Place) -> object:
    if value is None:
        return None
    if place.is_hidden or (place.is_map and place.child(MAP_KEY).is_hidden):
        return HIDDEN
    if isinstance(value, dict):
        return dict(_member(index, *each, place) for index, each in enumerate(value.items(), 1))
    if isinstance(value, list):
        return [displayed(each, place.child(ITEM)) for each in value]
    if isinstance(value, Decimal):
        value = float(value) if Decimal(repr(float(value))) == value else str(value)
    return HIDDEN if place.holds_hidden else value


def _member(position: int, name: str, value: object, holder: Place) -> tuple[str, object]:
    """A name that no version describes is data too: an object may be keyed by a classified value."""
    place = holder.child(MAP_VALUE if holder.is_map else name)
    return f"(key {position})" if place.is_hidden and not place.fields else name, displayed(value, place)
