"""A contract's text to its model and findings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from semver import Version

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import Code, Finding, RefusalError
from gatekeeper.contract.model.references import resolved
from gatekeeper.contract.odcs import vocabulary
from gatekeeper.contract.odcs.custom import read_custom
from gatekeeper.contract.odcs.event_types import by_topic
from gatekeeper.contract.odcs.recognition import not_odcs_shaped, other_format, recognise
from gatekeeper.contract.odcs.rules.service_levels import read_service_levels, stated_levels
from gatekeeper.contract.odcs.rules.unenforced import unknown_promises
from gatekeeper.contract.odcs.servers import file_server_promises
from gatekeeper.contract.odcs.support import read_support
from gatekeeper.contract.odcs.topics import read_objects, read_topic, settle_ids
from gatekeeper.contract.yaml import tree
from gatekeeper.contract.yaml.node import Context, Node, suggestion

STATUSES = ("proposed", "draft", "active", "deprecated", "retired")

_MODELLED = frozenset({"id", "version", "status", "schema", "slaProperties", "slaDefaultElement", "info"})


@dataclass(frozen=True)
class ReadResult:
    findings: list[Finding]
    contract: DataContract | None = None
    """None if there is any error."""
    variables: dict[str, str] = field(default_factory=dict)
    """The ones that the contract used, with their values."""
    is_other_format: bool = False
    """Whether the text doesn't even set out to be an ODCS v3 contract."""


def read_contract(text: str, variables: Mapping[str, str], *, is_registered: bool = False) -> ReadResult:
    context = Context(variables, is_registered=is_registered)
    try:
        parsed = tree.parse(text)
        root = Node(context, parsed, "the contract", parsed.position)
        recognise(root)
    except RefusalError as refusal:
        finding = other_format(text, refusal.finding)
        return ReadResult([finding], is_other_format=finding.code is Code.NOT_ODCS)
    contract = None
    try:
        contract = resolved(_contract(root), lambda _: ())
    except RefusalError as refusal:
        context.findings.append(refusal.finding)
    if context.withheld:  # Other findings may only be the work of the missing values.
        return ReadResult(sorted(set(context.withheld)), None, context.used_variables)
    # An anchor's text is read once for each alias, and reported once.
    findings = sorted(set(context.findings))
    if all(finding.severity != "error" for finding in findings):
        return ReadResult(findings, contract, context.used_variables)
    return ReadResult(not_odcs_shaped(root, findings) or findings, None, context.used_variables)


def _contract(root: Node) -> DataContract:
    ignored = unknown_promises(root, vocabulary.CONTRACT, ())
    info = root["info"]
    if info:
        info.warn(Code.NONSTANDARD, "info is not an ODCS key", "use the top-level id, name, version and team instead")
    custom = read_custom(root, "contract", None)
    objects = read_objects(root)
    levels, promises = read_service_levels(root)
    # A major's timing is the whole contract's, so the most cautious object decides.
    notices = [each.custom.nearest("gatekeeper.noticePeriod") for each in objects]
    starts = [node for each in objects if (node := each.custom.nearest("gatekeeper.effectiveFrom"))]
    version = root["version"] or info["version"]
    name = (root["name"] or info["title"]).text()
    identity = _id(root, name)
    return DataContract(
        id=identity,
        name=name or identity,
        version=_version(version),
        status=_status(root["status"]),
        owner=_owner(root["team"]) or _owner_name(info["owner"]) or "unowned",
        topics=by_topic(
            [replace(read_topic(each, levels), service_levels=(*stated_levels(root, each),)) for each in objects],
            root.context,
        ),
        promises=settle_ids([*promises, *ignored, *file_server_promises(root)], root.context),
        notice_ms=max((node.parsed(literals.duration_ms) or 0 for node in notices), default=0),
        effective_from_ms=max((node.parsed(literals.epoch_ms) or 0 for node in starts), default=None),
        notes=custom.notes(_MODELLED) + info.notes({"version"}),
        support=read_support(root["support"]),
        positions={key: root[key].position for key in root.names()}
        | {node.key: node.position for node in (*notices, *starts) if node}
        | {"version": version.position},
    )


def _id(root: Node, name: str) -> str:
    if root["id"].unless_blank():
        return root["id"].name()
    if not name:
        root.error(Code.MISSING_KEY, "the contract has no id", "add an id that will never change")
    elif not root["info"]:
        root.warn(Code.NONSTANDARD, "the contract has no id, so its name is used as one", "add an id")
    return name


def _version(node: Node) -> Version:
    node = node.unless_blank()
    text = node.name()
    if Version.is_valid(text):
        return Version.parse(text)
    try:
        version = Version.parse(text.lstrip("vV"), optional_minor_and_patch=True)
    except ValueError:
        if not node:
            node.error(Code.MISSING_KEY, "the contract has no version", "add version: 1.0.0")
        elif text:
            node.error(Code.INVALID_VERSION, f"{text!r} is not a semantic version", "use three numbers, such as 1.0.0")
        return Version(0)
    node.warn(Code.INVALID_VERSION, f"the version {text!r} is read as {version}", f"write {version}")
    return version


def _status(node: Node) -> str:
    status = node.word() or "active"
    if status not in STATUSES:
        fix = suggestion(status, STATUSES) or f"use one of {', '.join(STATUSES)}"
        node.warn(Code.NONSTANDARD, f"the status {status!r} is not in ODCS, and is treated as active", fix)
    return status


def _owner(team: Node) -> str:
    if team.is_mapping:
        team.needs_api((3, 1), "team as an object")
    members = team["members"] if team.is_mapping else team
    for member in members.items() if members.is_list else []:
        if "owner" in member["role"].prose().lower().split() and not member["dateOut"]:
            return member["username"].prose() or member["name"].prose()
    return _owner_name(team)


def team_name(team: Node) -> str:
    """Its own name, or else its owner's."""
    return _owner_name(team) or _owner(team)


def _owner_name(node: Node) -> str:
    return node["name"].prose() or node.prose()
