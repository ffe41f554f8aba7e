"""A topic's fields, loosened so that any value of the right type can be written. Rules then judge the rest."""

from dataclasses import replace

from gatekeeper.contract.fields import MAP_KEY, MAX_COMPARABLE_PRECISION, Field, Kind, Type
from gatekeeper.contract.model import Topic


def lenient(topic: Topic, *, keeps_defaults: bool) -> Topic:
    """Every field takes null, an enum takes any text, and a decimal as many digits as a column holds."""

    def loosened(field: Field) -> Field:
        return replace(
            field,
            type=_widened(field.type),
            required=field.path[-1:] in ((), (MAP_KEY,)),
            default_json=field.default_json if keeps_defaults else None,
            children=tuple(map(loosened, field.children)),
        )

    return replace(topic, record=loosened(topic.record))


def _widened(type_: Type) -> Type:
    if type_.kind is Kind.ENUM:
        return Type(Kind.STRING)
    if type_.kind is Kind.DECIMAL:
        return replace(type_, precision=max(type_.precision, MAX_COMPARABLE_PRECISION))
    if type_.kind is Kind.UNION:
        return replace(type_, symbols=tuple(each for each in type_.symbols if each != "null"))
    return type_
