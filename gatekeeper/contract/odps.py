"""An Open Data Product Standard file to the contracts that its product relies on."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gatekeeper.contract.model.findings import Code, Finding, RefusalError
from gatekeeper.contract.model.product import Dependency, Product
from gatekeeper.contract.odcs.custom import custom_entries
from gatekeeper.contract.odcs.read import team_name
from gatekeeper.contract.yaml import tree
from gatekeeper.contract.yaml.node import Context, Node, suggestion
from gatekeeper.contract.yaml.source import decode

FIELDS = "gatekeeper.fields"

_VERSION = re.compile(r"[v^~]?(\d{1,9})(?:\.(\d{1,9}|[x*]))?(?:\.(?:\d{1,9}|[x*])(?:[-+]\S+)?)?")


class ProductResult(NamedTuple):
    errors: list[Finding]
    product: Product | None = None
    """None if there is any error."""


def read_product(data: bytes, variables: Mapping[str, str]) -> ProductResult:
    context = Context(variables)
    try:
        parsed = tree.parse(decode(data).text)
        product = _product(Node(context, parsed, "the product", parsed.position))
    except RefusalError as refusal:
        return ProductResult([refusal.finding])
    errors = sorted({each for each in (*context.withheld, *context.findings) if each.severity == "error"})
    return ProductResult(errors, None if errors else product)


def _product(root: Node) -> Product:
    kind = _at(root, "kind").prose()
    if _plain(kind) != "dataproduct" and (kind or not (_at(root, "inputPorts") or _at(root, "outputPorts"))):
        message = f"the kind is {kind!r}, not DataProduct" if kind else "this is not an ODPS data product"
        raise RefusalError(root.position, Code.NOT_ODPS, message, "start it with kind: DataProduct")
    if not (name := _at(root, "name").text() or _at(root, "id").text()):
        root.error(Code.MISSING_KEY, "the product has no name", "add name or id")
    dependencies = () if _at(root, "status").word() == "retired" else tuple(_dependencies(root))
    return Product(name, team_name(_at(root, "team")), dependencies)


def _dependencies(root: Node) -> Iterator[Dependency]:
    for port in _at(root, "inputPorts").mappings("name"):
        yield _dependency(port, "contractId", _fields(port))
    for port in _at(root, "outputPorts").mappings("name"):
        for contract in _at(port, "inputContracts").mappings("id"):
            yield _dependency(contract, "id", _fields(contract) or _fields(port))


def _dependency(node: Node, id_key: str, fields: tuple[str, ...]) -> Dependency:
    if not (place := _at(node, id_key).unless_blank()):
        node.error(Code.MISSING_KEY, f"this entry has no {id_key}", "add the id of the contract that it reads")
    return Dependency(place.text(), _at(node, "version").unless_blank().parsed(_major) or "", fields)


def _major(text: str) -> str:
    found = _VERSION.fullmatch(text.strip().lower())
    if found and int(found[1]):
        return str(int(found[1]))
    if found and (found[2] or "").isdecimal():
        return f"0.{int(found[2])}"
    raise ValueError(f"{text!r} is not a contract's version, such as 1.2.0")


def _fields(port: Node) -> tuple[str, ...]:
    names: list[str] = []
    for place, name, value in custom_entries(_at(port, "customProperties")):
        if name.lower() in (FIELDS, "fields"):
            listed = [each.text() for each in value.items()] if value.is_list else re.split("[,;\n]", value.text())
            names += map(str.strip, listed)
        elif name.lower().startswith("gatekeeper."):
            place.error(Code.UNKNOWN_SETTING, f"there is no setting {name!r}", suggestion(name, [FIELDS]))
    return tuple(filter(None, names))


def _at(node: Node, key: str) -> Node:
    """A port that is overlooked for its spelling would be broken without a word."""
    return node[next((name for name in node.names() if _plain(name) == _plain(key)), key)]


def _plain(word: str) -> str:
    return re.sub(r"[\s_-]", "", word.lower())
