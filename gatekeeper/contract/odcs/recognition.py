"""Whether a text is an ODCS v3 contract at all. If not, one finding says what it is, and how to get one."""

import re

from gatekeeper.contract.model.findings import Code, Finding, Position, RefusalError, error
from gatekeeper.contract.yaml.node import Node

_IMPORT = "draft a contract from it with `gatekeeper import FILE`"
_WAY_IN = (
    "draft a contract with `gatekeeper import` from the topic (topic:NAME), its Avro schema, SQL or dbt, then add "
    "rules with `gatekeeper edit add-rule`; or start from contracts/orders.odcs.yaml in Gatekeeper's repository"
)
# Neither is YAML, as a rule: SQL has colons in its comments, and Avro may have Java's comments.
_OTHER_TEXTS = {
    re.compile(r"^[ \t]*create\s+(\w+\s+){0,4}table\s", re.IGNORECASE | re.MULTILINE): "SQL",
    re.compile(r'"type"\s*:\s*"record"'): "an Avro schema",
}
_ODCS_KEY = re.compile(r"""\b(apiVersion|kind)["']?\s*:\s*["']?(v\d|DataContract)|^schema:""", re.MULTILINE)
_API_VERSION = re.compile(r"v?(\d{1,4})(?:\.(\d{1,4}))?(\.\d+)?")
_FEW_FINDINGS = 4


def recognise(root: Node) -> None:
    """Raises RefusalError for another kind of file, and notes the ODCS version of a contract."""
    kind, api = root["kind"], root["apiVersion"]
    is_declared = kind.prose().lower() == "datacontract"
    if not is_declared and (kind or not root["schema"].is_list):
        if what := _importable(root):
            raise RefusalError(root.position, Code.NOT_ODCS, f"this looks like {what}, not an ODCS contract", _IMPORT)
        if kind.prose():
            message = f"the kind is {kind.prose()!r}, not DataContract, so this is not an ODCS contract"
            raise RefusalError(kind.position, Code.NOT_ODCS, message, _WAY_IN)
        message = "this is not an ODCS contract" if root else "the file is empty"
        raise RefusalError(root.position, Code.NOT_ODCS, message, _WAY_IN)
    if not kind:
        root.warn(Code.NONSTANDARD, "kind is missing", "add kind: DataContract")
    version = _API_VERSION.fullmatch(api.prose().lower())
    if not version:
        api.warn(Code.NONSTANDARD, "apiVersion is missing or unknown, so v3.2.0 is assumed", "set it to v3.2.0")
    elif version[1] not in ("2", "3"):
        message = f"the apiVersion is {api.prose()}, not a version such as v3.2.0, so this is not an ODCS contract"
        raise RefusalError(api.position, Code.NOT_ODCS, message, _WAY_IN)
    elif version[1] != "3":
        message = f"ODCS {api.prose()} is not supported"
        raise RefusalError(api.position, Code.NOT_ODCS, message, "move the contract to v3.0, v3.1 or v3.2")
    else:
        root.context.api_version = (3, int(version[2] or 0))
        if root.context.api_version > (3, 2):
            api.warn(Code.NONSTANDARD, f"ODCS {api.prose()} is newer than Gatekeeper knows, and is read as v3.2")


def _importable(root: Node) -> str:
    if root["dataContractSpecification"] or (root["models"] and root["info"]):
        return "a Data Contract Specification file"
    if root["models"].is_list:
        return "a dbt file"
    if root["fields"] and root["type"].prose() == "record":
        return "an Avro schema"
    return "a table contract" if root["columns"].is_list and root["name"] else ""


def other_format(text: str, refusal: Finding) -> Finding:
    """Where a file is in a format that isn't YAML, saying so helps more than naming its first odd character."""
    if refusal.fix != _IMPORT and not _ODCS_KEY.search(text):
        for pattern, what in _OTHER_TEXTS.items():
            if pattern.search(text):
                return error(Position(), Code.NOT_ODCS, f"this looks like {what}, not an ODCS contract", _IMPORT)
    return refusal


def not_odcs_shaped(root: Node, findings: list[Finding]) -> list[Finding]:
    """For a text with errors that shares only a few words with ODCS: one finding, to stand for all of them."""
    fields = (field for each in _entries(root["schema"]) for field in _entries(each["properties"]))
    if any(field["logicalType"] or field["physicalType"] for field in fields):
        return []
    if root["apiVersion"].prose().lower().lstrip("v").startswith("3") and len(findings) <= _FEW_FINDINGS:
        return []
    message = "this is not laid out as ODCS is: schema must list objects whose properties each have a logicalType"
    return [error(root["schema"].position, Code.NOT_ODCS, message, _WAY_IN)]


def _entries(node: Node) -> list[Node]:
    return node.items() if node.is_list else [node, *(node[name] for name in node.names())]
