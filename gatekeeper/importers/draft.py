"""What every importer returns, and the parts of it that several of them write."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.names import AVRO_NAME, legal_name
from gatekeeper.contract.odcs.fields.personal import mark

Element = dict[str, Any]
"""One mapping of an ODCS document, as plain data. A number that must stay exact is a `Decimal`."""

_REFERENCE_STEP = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
# Such a name would be read as a variable, as a step of a path, or as several columns.
_UNNAMEABLE = re.compile(r"|\*|\^.*\$|gatekeeper\..*|\[\]|\{(key)?\}|.*\$\{.*|\s.*|.*\s")


class Remarked(dict[str, Any]):
    """An element that is written with a comment above it."""

    def __init__(self, element: Element, remark: str) -> None:
        super().__init__(element)
        self.remark = remark


class Templated(str):
    """Text whose `${NAME}` are meant as variables. In any other text they are written so that they stay text."""


class AboutTopic(str):
    """An assumption about the topic's name, which is void once the user gives one."""


@dataclass
class Draft:
    name: str
    """The contract's id, unless the user gives one."""
    objects: list[Element]
    """The entries of `schema`: one for each topic."""
    header: Element = field(default_factory=dict)
    """Other top-level keys, such as `description`, `team`, `roles`, `servers` and `slaProperties`."""
    left_out: list[str] = field(default_factory=list)
    """One sentence for each thing in the source that has no meaning on a topic, or that ODCS can't express."""
    assumed: list[str] = field(default_factory=list)
    """One sentence for each choice that the source left open."""


def stated(**keys: object) -> Element:
    return {key: value for key, value in keys.items() if value}


def typed(logical: str, physical: str = "", **options: object) -> Element:
    return stated(logicalType=logical, physicalType=physical, logicalTypeOptions=options)


def kafka_servers(format_: str) -> list[Element]:
    return [{"server": "kafka", "type": "kafka", "host": Templated("${KAFKA_BOOTSTRAP_SERVERS}"), "format": format_}]


def is_nameable(name: str) -> bool:
    """Whether a contract can have a JSON member of this name."""
    return name.isprintable() and not _UNNAMEABLE.fullmatch(name)


def can_name_types(field: Sequence[str], values: Collection[str]) -> bool:
    """A setting spells the field with dots between its steps, and no two objects may have one type name."""
    is_plain = all(map(is_nameable, [*field, *values])) and not any("." in step or "[]" in step for step in field)
    return is_plain and len({*map(legal_name, values)}) == len(values)


def topic_named_after(type_name: str) -> str:
    """`OrderPlaced` gives `order-placed`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", type_name).lower()[:249]


def named_object(name: str) -> Element:
    topic = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    return {"name": name} | stated(physicalName=topic != name and topic)


def named_property(name: str, siblings: Collection[Element], *, avro: bool = True) -> Element:
    """JSON takes any name, so renaming a field there would miss it."""
    taken = {wire_name(each) for each in siblings if each["name"] != name}
    wire = name if not avro or AVRO_NAME.fullmatch(name) else legal_name(name)
    while wire in taken:
        wire += "_"
    return {"name": name} | stated(physicalName=wire != name and wire)


def wire_name(element: Element) -> str:
    return str(element.get("physicalName", element["name"]))


def custom(element: Element, name: str) -> Any:
    return next((each["value"] for each in element.get("customProperties", ()) if each["property"] == name), None)


def add_custom(element: Element, name: str, value: object) -> None:
    others = [each for each in element.get("customProperties", []) if each["property"] != name]
    element["customProperties"] = [*others, {"property": name, "value": value}]


def reference(*steps: str) -> str:
    """`object.field`, in the few characters that the standard allows there."""
    return ".".join(step if _REFERENCE_STEP.fullmatch(step) else legal_name(step) for step in steps)


def value_of(element: Element, text: str) -> object:
    """A literal as the YAML type that suits the property. One that doesn't suit it stays text, and is refused later."""
    logical = element.get("logicalType")
    try:
        if logical == "boolean":
            return text == "1" if text in ("0", "1") else literals.flag(text)
        return number(text) if logical in ("integer", "number") else text
    except ValueError:
        return text


def number(text: str) -> Decimal:
    return Decimal(literals.show_number(literals.number(text)))


def allowed(element: Element, texts: Collection[str]) -> list[Element]:
    return [{"value": value} for value in dict.fromkeys(value_of(element, text) for text in texts)]


def classify(element: Element, classification: str) -> None:
    if found := mark(element.get("classification", ""), classification):
        element["classification"] = found
