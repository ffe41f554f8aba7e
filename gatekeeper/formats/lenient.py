"""A topic's fields, loosened so that any value of the right type can be written. Rules then judge the rest."""

import json
from dataclasses import replace
from itertools import count

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import MAP_KEY, MAX_COMPARABLE_PRECISION, AvroDetail, Field, Kind, Type
from gatekeeper.formats.avro.schema.compiler import Compiled


def lenient(topic: Topic, *, keeps_defaults: bool) -> Topic:
    """Every field takes null, an enum takes any text, and a decimal as many digits as a column holds."""
    compiled = Compiled(topic.record)
    has_opaque = any(field.type.kind is Kind.OPAQUE for field in topic.record.walk())
    numbers = count()

    def detail(field: Field) -> AvroDetail:
        """An opaque type stays as strict as it was, so it takes its own copy of the types that it names."""
        if field.type.kind is not Kind.OPAQUE:
            return AvroDetail(time_text=field.avro.time_text)
        return AvroDetail(schema_json=json.dumps(compiled.standalone(field.path)))

    def loosened(field: Field) -> Field:
        if has_opaque:  # The copies keep their names, so the loosened types give up theirs.
            field = replace(field, type_name=f"Lenient{next(numbers)}", namespace="")
        return replace(
            field,
            type=roomy(field.type),
            required=field.path[-1:] in ((), (MAP_KEY,)),
            default_json=field.default_json if keeps_defaults else None,
            avro=detail(field),
            children=tuple(map(loosened, field.children)),
        )

    return replace(topic, record=loosened(topic.record))


def flagged(topic: Topic) -> Topic:
    """In Avro's own spellings. A boolean stands in for each opaque type, which has no spelling outside Avro."""

    def flag(field: Field) -> Field:
        if field.type.kind is Kind.OPAQUE:
            return replace(field, type=Type(Kind.BOOLEAN), avro=AvroDetail())
        type_, detail = replace(field.type, is_variable=False), replace(field.avro, time_text="")
        return replace(field, type=type_, epoch=None, avro=detail, children=tuple(map(flag, field.children)))

    return replace(topic, record=flag(topic.record))


def roomy(type_: Type) -> Type:
    if type_.kind is Kind.ENUM:
        return Type(Kind.STRING)
    if type_.kind is Kind.DECIMAL:
        return replace(type_, precision=max(type_.precision, MAX_COMPARABLE_PRECISION))
    if type_.kind is Kind.UNION:
        return replace(type_, symbols=tuple(each for each in type_.symbols if each != "null"))
    return type_
