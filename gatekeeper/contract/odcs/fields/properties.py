"""An object's properties to a tree of fields."""

import json
import re
from dataclasses import dataclass, replace

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import (
    CONTAINERS,
    ITEM,
    MAP_KEY,
    MAP_VALUE,
    MAX_LEVELS,
    REPEATED_STEPS,
    TEXTS,
    TIMES,
    Field,
    Kind,
    Path,
    Type,
)
from gatekeeper.contract.model.findings import Code, RefusalError
from gatekeeper.contract.model.literals import FALSE_WORDS, TRUE_WORDS
from gatekeeper.contract.model.names import AVRO_NAME, legal_name
from gatekeeper.contract.odcs import vocabulary
from gatekeeper.contract.odcs.custom import CustomProperties, read_custom
from gatekeeper.contract.odcs.fields.avro_hints import with_avro_detail
from gatekeeper.contract.odcs.fields.epoch_unit import with_epoch_unit
from gatekeeper.contract.odcs.fields.personal import is_classified, is_marked_personal, is_public
from gatekeeper.contract.odcs.fields.types import CONTENTS_KEYS, read_physical, read_type, without_contents
from gatekeeper.contract.values.defaults import avro_default
from gatekeeper.contract.values.physical_types import PRIMITIVES, PhysicalType, parse_physical
from gatekeeper.contract.yaml import tree
from gatekeeper.contract.yaml.node import Node, suggestion

# Keys whose meaning is in the model; whatever else an element says is kept as its notes.
_MODELLED = frozenset(
    "physicalName logicalType physicalType logicalTypeOptions required primaryKey primaryKeyPosition unique "
    "properties items map quality enum description deprecated relationships".split()
)
# To polars the first two select many columns, and the last are the service's own.
_UNADDRESSABLE = re.compile(r"\*|\^.*\$|gatekeeper\.(now|filler)", re.DOTALL)
_RESERVED_TYPE_NAMES = PRIMITIVES | {"record", "enum", "array", "map", "union", "fixed", "error", "request"}


@dataclass(frozen=True)
class Declaration:
    """Where a field was written, for the rules that are read from the same place."""

    node: Node
    custom: CustomProperties
    physical: PhysicalType


def listed(node: Node) -> list[Node]:
    """The entries of a list, which may be written inside a string as in "['a', 'b']"."""
    if not node or node.is_list or not node.prose().startswith("["):
        return node.items()
    try:
        inner = Node(node.context, tree.parse(node.prose()), node.key, node.position)
    except RefusalError:
        node.error(Code.INVALID_VALUE, f"{node.key} is not a list", "write it as [a, b]")
        return []
    return [replace(item, position=node.position) for item in inner.items()]


def allowed_values(declared: Declaration) -> list[Node]:
    entries = listed(declared.node["enum"] or declared.custom["enum"])
    return [entry["value"] if entry.is_mapping else entry for entry in entries]


def is_addressable(name: str) -> bool:
    """Whether a JSON topic's contract can have a field of this name."""
    is_plain = bool(name) and name == name.strip() and name.isprintable()
    return is_plain and name not in REPEATED_STEPS and not _UNADDRESSABLE.fullmatch(name)


