"""The places in a contract's text that state a field's rules, each read back into the words of `add-rule`."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from gatekeeper.contract.model.fields import NUMBERS
from gatekeeper.contract.model.findings import Position
from gatekeeper.contract.model.rules import Operator
from gatekeeper.contract.odcs.rules.entries import with_unit
from gatekeeper.contract.odcs.vocabulary import RULE_MEANING
from gatekeeper.contract.yaml.node import Node
from gatekeeper.edit.document import TreePath
from gatekeeper.edit.rule_entries import range_in
from gatekeeper.edit.subject import RuleSubject
from gatekeeper.edit.words import ARGUMENTS, BOUNDS, METRICS, OPTIONS, SIZES, duration_word, number_word

_FLAGS = {"required": "nullValues", "unique": "duplicateValues"}
_TOGETHER = (BOUNDS, SIZES[:2], SIZES[2:4], SIZES[4:])
_LABELS = ("id", "description", "severity")
_SETTINGS = ("gatekeeper.window", "gatekeeper.duplicateHorizon")


@dataclass(frozen=True)
class Statement:
    key: str
    """What it stands under, such as `quality` or `required`."""
    nodes: tuple[Node, ...]
    """Several where they make one range."""
    steps: tuple[TreePath, ...]
    """To each node, from the field or, for a service level, from the top."""
    words: dict[str, str]
    """Without its meaning if words can't say all of that. Its other labels and settings are never among them."""

    @property
    def positions(self) -> set[Position]:
        return {node.position for node in self.nodes}

    @property
    def name(self) -> str:
        """It stays the same when other lines change, and not when its own do."""
        content = [self.key, *([node.key, node.data()] for node in self.nodes)]
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]

    def part_at(self, position: Position) -> "Statement":
        """Of a range, the one bound that stands there, with the flag that ODCS v3.0 puts beside it."""
        stem = next(node.key for node in self.nodes if node.position == position).lower().removeprefix("exclusive")
        kept = [(node, steps) for node, steps in zip(self.nodes, self.steps, strict=True) if stem in node.key.lower()]
        if not any(node.prose() in ("true", "false") for node, _ in kept):
            kept = [(node, steps) for node, steps in kept if node.position == position]
        return replace(self, nodes=tuple(node for node, _ in kept), steps=tuple(steps for _, steps in kept))

    def paths(self, subject: RuleSubject) -> list[TreePath]:
        start = () if self.key == "slaProperties" else subject.path_to(subject.node)
        return [(*start, *steps) for steps in self.steps]


def statements(subject: RuleSubject) -> Iterator[Statement]:
    """With all of the contract's service levels. What a field's type or its primary key implies has none."""
    node = subject.node
    for key, metric in _FLAGS.items():
        if node[key].flag():
            yield Statement(key, (node[key],), ((key,),), {"metric": metric})
    if enum := node["enum"]:
        values = _listed(enum, "value")
        words = {"metric": "invalidValues", "validValues": values} if values else {}
        yield Statement("enum", (enum,), (("enum",),), words)
    yield from _options(node["logicalTypeOptions"], is_number=subject.field.type.kind in NUMBERS)
    for entry in _entries(node["quality"]):
        yield replace(entry, words=_quality(entry.nodes[0], odcs_3_0=subject.is_odcs_3_0))
    for entry in _entries(node["relationships"]):
        yield replace(entry, words=_relationship(entry.nodes[0]))
    for entry in _entries(subject.root["slaProperties"]):
        yield replace(entry, words=_freshness(entry.nodes[0]))


def _entries(listed: Node) -> Iterator[Statement]:
    for index, item in enumerate(listed.items() if listed.is_list else ()):
        yield Statement(listed.key, (item,), ((listed.key, index),), {})


