"""`relationships` and `referentialIntegrity` to foreign keys."""

import re
from collections.abc import Callable
from dataclasses import replace

from gatekeeper.contract.model.fields import ITEM, Field, Kind, Path
from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.references import RUN_BY_CHECK, require_comparable
from gatekeeper.contract.model.rules import (
    DEFAULT_REFERENCE_GRACE_MS,
    ForeignKey,
    Offenders,
    Reference,
    Rule,
    Test,
    tolerates_none,
)
from gatekeeper.contract.odcs.custom import CustomProperties, read_custom
from gatekeeper.contract.odcs.rules.conditions import implied_rule, not_runnable, only_written
from gatekeeper.contract.odcs.rules.entries import SchemaObject
from gatekeeper.contract.odcs.rules.thresholds import file_thresholds, has_threshold, without_findings
from gatekeeper.contract.yaml.node import Node

TARGET_KEYS = ("to", "references", "mustExistIn")

_DOTTED = re.compile(r"[^\W\d][\w-]*(\.[\w-]+)+")
_FILE = re.compile(r"://|\.(ya?ml|json)$", re.IGNORECASE)


def relationship(node: Node, owner: SchemaObject, field: Field) -> Rule:
    def read() -> Reference:
        if (kind := node["type"].prose()).lower() not in ("", "foreignkey"):
            raise NotEnforceableError(f"the relationship type {kind!r} is not known")
        return _reference(owner, field, node["from"], node["to"])

    entry = without_findings(node) if node.context.is_registered else node
    custom = read_custom(entry, "rule", owner.declarations[field.path].custom)
    rule = implied_rule(node, field.path, "relationship", _test(node, owner, custom, read), "consistency")
    return replace(rule, severity=(entry["severity"] or custom["gatekeeper.severity"]).word() or rule.severity)


def integrity(node: Node, owner: SchemaObject, field: Field, custom: CustomProperties) -> Test:
    def read() -> Reference:
        arguments = node["arguments"]
        source = arguments["properties"] or arguments["from"]
        if _DOTTED.fullmatch(node["mustBe"].prose()):
            return _reference(owner, field, source, node["mustBe"])
        target = next((each[key] for each in (arguments, node) for key in TARGET_KEYS if each[key]), None)
        if not target:
            raise NotEnforceableError("it names no field to look in; set arguments.to to one, such as customers.id")
        reference = _reference(owner, field, source, target)
        thresholds, percent = file_thresholds(node) if has_threshold(node) else ((), False)
        return replace(reference, thresholds=thresholds, percent=percent)

    return _test(node, owner, custom, read)


def slashed_element(objects: list[SchemaObject], text: str) -> tuple[SchemaObject | None, Field | None]:
    """The object and the field that `schema/orders/properties/placed_at` names by their ids, or their names."""
    name, *steps = _slashed_steps(text.removeprefix("#"))
    owners = [each for each in objects if each.record.element_id == name]
    owners += [each for each in objects if name.lower() in each.names]
    if not owners:
        return None, None
    try:
        return owners[0], _field_at(owners[0], steps, ids_first=True)
    except NotEnforceableError:
        return owners[0], None


def _reference(owner: SchemaObject, field: Field, source: Node, target: Node) -> Reference:
    reads = [_own_path(owner, text) for text in _texts(source)] or [field.path] * bool(field.path)
    places = [_place(owner.siblings, text) for text in _texts(target)]
    if not reads or len(reads) != len(places) or len({(each[0], each[1]) for each in places}) != 1:
        raise NotEnforceableError(
            "from and to must name the same number of fields, and those of to must be in one object"
        )
    return Reference(tuple(reads), places[0][1], tuple(path for *_, path in places), places[0][0])


def _own_path(owner: SchemaObject, text: str) -> Path:
    if field := owner.record.lookup(text):
        return field.path
    _, name, path = _place(owner.siblings, text)
    if name != owner.table or not owner.record.find(path):
        raise NotEnforceableError(f"from names {text!r}, which is not a field of this object")
    return path


def _place(objects: list[SchemaObject], text: str) -> tuple[str, str, Path]:
    """Reads `customers.id` and `schema/customers/properties/id`, and what stands before `#`, which is never opened."""
    elsewhere, _, text = text.rpartition("#")
    is_slashed = "/" in text
    text = ".".join(_slashed_steps(text)) if is_slashed else text
    for known in () if elsewhere else objects:
        if (dotted := known.after_name(text)) is not None:
            steps = dotted.replace(ITEM, f".{ITEM}").split(".")
            return "", known.table, _field_at(known, steps, ids_first=is_slashed).path
    name, *steps = text.split(".")
    if not steps:
        raise NotEnforceableError(f"{text!r} must name an object and a field, such as customers.id")
    return elsewhere.strip(), name, tuple(steps)


def _field_at(owner: SchemaObject, steps: list[str], *, ids_first: bool) -> Field:
    """Each step is a property's name or its id."""
    found = owner.record
    for step in steps:
        found = found.by_name[ITEM] if found.type.kind is Kind.ARRAY and step != ITEM else found
        by_id = (each for each in found.children if each.element_id == step)
        named, identified = found.lookup(step), next(by_id, None)
        if not (child := (identified or named) if ids_first else (named or identified)):
            raise NotEnforceableError(f"{owner.table} has no field {'.'.join(steps)!r}")
        found = child
    return found


def _slashed_steps(text: str) -> list[str]:
    """The object, and then each property."""
    words = text.strip("/").removeprefix("schema/").replace("/items/properties/", "/properties/").split("/")
    return words[::2] if set(words[1::2]) <= {"properties"} else words


def _texts(node: Node) -> list[str]:
    node = without_findings(node)
    return [each.text() for each in (node.items() if node.is_list else [node] if node else [])]


def _test(node: Node, owner: SchemaObject, custom: CustomProperties, read: Callable[[], Reference]) -> Test:
    """`check` can run more of them than a topic can, as it is given the other object's file."""
    try:
        reference = read()
    except NotEnforceableError as reason:
        return not_runnable(node, reason)
    try:
        _require_enforceable(owner, reference)
    except NotEnforceableError as reason:
        return replace(only_written(node, f"{reason}{RUN_BY_CHECK}", expected=True), on_files=reference)
    written = replace(
        only_written(node, f"it needs another object's data{RUN_BY_CHECK}", expected=True), on_files=reference
    )
    key = ForeignKey(
        reference.reads, reference.to, custom.setting("referenceGrace", DEFAULT_REFERENCE_GRACE_MS), written
    )
    if not reference.thresholds or tolerates_none(reference.thresholds, percent=reference.percent):
        return key
    return owner.window(custom, Offenders(key, reference.percent), reference.thresholds)


def _require_enforceable(owner: SchemaObject, reference: Reference) -> None:
    known = next((each for each in owner.siblings if each.table == reference.target), None)
    if _FILE.search(reference.contract_id) or not (known or reference.contract_id):
        example = f"CONTRACT_ID#{reference.to.rpartition('#')[2]}"
        raise NotEnforceableError(f"its target is in no object of this contract; name another by its id, as {example}")
    require_comparable([*map(owner.record.at, reference.reads)])