class FieldReader:
    def __init__(self, *, is_avro: bool, any_names: bool, is_personal: bool) -> None:
        """`is_personal` is a mark on the object or its contract, which covers each field that isn't public."""
        self._is_avro = is_avro
        self._avro_names = is_avro and not any_names
        self._is_personal = is_personal
        self.declarations: dict[Path, Declaration] = {}

    def record(self, node: Node, custom: CustomProperties, name: str) -> Field:
        self.declarations[()] = Declaration(node, custom, PhysicalType())
        record = self._described(node, custom, Field((), Type(Kind.RECORD)), name)
        namespace = record.namespace or _namespace(custom.nearest("avroNamespace") or custom.nearest("namespace"))
        record = replace(record, namespace=namespace, children=self._properties(node, custom, record))
        return with_avro_detail(record, custom, avro_topic=self._is_avro)

    def _properties(self, node: Node, custom: CustomProperties, parent: Field) -> tuple[Field, ...]:
        demanded = node["logicalTypeOptions"]["required"]
        required = {entry.text(): entry for entry in demanded.items()}
        fields: dict[str, Field] = {}
        names = set()
        for entry in node["properties"].mappings("name"):
            name, label = self._wire_name(entry), entry["name"].text()
            names |= {name, label}
            if name in fields:
                message = f"{name!r} is already a field, on line {fields[name].position.line}"
                entry["name"].error(Code.DUPLICATE_NAME, message, "rename one of the two")
            elif name:
                is_required = entry["required"].flag() or entry["primaryKey"].flag() or required.keys() & {name, label}
                if field := self._field(entry, custom, parent, name, required=bool(is_required)):
                    fields[name] = field
        for name in required.keys() - names:
            required[name].error(Code.UNKNOWN_FIELD, f"there is no property {name!r}", suggestion(name, names))
        return tuple(fields.values())

    def _wire_name(self, node: Node) -> str:
        place = node["physicalName"].unless_blank() or node["name"].unless_blank()
        name = place.name()
        if not place:
            node.error(Code.MISSING_KEY, "this property has no name", "add name, set to the field's name")
        elif name in REPEATED_STEPS or (name and self._avro_names and not AVRO_NAME.fullmatch(name)):
            fix = f"set physicalName: {legal_name(name)}"
            place.error(Code.INVALID_NAME, f"{name!r} is not a legal Avro name", fix)
        elif _UNADDRESSABLE.fullmatch(name):
            place.error(Code.INVALID_NAME, f"the field name {name!r} is reserved", "rename the field")
        return name

    def _field(self, node: Node, outer: CustomProperties, parent: Field, name: str, *, required: bool) -> Field | None:
        path = (*parent.path, name)
        if sum(step not in REPEATED_STEPS for step in path) > MAX_LEVELS or len(path) > 2 * MAX_LEVELS:
            message = f"properties nest more than {MAX_LEVELS} levels deep"
            raise RefusalError(node.position, Code.FILE_TOO_DEEP, message, "flatten them")
        node.unknown_keys(vocabulary.PROPERTY)
        custom = read_custom(node, "field", outer)
        physical = read_physical(node, custom)
        if not (found := read_type(node, custom, physical)):
            return None
        self.declarations[path] = Declaration(node, custom, physical)
        inherited = parent.type_name if name in REPEATED_STEPS else name
        allows_null = found.kind is Kind.UNION and "null" in found.symbols
        is_open = custom["gatekeeper.openValues"].flag()
        if is_open is None:  # It is natural to put it on an array, though the list is its items'.
            is_open = name in REPEATED_STEPS and parent.has_open_values
        field = Field(path, found, required and not allows_null, has_open_values=is_open, hidden=parent.hidden)
        field = with_epoch_unit(field, physical, custom["gatekeeper.epochUnit"], node["logicalTypeOptions"])
        field = self._described(node, custom, field, node["name"].text() or inherited)
        if found.kind in CONTAINERS:
            children = self._children(node, custom, field, physical)
            type_ = without_contents(node, found, physical) if children is None else found
            field = replace(field, children=children or (), type=type_)
        _check_contents(node, found)
        if found.kind is Kind.ENUM:
            field = _enum(self.declarations[path], field)
        return _with_default(with_avro_detail(field, custom, avro_topic=self._is_avro), custom["avroDefault"])

    def _described(self, node: Node, custom: CustomProperties, field: Field, name: str) -> Field:
        is_covered = self._is_personal and len(field.path) == 1 and not is_public(node)
        is_personal = bool(field.path) and (is_covered or is_marked_personal(node))
        options = node["logicalTypeOptions"]
        zone, has_offset = options["defaultTimezone"].parsed(_zone_name), options["timezone"].prose().lower()
        enum_notes = [entry.notes({"value"}) for entry in listed(node["enum"]) if set(entry.names()) - {"value"}]
        return replace(
            field,
            label=node["name"].text(),
            element_id=node["id"].prose(),
            type_name=type_name(name),
            namespace=_namespace(custom["avroNamespace"] or custom["namespace"]),
            aliases=_aliases(custom["avroAliases"]),
            timezone=zone or "UTC",
            stated_zone=zone or "UTC" * (field.type.kind is Kind.TIME and has_offset in TRUE_WORDS),
            zoneless=field.type.kind is Kind.TIME and has_offset in FALSE_WORDS,
            time_format=options["format"].prose() if field.type.kind in TIMES else "",
            description=node["description"].paragraphs(),
            meaning=custom["gatekeeper.meaning"].text(),
            classification=node["classification"].prose().lower(),
            hidden=field.hidden or is_personal or is_classified(node, custom["mask"]),
            deprecated=bool(node["deprecated"].flag()),
            notes=custom.notes(_MODELLED) + json.dumps(enum_notes),
            position=node.position,
        )

    def _children(
        self, node: Node, custom: CustomProperties, field: Field, physical: PhysicalType
    ) -> tuple[Field, ...] | None:
        """None when the container doesn't say what it holds."""
        if field.type.kind is Kind.RECORD:
            return self._properties(node, custom, field) if node["properties"].data() else None
        if field.type.kind is Kind.ARRAY:
            contents = {
                ITEM: _contents(node, node["items"]) or _implied(node, _vector_element(node) or physical.contents)
            }
        else:
            node["map"].unknown_keys(("key", "value"))
            values = _contents(node, node["map"]["value"]) or _implied(node, _map_values(custom) or physical.contents)
            contents = {MAP_KEY: _element(node["map"]["key"]) or _implied(node, "string"), MAP_VALUE: values}
        if not all(contents.values()):
            return None
        children = []
        for step, place in contents.items():
            if not place.is_mapping:
                place.error(Code.INVALID_VALUE, f"{place.key} must be a mapping", "write {logicalType: string}")
            # Unlike a property, an item is only nullable where the contract says so.
            elif child := self._field(place, custom, field, step, required=place["required"].flag() is not False):
                children.append(child)
                if step == MAP_KEY and child.type.kind not in TEXTS:
                    place.error(Code.UNKNOWN_TYPE, "a map's keys must be strings", "use an array of objects instead")
        return tuple(children) if len(children) == len(contents) else None


