"""A Protobuf record as plain data, with its classified values hidden."""

import math
from contextlib import suppress
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from gatekeeper.contract.model.classification import Place
from gatekeeper.contract.model.fields import ITEM, MAP_KEY, MAP_VALUE
from gatekeeper.contract.model.protobuf import DECIMAL, WRAPPERS
from gatekeeper.contract.values import decimals, times
from gatekeeper.formats.protobuf.parsing import DAMAGED, set_aside
from gatekeeper.formats.protobuf.schema.types import is_map, item_type, map_parts, written_type
from gatekeeper.formats.protobuf.values import OF_MESSAGES, exact_decimal, key_text
from gatekeeper.formats.protocol import HIDDEN, escaped


def displayed(body: bytes, descriptor: Descriptor, place: Place) -> object:
    """Raises ValueError."""
    try:
        message = GetMessageClass(descriptor).FromString(body)
        return HIDDEN if place.is_hidden else _members(message, place)
    except (DecodeError, UnicodeDecodeError):
        raise ValueError(DAMAGED) from None


def _members(message: Any, place: Place) -> dict[str, object]:
    members: dict[str, object] = {}
    for field in type(message).DESCRIPTOR.fields:
        is_null = field.has_presence and not type(message).HasField(message, field.name)
        members[field.name] = None if is_null else _field(field, getattr(message, field.name), _place_of(field, place))
    for each in set_aside(message):
        data = escaped(each.data) if isinstance(each.data, bytes) else each.data
        is_shown = not place.is_guarded and isinstance(data, str | int)
        members[f"(field {each.field_number})"] = data if is_shown else HIDDEN
    return members


def _place_of(field: FieldDescriptor, holder: Place) -> Place:
    """Hidden if either its name or its number is a classified field's."""
    named = holder.child(field.name)
    names = {child.name for each in holder.fields for child in each.children if child.protobuf.number == field.number}
    others = [each for name in names - {field.name} for each in holder.child(name).fields]
    return Place([*named.fields, *others], named.is_guarded) if others and named.fields else named


def _field(field: FieldDescriptor, value: Any, place: Place) -> object:
    if place.is_hidden or (is_map(field) and place.child(MAP_KEY).is_hidden):
        return HIDDEN
    if is_map(field):
        inner, held = place.child(MAP_VALUE), map_parts(field)[1]
        return {key_text(key): _single(held, value[key], inner) for key in sorted(value, key=str)}
    if field.is_repeated:
        return [_single(field, each, place.child(ITEM)) for each in value]
    return _single(field, value, place)


def _single(field: FieldDescriptor, value: Any, place: Place) -> object:
    name = written_type(field)
    if name in ("message", "group"):
        return HIDDEN if place.is_hidden else _members(value, place)
    if place.holds_hidden:
        return HIDDEN
    if name in OF_MESSAGES:
        with suppress(ValueError):
            if name == DECIMAL:
                return decimals.shown(exact_decimal(value))
            return times.show(item_type(field), OF_MESSAGES[name](item_type(field), value))
        return _members(value, Place((), is_guarded=False))
    if field.enum_type:
        return found.name if (found := field.enum_type.values_by_number.get(value)) else value
    value = value.value if name in WRAPPERS else value
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no NaN.
    return escaped(value) if isinstance(value, bytes) else value
