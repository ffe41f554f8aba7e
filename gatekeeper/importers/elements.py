"""Parts of a draft that several importers write, and trying one out before it is kept."""

import re
from collections.abc import Collection
from decimal import Decimal

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.names import AVRO_NAME, legal_name
from gatekeeper.contract.odcs.fields.personal import mark
from gatekeeper.contract.odcs.read import read_contract
from gatekeeper.contract.odcs.rules.references import RUN_BY_CHECK
from gatekeeper.importers.draft import Draft, Element
from gatekeeper.importers.render import render

_REFERENCE_STEP = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


def stated(**keys: object) -> Element:
    return {key: value for key, value in keys.items() if value}


def typed(logical: str, physical: str = "", **options: object) -> Element:
    return stated(logicalType=logical, physicalType=physical, logicalTypeOptions=options)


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


def why_unenforceable(properties: Collection[Element], *, rule: Element | None = None) -> str:
    """Why these properties, or a rule on them, couldn't be enforced. Empty if they could."""
    legal = [each | {"physicalName": legal_name(wire_name(each))} for each in properties]
    trial = {"name": "trial", "properties": legal or [{"name": "_", "logicalType": "string"}]}
    found = read_contract(render(Draft("trial", [trial | stated(quality=rule and [rule])])), {}).findings
    blocking = (each for each in found if each.severity == "error" or each.code is Code.NOT_ENFORCED)
    return next((each.message.rpartition("not enforced: ")[2].removesuffix(RUN_BY_CHECK) for each in blocking), "")


def classify(element: Element, classification: str) -> None:
    if found := mark(element.get("classification", ""), classification):
        element["classification"] = found
