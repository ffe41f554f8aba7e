"""Promises that stand outside `quality`, or beside a rule, and are only written. `coverage` lists each."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from gatekeeper.contract.model.calendars import Schedule
from gatekeeper.contract.model.fields import Field, Path
from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.literals import TRUE_WORDS
from gatekeeper.contract.model.rules import Age, Rule, Test, Window
from gatekeeper.contract.odcs import vocabulary
from gatekeeper.contract.odcs.fields.personal import is_masked
from gatekeeper.contract.odcs.fields.properties import Declaration
from gatekeeper.contract.odcs.rules.calendars import read_schedule
from gatekeeper.contract.odcs.rules.conditions import implied_rule, not_runnable, only_written
from gatekeeper.contract.yaml.node import RULES_BELONG, Node

_MASK = "a mask hides the values in Gatekeeper's own output; the valid topic and dead letters carry the original bytes"
_VALUE_EXT = "ODCS doesn't say what valueExt means, so only the longer of value and valueExt is enforced"


def written_promise(node: Node, path: Path, name: str, reason: str, dimension: str = "conformity") -> Rule:
    return implied_rule(node, path, name, only_written(node, reason, expected=True), dimension)


def unknown_promises(node: Node, known: Collection[str], path: Path) -> list[Rule]:
    """Nothing tells a remark under an unknown key from a misplaced or misspelled rule, so all are listed."""
    rules = []
    for key in filter(node.__getitem__, node.unknown_keys(known)):
        if place := RULES_BELONG.get(key):
            test = not_runnable(node[key], f"{key} is only read {place}, so move it there", warns=False)
            rules.append(implied_rule(node[key], path, key, test, "conformity"))
        else:
            rules.append(written_promise(node[key], path, key, f"ODCS has no key {key!r} here, so it is ignored"))
    return rules


def element_promises(field: Field, declared: Declaration) -> Iterator[Rule]:
    node, path = declared.node, field.path
    yield from unknown_promises(node, vocabulary.PROPERTY if path else vocabulary.OBJECT, path)
    if is_masked(declared.custom["mask"]):
        yield written_promise(declared.custom["mask"], path, "mask", _MASK)
    if path and node["partitioned"].prose().lower() in TRUE_WORDS:
        yield written_promise(node["partitioned"], path, "partitioned", "how records are partitioned is not checked")
    if path and node["encryptedName"].prose():
        yield written_promise(
            node["encryptedName"], path, "encryptedName", "whether a value is encrypted is not checked"
        )


def unenforced_parts(node: Node, known: Collection[str], test: Test) -> tuple[Rule, ...]:
    """The keys of an entry under `quality` or `slaProperties` that are only written."""
    is_age = isinstance(test, Window) and isinstance(test.measure, Age)
    reasons = dict.fromkeys(("schedule", "scheduler"), _why_unscheduled(node, test))
    reasons["valueExt"] = _VALUE_EXT if is_age else "ODCS doesn't say what valueExt means, so only value is enforced"
    stated = [key for key, reason in reasons.items() if reason and key in known and node[key].unless_blank()]
    return (
        *(written_promise(node[key], (), key, reasons[key], "timeliness") for key in stated),
        *unknown_promises(node, known, ()),
    )


def _why_unscheduled(node: Node, test: Test) -> str:
    if not isinstance(test, Window):
        return "the rule is checked all the time, and not on a schedule"
    try:
        read_schedule(node)
    except NotEnforceableError as reason:
        return f"{reason}, so the rule is judged on every window"
    return "" if isinstance(test.calendar.edges, Schedule) else "the rule is judged at its own time of day"


def with_unenforced_parts(rules: Iterable[Rule]) -> Iterator[Rule]:
    for rule in rules:
        yield rule
        yield from (replace(each, id=f"{rule.id}.{each.id}", path=rule.path) for each in rule.unenforced_parts)
