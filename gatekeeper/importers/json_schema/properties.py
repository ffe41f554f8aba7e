"""Shapes to properties, at any depth."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from typing import Any

from gatekeeper.contract.model.fields import ITEM, MAP_KEY, MAP_VALUE, Path, show_path
from gatekeeper.contract.model.literals import first_few
from gatekeeper.contract.odcs.fields.personal import mark
from gatekeeper.errors import UsageError
from gatekeeper.importers.draft import Element, is_nameable, stated, typed
from gatekeeper.importers.json_schema import constraints
from gatekeeper.importers.json_schema.marks import MarkFinder
from gatekeeper.importers.json_schema.shape import ANY, Part, Shape, is_sound
from gatekeeper.importers.json_schema.source import SchemaSource

_MAX_LEVELS = 20
_MAX_PROPERTIES = 5_000
_MAX_CHARACTERS = 1_000_000
_PLACES_NAMED = 20
_BRANCHES = {"string": "string", "boolean": "boolean", "integer": "long", "number": "double"}
_CONTENTS = ("properties", "items", "additionalProperties", "patternProperties")
_UNHIDDEN = "That {} holds personal data: a field that a contract lacks is hidden only if it classifies another."


class Notes:
    """Sentences with `{}` for a place. Each is said once, with all its places."""

    def __init__(self) -> None:
        self._places: dict[str, dict[str, None]] = defaultdict(dict)

    def add(self, place: str, sentence: str) -> None:
        self._places[sentence][place] = None

    def sentences(self) -> list[str]:
        return [each.replace("{}", first_few([*places], _PLACES_NAMED), 1) for each, places in self._places.items()]


@dataclass
class Closure:
    """Whether one object's records refuse other members. A contract says that for all of them, or for none."""

    closed: list[str] = field(default_factory=list)
    open: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Spot:
    event_type: str = ""
    closure: Closure = field(default_factory=Closure)
    path: Path = ()
    around: tuple[frozenset[int], ...] = ()
    """The parts that describe each container around it."""
    is_compared: bool = False
    """Whether `uniqueItems` compares it, which two spellings of one time would upset."""

    def __str__(self) -> str:
        return ".".join(filter(None, (self.event_type, show_path(self.path)))) or "the document"

    def within(self, step: str) -> "Spot":
        return replace(self, path=(*self.path, step))


