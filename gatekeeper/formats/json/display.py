"""A JSON document as plain data, with its classified values hidden."""

from decimal import Decimal

from gatekeeper.contract.model.change_events import PAYLOAD
from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.fields import ITEM, MAP_KEY, MAP_VALUE, Kind
from gatekeeper.contract.values import decimals
from gatekeeper.formats.json.connect_values import decimal_of
from gatekeeper.formats.json.wrapper import SCHEMA, Part, inner_parts, logical_type_of, payload_of, schema_of
from gatekeeper.formats.protocol import HIDDEN
from gatekeeper.formats.readable import readable_count


def displayed_document(document: object, place: Place) -> object:
    """A wrapper's schema says what its payload's values mean, unless the contract describes the wrapper itself."""
    if (schema := schema_of(document)) and not place.child(SCHEMA).fields:
        payload = displayed(payload_of(document), place.child(PAYLOAD), schema)
        return {SCHEMA: displayed(schema, place.child(SCHEMA), {}), PAYLOAD: payload}
    return displayed(document, place, {})


def displayed(value: object, place: Place, part: Part) -> object:
    if value is None:
        return None
    value, parts = _readable(value, place, part), inner_parts(part)
    if place.is_hidden or (place.is_map and place.child(MAP_KEY).is_hidden):
        return HIDDEN
    if isinstance(value, dict):
        return dict(_member(index, *each, place, parts) for index, each in enumerate(value.items(), 1))
    if isinstance(value, list):
        return [displayed(each, place.child(ITEM), parts.get(ITEM, {})) for each in value]
    if isinstance(value, Decimal):
        value = float(value) if Decimal(repr(float(value))) == value else str(value)
    return HIDDEN if place.holds_hidden else value


def _readable(value: object, place: Place, part: Part) -> object:
    logical = logical_type_of(part)
    if not logical or logical.meant.kind is not Kind.DECIMAL:
        return readable_count(value, place, logical)
    try:
        number = decimal_of(value, logical.meant.scale)
    except ValueError:
        return value
    return decimals.shown(number) if isinstance(number, Decimal) else value


def _member(position: int, name: str, value: object, holder: Place, parts: dict[str, Part]) -> tuple[str, object]:
    """A name that no version describes is data too: an object may be keyed by a classified value."""
    place = holder.child(MAP_VALUE if holder.is_map else name)
    shown = displayed(value, place, parts.get(name) or parts.get(MAP_VALUE, {}))
    return f"(key {position})" if place.is_hidden and not place.fields else name, shown
