"""A JSON Schema to a draft that accepts what the schema accepts, except where it says otherwise."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from gatekeeper.contract.model.fields import Path, show_path
from gatekeeper.contract.model.literals import first_few
from gatekeeper.contract.odcs.fields.personal import PUBLIC, RESTRICTED, marked
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Draft, Element, add_custom, can_name_types, kafka_servers, named_object
from gatekeeper.importers.json_schema.properties import PropertyDrafter, Spot
from gatekeeper.importers.json_schema.shape import Shape, is_sound
from gatekeeper.importers.json_schema.source import Schema, SchemaSource

_ENVELOPE = {"before", "after", "op", "source"}


def json_schema_draft(schema: Schema, topic: str, references: Mapping[str, Schema] | None = None) -> Draft:
    """`topic` also names the object, unless there are event types. Raises UsageError."""
    with _within_depth():
        return _draft(SchemaSource(schema, references or {}), topic)


def json_types_draft(types: Mapping[str, tuple[Schema, Mapping[str, Schema]]], field: Path, topic: str) -> Draft:
    """From each event type's own schema and references, by the value that `field` has in its documents."""
    draft = Draft(topic, [], {"servers": kafka_servers("json")})
    add_custom(draft.header, "gatekeeper.eventTypeField", show_path(field))
    draft.assumed.append(f"The field {show_path(field)} names each document's event type, and must be there.")
    for name, (schema, references) in types.items():
        source = SchemaSource(schema, references)
        with _within_depth():
            drafter, shape = PropertyDrafter(source), Shape(source, [schema, _tag(field, name)])
            draft.objects.append({"name": name, "physicalName": topic} | _object(drafter, shape, Spot(name)))
        draft.left_out += drafter.left_out.sentences()
        draft.assumed += drafter.assumed.sentences()
    return draft


def marked_names(schema: object) -> dict[str, str]:
    """The classification of each property that is marked as personal, wherever in the schema it stands."""
    found: dict[str, str] = {}
    for name, inner in schema.items() if isinstance(schema, dict) else ():
        own = (
            {key: inner[key] for key in inner if key.startswith(("x-", "confluent:"))}
            if isinstance(inner, dict)
            else {}
        )
        found |= {name: mark} if (mark := marked("", [own])) not in ("", PUBLIC) else {}
    for inner in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ():
        found |= marked_names(inner)
    return found


@contextmanager
def _within_depth() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise UsageError("the schema nests too deeply to be imported") from None


def _tag(field: Path, value: str) -> Schema:
    if not field:
        return {"enum": [value]}
    return {"type": "object", "properties": {field[0]: _tag(field[1:], value)}, "required": [field[0]]}


def _draft(source: SchemaSource, name: str) -> Draft:
    drafter, root = PropertyDrafter(source), Shape(source, [source.root])
    named = named_object(name)
    topic = named.get("physicalName", name)
    if "object" not in root.kinds:
        raise UsageError("the schema doesn't describe an object, but each record of a JSON topic must be one")
    draft = Draft(topic, [], {"servers": kafka_servers("json")})
    if root.kinds != {"object"}:
        draft.assumed.append("Each document is an object. The schema allows other values too.")
    if found := next(_event_types(source, root), None):
        field, shapes = found
        add_custom(draft.header, "gatekeeper.eventTypeField", field)
        draft.assumed.append(f"The field {field} names each document's event type, and must be there.")
        for value, shape in shapes.items():
            draft.objects.append({"name": value, "physicalName": topic} | _object(drafter, shape, Spot(value)))
    elif _members(root).keys() >= _ENVELOPE:
        row = Shape(source, _members(root)["after"])
        draft.objects = [named | _object(drafter, row, Spot(), envelope="debezium")]
        draft.left_out.append("The fields of Debezium's envelope: the properties are those of the table's row.")
    else:
        draft.objects = [named | _object(drafter, root, Spot())]
    draft.left_out += drafter.left_out.sentences()
    draft.assumed += drafter.assumed.sentences()
    return draft


def _object(drafter: PropertyDrafter, shape: Shape, spot: Spot, envelope: str = "") -> Element:
    if not (members := drafter.record(shape, spot)):
        causes = " ".join(
            [*(each.replace("{}", str(spot), 1) for each in shape.rest()), *drafter.left_out.sentences()][:3]
        )
        raise UsageError(
            "the schema lists no property that a contract can describe" + (causes and f". Left out: {causes}")
        )
    element = {"logicalType": "object"} | drafter.described(shape)
    if (found := shape.classification()) not in ("", PUBLIC):
        element["tags"] = ["pii" if found == "pii" else RESTRICTED]
    if envelope:
        add_custom(element, "gatekeeper.envelope", envelope)
    closure = spot.closure
    if closure.closed and not closure.open:
        add_custom(element, "gatekeeper.unknownFields", "reject")
    for place in closure.closed if closure.open else ():
        cause = f"gatekeeper.unknownFields would also reject what the schema allows in {first_few(closure.open)}"
        drafter.left_out.add(place, f"That {{}} has no other members (additionalProperties): {cause}.")
    if shape.values is not None:
        drafter.left_out.add(str(spot), "The allowed values of {}: they are not single values of one type.")
    drafter.finish(shape, spot)
    return element | members


def _members(shape: Shape) -> dict[str, list[Any]]:
    members: dict[str, list[Any]] = {}
    for part in shape.parts:
        for name, schema in part["properties"].items() if is_sound(part, "properties") else ():
            members.setdefault(name, []).append(schema)
    return members


def _event_types(source: SchemaSource, root: Shape) -> Iterator[tuple[str, dict[str, Shape]]]:
    """Each field whose value tells which branch of a choice a document takes, with the shape for each value."""
    for holder, keyword, branches in root.choices:
        members = [_members(Shape(source, [branch])) for branch in branches]
        for field in members[0]:
            lists = [_names(Shape(source, each.get(field, []))) for each in members]
            values = [value for each in lists for value in each]
            if all(lists) and can_name_types([field], values):
                shapes = {}
                for branch, names in zip(branches, lists, strict=True):
                    for value in names:
                        tag = _tag((field,), value)
                        shapes[value] = Shape(source, [branch, source.root, tag], frozenset({(id(holder), keyword)}))
                yield field, shapes


def _names(shape: Shape) -> list[str]:
    values = shape.values or []
    return values if all(isinstance(each, str) for each in values) else []