class PropertyDrafter:
    def __init__(self, source: SchemaSource) -> None:
        self._source = source
        self.left_out, self.assumed = Notes(), Notes()
        self._marks = MarkFinder(source)
        self._properties = self._characters = 0

    def record(self, shape: Shape, spot: Spot) -> Element:
        """The keys of an object with properties. Empty if it has none that a contract can describe."""
        names = list(dict.fromkeys(name for each in shape.take("properties") for name in each))
        required = {name for each in shape.take("required") for name in each if isinstance(name, str)}
        spot = replace(spot, around=(*spot.around, _identity(shape)))
        members, is_whole = [], True
        for name in [*names, *sorted(required - {*names})]:
            inner, place = Shape(self._source, _schemas_of(name, shape.parts)), spot.within(name)
            if not is_nameable(name):
                self.left_out.add(repr(str(place)), "The field {}: a contract can't use that name.")
            elif element := self._element(inner, place):
                members.append({"name": name} | self._with_presence(element, inner, place, name in required))
                continue
            is_whole &= not inner.kinds
            if not spot.path and self._marks.within(_schemas_of(name, shape.parts)):
                self.left_out.add(str(place), _UNHIDDEN)
        limits = shape.holders("additionalProperties")
        if any(each["additionalProperties"] not in (True, False, {}) for each in limits):
            self.left_out.add(str(spot), "The schema for the other members of {} (additionalProperties).")
        refusing = [each for each in limits if each["additionalProperties"] is False]
        is_closed = is_whole and any(not each.get("patternProperties") for each in refusing)
        spot.closure.closed += [str(spot)] * bool(refusing)
        spot.closure.open += [str(spot)] * (bool(members) and not is_closed)
        return stated(properties=members)

    def described(self, shape: Shape) -> Element:
        """The nearest part speaks first: a use of a definition says more than the definition."""
        description, title = (next(iter(shape.take(key)), "").strip() for key in ("description", "title"))
        return stated(businessName=title, description=description)

    def finish(self, shape: Shape, spot: Spot) -> None:
        for sentence in shape.rest():
            self.left_out.add(str(spot), sentence)

    def _with_presence(self, element: Element, shape: Shape, spot: Spot, is_required: bool) -> Element:
        """A contract doesn't tell null from absent, and its `required` forbids both."""
        if is_required and "null" not in shape.kinds:
            return {key: element[key] for key in element if key.endswith("Type")} | {"required": True} | element
        if is_required:
            self.left_out.add(str(spot), "That {} must be present: it may be null, which to a contract is the same.")
        elif "null" not in shape.kinds:
            self.left_out.add(str(spot), "That {} can't be null: it may be absent, which to a contract is the same.")
        return element

    def _element(self, shape: Shape, spot: Spot) -> Element:
        """Empty if no type of a contract takes all its values."""
        if not (element := self._typed(shape, spot)):
            if shape.kinds == ANY:  # That may be for want of a reference.
                self.finish(shape, spot)
            return {}
        element |= self.described(shape) | stated(deprecated=any(shape.take("deprecated")))
        element |= stated(classification=mark(shape.classification(), self._left_out_mark(shape, element)))
        if all(map(_is_plain, examples := [each for group in shape.take("examples") for each in group])):
            element |= stated(examples=examples)
        else:
            self.left_out.add(str(spot), "The examples of {}.")
        self.finish(shape, spot)
        contents = {key: element.pop(key) for key in ("properties", "items", "map") if key in element}
        self._count(element)
        return element | contents

    def _left_out_mark(self, shape: Shape, element: Element) -> str:
        """What the element doesn't describe can only be hidden with the whole of it."""
        lost: list[Any] = [branches for _, _, branches in shape.choices]
        described = {each["name"] for each in element.get("properties", ())}
        for part in shape.parts:
            members = part["properties"] if is_sound(part, "properties") else {}
            lost += [schema for name, schema in members.items() if name not in described]
            lost += [part.get("prefixItems")] + ([] if "items" in element else [part.get("items")])
            if "map" not in element:
                patterns = part["patternProperties"] if is_sound(part, "patternProperties") else {}
                lost += [*patterns.values(), part.get("additionalProperties"), part.get("propertyNames")]
        return self._marks.within(lost)

    def _typed(self, shape: Shape, spot: Spot) -> Element:
        leave_out, assume = partial(self.left_out.add, str(spot)), partial(self.assumed.add, str(spot))
        kinds = shape.kinds - {"null"}
        if shape.kinds == ANY and len(implied := shape.implied_kinds) == 1:
            assume(f"The type of {{}} is {min(implied)}, as its keywords suggest. The schema allows any other too.")
            kinds = frozenset(implied)
        if kinds == {"string"}:
            return constraints.text(shape, leave_out, assume, may_be_time=not spot.is_compared)
        if kinds and kinds <= {"integer", "number"}:
            return constraints.numeric(shape, leave_out, assume)
        if kinds == {"boolean"}:
            return typed("boolean") | constraints.listed(shape, leave_out)
        if not kinds:
            leave_out("The field {}: the schema allows it no value" + (" but null." if shape.kinds else "."))
            return {}
        if kinds & {"object", "array"} and kinds - {"object", "array"}:
            leave_out("The field {}, with all that is said of it: no one type takes all its values.")
            return {}
        if shape.values is not None:
            leave_out("The allowed values of {}: they are not single values of one type.")
        if kinds <= {"object", "array"}:
            return self._container(shape, spot, kinds)
        branches = ",".join(name for kind, name in _BRANCHES.items() if kind in kinds)
        if "integer" in kinds:
            constraints.assume_number(assume, is_whole="number" not in kinds)
        hint = {"property": "avroType", "value": f"union<{branches}>"}
        return typed("string" if "string" in kinds else "number") | {"customProperties": [hint]}

    def _container(self, shape: Shape, spot: Spot, kinds: frozenset[str]) -> Element:
        element: Element = {}
        if _identity(shape) in spot.around:
            reason = "it contains itself"
        elif len(spot.path) >= _MAX_LEVELS:
            reason = "it nests too deeply"
        elif len(kinds) > 1:
            reason = "it may be an object or an array"
        else:
            reason = "the schema gives them no one type"
            has_fields = any(part["properties"] for part in shape.parts if is_sound(part, "properties"))
            element = (self._array if "array" in kinds else self._object if has_fields else self._map)(shape, spot)
        if element:
            return element
        for keyword in (*_CONTENTS, "required"):
            shape.take(keyword)
        self.left_out.add(str(spot), f"The contents of {{}}, where any object or array passes: {reason}.")
        return typed(max(kinds))

    def _object(self, shape: Shape, spot: Spot) -> Element:
        members = self.record(shape, spot)
        return members and typed("object") | members

    def _array(self, shape: Shape, spot: Spot) -> Element:
        spot = replace(spot, around=(*spot.around, _identity(shape)))
        by_position = [part for part in shape.parts if "prefixItems" in part or isinstance(part.get("items"), list)]
        if by_position:
            self.left_out.add(str(spot), "The schemas for each position of {}.")
        items = Shape(self._source, [part["items"] for part in shape.holders("items") if part not in by_position])
        is_unique = any(part.get("uniqueItems") is True for part in shape.parts)
        if not (entry := self._entry(items, replace(spot.within(ITEM), is_compared=is_unique))):
            return {}
        options = constraints.sizes(shape, "minItems", "maxItems", partial(self.left_out.add, str(spot)))
        # Objects that differ only in a null would be taken for equal.
        if not is_unique or (
            entry["logicalType"] not in ("object", "array", "map") and "customProperties" not in entry
        ):
            options |= stated(uniqueItems=any(shape.take("uniqueItems")))
        return typed("array", **options) | {"items": entry}

    def _map(self, shape: Shape, spot: Spot) -> Element:
        spot = replace(spot, around=(*spot.around, _identity(shape)))
        leave_out = partial(self.left_out.add, str(spot))
        keys = [{"type": "string"}, *([] if self._source.is_draft_4 else shape.take("propertyNames"))]
        values: list[Any] = []
        for part in shape.parts:
            patterns = part["patternProperties"] if is_sound(part, "patternProperties") else {}
            if len(patterns) == 1 and part.get("additionalProperties") is False:
                keys.append({"pattern": next(iter(patterns))})
                values += patterns.values()
            elif patterns:
                leave_out("The patternProperties of {}, and what is said of its other members.")
            elif is_sound(part, "additionalProperties"):
                values.append(part["additionalProperties"])
        for keyword in _CONTENTS:
            shape.take(keyword)
        if not values or not (value := self._entry(Shape(self._source, values), spot.within(MAP_VALUE))):
            return {}
        key = self._element(Shape(self._source, keys), replace(spot.within(MAP_KEY), is_compared=True))
        options = constraints.sizes(shape, "minProperties", "maxProperties", leave_out)
        return typed("map", **options) | {"map": {"key": key or typed("string"), "value": value}}

    def _entry(self, shape: Shape, spot: Spot) -> Element:
        if shape.kinds == ANY and not shape.implied_kinds:
            self.finish(shape, spot)
            return {}
        element = self._element(shape, spot)
        return element and ({"required": False} if "null" in shape.kinds else {}) | element

    def _count(self, element: Element) -> None:
        self._properties += 1
        self._characters += len(str(element))
        if self._properties > _MAX_PROPERTIES or self._characters > _MAX_CHARACTERS:
            size = f"{_MAX_PROPERTIES:,} fields" if self._properties > _MAX_PROPERTIES else "1 MB"
            raise UsageError(f"the schema is too large to import: with its references written out, it has over {size}")


def _is_plain(example: object) -> bool:
    """A number such as 1e999999 would be written out in full."""
    return isinstance(example, str | bool) or (
        isinstance(example, int | Decimal) and constraints.exact(example) is not None
    )


def _identity(shape: Shape) -> frozenset[int]:
    return frozenset(id(part[key]) for part in shape.parts for key in _CONTENTS if isinstance(part.get(key), dict))


def _schemas_of(name: str, parts: list[Part]) -> list[Any]:
    """A part that doesn't list the member may still say what all others must be."""
    found = []
    for part in parts:
        if is_sound(part, "properties") and name in part["properties"]:
            found.append(part["properties"][name])
        elif is_sound(part, "additionalProperties") and not part.get("patternProperties"):
            found.append(part["additionalProperties"])
    return found