def _check_contents(node: Node, found: Type) -> None:
    """Contents that the type has no place for would be lost, and their rules with them."""
    read = CONTENTS_KEYS.get(found.kind)
    if read and not node[read].data():
        read = "properties"
    for key in CONTENTS_KEYS.values():
        if key != read and node[key].data():
            fix = f"remove {key}, or correct the logicalType"
            node[key].error(Code.INVALID_VALUE, f"the type {found} can't have {key}", fix)


def _contents(node: Node, stated: Node) -> Node:
    properties = node["properties"]
    if properties.data() and not stated.data():
        assert properties.tree
        properties.warn(
            Code.NONSTANDARD, "these properties are read as those of each entry", "move them under items or map.value"
        )
        return _stand_in(properties, "properties", properties.tree)
    return _element(stated)


def _element(node: Node) -> Node:
    """What an array or a map holds, which people also write as a bare type or as a list of one."""
    if not node.data():
        return replace(node, tree=None)
    if node.is_list and len(node.items()) == 1:
        node.warn(Code.NONSTANDARD, f"{node.key} is a list of one entry", "remove the '- '")
        node = node.items()[0]
    if isinstance(node.tree, tree.Scalar) and node:
        node.warn(Code.NONSTANDARD, f"{node.key} should be a mapping, not a bare type", "write {logicalType: ...}")
        return _stand_in(node, "physicalType", node.tree)
    return node


def _stand_in(place: Node, key: str, value: tree.Tree) -> Node:
    mapping = tree.Mapping(place.position, {key: value}, {key: place.position})
    return Node(place.context, mapping, "items", place.position)


def _implied(node: Node, physical_type: str) -> Node:
    """Stands in for contents that only a type name such as array<string> describes."""
    found = parse_physical(physical_type)
    if not found.type or (found.type.kind in CONTAINERS and not found.contents) or found.type.kind is Kind.RECORD:
        return Node(node.context, None, "items", node.position)
    return _stand_in(node, "physicalType", tree.Scalar(node.position, physical_type, quoted=True))


def _vector_element(node: Node) -> str:
    if "vector" not in (node["logicalType"].word(), node["physicalType"].word().partition("(")[0]):
        return ""
    return "double" if node["logicalTypeOptions"]["elementType"].word() == "float64" else "float"


def _map_values(custom: CustomProperties) -> str:
    values = custom["values"]
    if values.is_list or values.prose().startswith("["):
        spelled = f"union<{','.join(item.text() or 'null' for item in listed(values))}>"
    else:
        spelled = values.text()
    if spelled and not parse_physical(spelled).type:
        values.error(Code.UNKNOWN_TYPE, "values must name Avro's primitive types", "describe them under map.value")
    return spelled


def type_name(text: str) -> str:
    name = legal_name(text)
    return f"{name}_" if name in _RESERVED_TYPE_NAMES else name


def _namespace(node: Node) -> str:
    return ".".join(legal_name(part) for part in node.text().split(".") if part)


def _zone_name(text: str) -> str:
    literals.zone(text.strip())
    return text.strip()


def _aliases(node: Node) -> tuple[str, ...]:
    entries = listed(node) if node.is_list or node.prose().startswith("[") else [node] if node else []
    for entry in entries:
        if not all(map(AVRO_NAME.fullmatch, entry.text().split("."))):
            entry.error(Code.INVALID_NAME, f"the alias {entry.text()!r} is not a legal Avro name")
    return tuple(entry.text() for entry in entries)


def _enum(declared: Declaration, field: Field) -> Field:
    node, entries = declared.node, allowed_values(declared)
    for rule in node["quality"].mappings():
        entries = entries or listed(rule["arguments"]["validValues"] or rule["validValues"])
    symbols = tuple(dict.fromkeys(entry.text() for entry in entries if entry))
    illegal = [symbol for symbol in symbols if not AVRO_NAME.fullmatch(symbol)]
    if illegal or not symbols:
        cause = f"{illegal[0]!r} is not a legal Avro symbol" if illegal else "it lists no values"
        fix = "rename the value" if illegal else "list them under enum"
        node["physicalType"].warn(Code.ASSUMED_TYPE, f"this enum becomes a string, because {cause}", fix)
        return replace(field, type=Type(Kind.STRING))
    business_name = node["businessName"].prose()
    name = type_name(business_name) if AVRO_NAME.fullmatch(business_name) else field.type_name
    return replace(field, type=Type(Kind.ENUM, symbols=symbols), type_name=name)


def _with_default(field: Field, node: Node) -> Field:
    if node.tree is None:
        return field
    try:
        default = avro_default(field, node.data() if node.is_list or node.is_mapping else node.exact_text())
    except ValueError as fault:
        node.error(Code.INVALID_DEFAULT, f"avroDefault: {fault}", "correct the default or the type")
        return field
    return field if default is None else replace(field, default_json=json.dumps(default))
