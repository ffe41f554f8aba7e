"""`customProperties`: Gatekeeper's settings, and the Avro hints that other tools write."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from typing import Any, Literal, TypeVar

from gatekeeper.contract.model.contract import Envelope, SubjectStrategy
from gatekeeper.contract.model.findings import Code
from gatekeeper.contract.model.literals import duration_ms, epoch_ms, flag
from gatekeeper.contract.model.protobuf import PROTOBUF_HINTS
from gatekeeper.contract.model.rules import LONGEST_REFERENCE_GRACE_MS, KeyFormat
from gatekeeper.contract.odcs import vocabulary
from gatekeeper.contract.values.calendars import active_hours, time_zone
from gatekeeper.contract.yaml.node import Node, suggestion

T = TypeVar("T")
Level = Literal["contract", "object", "field", "rule"]

EXACT_AVRO_HINTS = frozenset(
    "avroName avroSize avroUnion avroHasDefault avroSchema avroAttributes avroFieldAttributes".split()
)
AVRO_HINTS = EXACT_AVRO_HINTS | frozenset(
    "namespace avroNamespace avroType avroLogicalType avroDefault avroAliases precision scale values enum".split()
)


def _span_ms(text: str) -> int:
    length = duration_ms(text)
    if length < 1000:
        raise ValueError(f"{text!r} is shorter than a second")
    return length


def _reference_grace_ms(text: str) -> int:
    length = duration_ms(text)
    if length > LONGEST_REFERENCE_GRACE_MS:
        raise ValueError(f"{text!r} is longer than an hour, and all the records behind an orphan would wait that long")
    return length


def _is_second(first: str, second: str, text: str) -> bool:
    if text.strip().lower() not in (first, second):
        raise ValueError(f"{text!r} is neither {first} nor {second}")
    return text.strip().lower() == second


def _one_of(choices: type[StrEnum], text: str) -> StrEnum:
    if text.strip().lower() not in tuple(choices):
        raise ValueError(f"{text!r} is not one of {', '.join(choices)}")
    return choices(text.strip().lower())


def _subject_strategy(text: str) -> SubjectStrategy:
    """Also as Java's class name, and as librdkafka's clients spell it."""
    for strategy in SubjectStrategy:
        stem = strategy.lower().removesuffix("namestrategy")
        if re.fullmatch(f"{stem}(subject)?(name)?(strategy)?", re.sub(r".*\.|[\W_]", "", text.lower())):
            return strategy
    raise ValueError(f"{text!r} is not one of {', '.join(SubjectStrategy)}")


_ANYWHERE: tuple[Level, ...] = ("contract", "object", "field", "rule")
SETTINGS: dict[str, tuple[Callable[[str], Any], tuple[Level, ...]]] = {
    "gatekeeper.window": (_span_ms, _ANYWHERE),
    "gatekeeper.grace": (duration_ms, _ANYWHERE),
    "gatekeeper.timezone": (time_zone, _ANYWHERE),
    "gatekeeper.activeHours": (active_hours, _ANYWHERE),
    "gatekeeper.referenceGrace": (_reference_grace_ms, _ANYWHERE),
    "gatekeeper.duplicateHorizon": (_span_ms, _ANYWHERE),
    "gatekeeper.uniqueScope": (partial(_is_second, "topic", "partition"), ("contract", "object")),
    "gatekeeper.changelog": (flag, ("contract", "object")),
    "gatekeeper.unknownFields": (partial(_is_second, "allow", "reject"), ("contract", "object")),
    "gatekeeper.envelope": (partial(_one_of, Envelope), ("contract", "object")),
    "gatekeeper.subjectStrategy": (_subject_strategy, ("contract", "object")),
    "gatekeeper.eventTypeField": (str, ("contract", "object")),
    "gatekeeper.key": (str, ("object",)),
    "gatekeeper.keyFormat": (partial(_one_of, KeyFormat), ("contract", "object")),
    "gatekeeper.epochUnit": (str, ("field",)),
    "gatekeeper.meaning": (str, ("field",)),
    "gatekeeper.openValues": (flag, ("field",)),
    "gatekeeper.severity": (str, ("rule",)),
    "gatekeeper.noticePeriod": (duration_ms, ("contract", "object")),
    "gatekeeper.effectiveFrom": (epoch_ms, ("contract", "object")),
}
_MODELLED = SETTINGS.keys() | AVRO_HINTS | PROTOBUF_HINTS


@dataclass(frozen=True)
class CustomProperties:
    """One element's custom properties. Settings fall back on the enclosing element's."""

    owner: Node
    own: dict[str, Node]
    parent: "CustomProperties | None"

    def __getitem__(self, name: str) -> Node:
        return self.own[name] if name in self.own else Node(self.owner.context, None, name, self.owner.position)

    def nearest(self, name: str) -> Node:
        return self.parent.nearest(name) if self.parent and name not in self.own else self[name]

    def setting(self, name: str, default: T) -> T:
        parse, _ = SETTINGS[f"gatekeeper.{name}"]
        value: T | None = self.nearest(f"gatekeeper.{name}").parsed(parse)
        return default if value is None else value

    def notes(self, without: frozenset[str]) -> str:
        """What the element says for people: all that has no effect on schema or rules."""
        rest = {name: node.data() for name, node in self.own.items() if name not in _MODELLED}
        return self.owner.notes(without | {"customProperties"}) + json.dumps(rest, sort_keys=True)


def read_custom(owner: Node, level: Level, parent: CustomProperties | None) -> CustomProperties:
    own: dict[str, Node] = {}
    for place, name, value in custom_entries(owner["customProperties"]):
        if name.lower().startswith("gatekeeper."):
            if name in own:
                place.error(Code.DUPLICATE_KEY, f"{name} is set twice", "keep one of the two")
            _check_setting(place, name, value, level)
        elif name in EXACT_AVRO_HINTS and level in ("contract", "rule"):
            place.error(Code.INVALID_VALUE, f"{name} has no meaning on this {level}", "move it to a property")
        own[name] = value
    return CustomProperties(owner, own, parent)


def custom_entries(node: Node) -> list[tuple[Node, str, Node]]:
    """Where each name stands, the name, and its value."""
    if node.is_mapping and not node["property"]:
        node.warn(Code.NONSTANDARD, "customProperties is a mapping", "make it a list of {property, value} entries")
        return [(node[name], name, node[name]) for name in node.names()]
    entries = []
    for entry in node.mappings():
        entry.unknown_keys(vocabulary.CUSTOM_PROPERTY)
        name, value = entry["property"].prose(), entry["value"]
        entries.append((entry["property"], name, Node(node.context, value.tree, name, value.position)))
    return entries


def _check_setting(place: Node, name: str, value: Node, level: Level) -> None:
    if name not in SETTINGS:
        place.error(Code.UNKNOWN_SETTING, f"there is no setting {name!r}", suggestion(name, SETTINGS))
        return
    parse, levels = SETTINGS[name]
    if level not in levels:
        fix = f"move it to the {' or the '.join(levels)}"
        place.error(Code.UNKNOWN_SETTING, f"{name} has no meaning on this {level}", fix)
    elif not value:
        place.error(Code.MISSING_KEY, f"{name} has no value", "add one, or remove the setting")
    elif not (name == "gatekeeper.key" and value.is_list):
        value.parsed(parse)