def _options(options: Node, *, is_number: bool) -> Iterator[Statement]:
    groups = (next((group for group in _TOGETHER if name in group), (name,)) for name in options.names())
    for group in dict.fromkeys(groups):
        words = {name: options[name].verbatim() or "" for name in group if options[name]}
        steps = tuple((options.key, name) for name in words)
        nodes = tuple(options[name] for name in words)
        # ODCS v3.0 puts `exclusiveMinimum: true` beside `minimum`.
        for flag in [name for name in words if name.startswith("exclusive") and words[name] in ("true", "false")]:
            bound = flag.removeprefix("exclusive").lower()
            if words.pop(flag) == "true" and bound in words:
                words[flag] = words.pop(bound)
        if group == ("pattern",):
            words |= {"metric": "invalidValues"}
        if group[0] not in (*OPTIONS, "pattern"):
            words = {}
        elif group[0] not in ("format", "pattern") and (is_number or group != BOUNDS):
            words = {name: _if_readable(number_word, text) for name, text in words.items()}
        if any(words.keys() >= {*side} for side in (BOUNDS[:2], BOUNDS[2:])):  # No range has two bounds on one side.
            for node, step in zip(nodes, steps, strict=True):
                yield Statement(options.key, (node,), (step,), {node.key: words[node.key]} if node.key in words else {})
        else:
            yield Statement(options.key, nodes, steps, words)


def _quality(entry: Node, *, odcs_3_0: bool) -> dict[str, str]:
    settings, arguments = _settings(entry), entry["arguments"]
    labels = {"severity": settings.get("gatekeeper.severity", "")}
    labels = _filled(labels | _filled({key: entry[key].prose() for key in _LABELS}))
    words = {key: entry[key].prose() for key in entry.names() if key in RULE_MEANING - {"id", "type", "arguments"}}
    if metric := words.pop("rule" if odcs_3_0 else "metric", ""):
        words["metric"] = metric.replace("duplicateCount", "duplicateValues")
    words |= {key: _listed(arguments[key]) or arguments[key].verbatim() or "" for key in arguments.names()}
    is_known = words.keys() <= {"metric", "query", "unit", *ARGUMENTS, *Operator} and all(words.values())
    is_known &= ("query" in words) != (words.get("metric") in METRICS) and not entry["validValues"]
    if not is_known or len(words.keys() & set(Operator)) != 1 or entry["type"].prose() in ("text", "custom"):
        return labels
    words |= {key: _if_readable(number_word, words[key]) for key in words.keys() & set(Operator)}
    if bounds := range_in(words.get("query", ""), odcs_3_0=odcs_3_0):
        words = bounds | {key: text for key, text in words.items() if key != "query"}
    return words | labels | _filled({key: settings.get(key, "") for key in _SETTINGS})


def _relationship(entry: Node) -> dict[str, str]:
    if not entry["to"].prose() or entry["from"] or entry["severity"]:
        return {}
    return _filled({"to": entry["to"].prose(), "severity": _settings(entry).get("gatekeeper.severity", "")})


def _freshness(entry: Node) -> dict[str, str]:
    if entry["property"].prose() != "freshness" or entry["valueExt"]:
        return {}
    labels = {key: entry[key].prose() for key in ("id", "description")}
    age = with_unit(entry["value"].prose(), entry["unit"].prose())
    return _filled({"freshness": _if_readable(duration_word, age), **labels})


def _if_readable(spell: Callable[[str], str], text: str) -> str:
    with suppress(ValueError):
        return spell(text)
    return text


def _settings(entry: Node) -> dict[str, str]:
    listed = entry["customProperties"]
    return {each["property"].prose(): each["value"].prose() for each in listed.items()} if listed.is_list else {}


def _listed(node: Node, key: str = "") -> str:
    """As a word's value. Empty for what is no list of single values."""
    items = [each[key] if each.is_mapping else each for each in node.items()] if node.is_list else []
    if not items or any(each.is_list or each.tree is None for each in items):
        return ""
    return json.dumps([each.verbatim() for each in items], ensure_ascii=False)


def _filled(words: dict[str, str]) -> dict[str, str]:
    return {key: text for key, text in words.items() if text}
