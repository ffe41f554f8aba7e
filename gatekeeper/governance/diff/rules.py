"""Two versions of a topic's rules, compared by what they let through and not by how they are spelled."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

from gatekeeper.contract.model.contract import Topic
from gatekeeper.contract.model.fields import Path, Value
from gatekeeper.contract.model.literals import show_duration, show_number
from gatekeeper.contract.model.rules import (
    Bound,
    Check,
    Condition,
    FitsPrecision,
    ForeignKey,
    Key,
    Matches,
    Milestone,
    Never,
    OneOf,
    OnlyWritten,
    Present,
    RecordKey,
    Retention,
    Rule,
    Window,
)
from gatekeeper.engine.rules.violations import demand
from gatekeeper.governance.changes import Change, ChangeCode
from gatekeeper.governance.diff.new_fields import added_ancestor, passes_old_records
from gatekeeper.governance.diff.watches import watch_adjustments, watched

_Part = Condition | Key | ForeignKey


@dataclass(frozen=True)
class _Demand:
    """One indivisible thing that a rule asks."""

    rule: Rule
    condition: _Part

    @property
    def paths(self) -> tuple[Path, ...]:
        return self.rule.test.reads

    def __str__(self) -> str:
        if isinstance(self.condition, Key):
            return f"{self.condition.name} must be unique within {show_duration(self.condition.horizon())}"
        if isinstance(self.condition, ForeignKey):
            return f"{self.condition.fields} must be in {self.condition.to}"
        return f"{self.rule.field_name or 'a record'} {demand(Check((), (self.condition,)))}"


_Demands = dict[Hashable, _Demand]
"""By slot."""


def rule_changes(old: Topic, new: Topic) -> Iterator[Change]:
    if old.rejects_unknown_fields != new.rejects_unknown_fields:
        code = ChangeCode.RULE_ADDED if new.rejects_unknown_fields else ChangeCode.RULE_REMOVED
        outcome = "rejected" if new.rejects_unknown_fields else "allowed"
        yield Change(code, new.position, f"unknown fields are now {outcome}")
    # The topic's cleanup policy is not in the contract, so both cases count.
    differs = any(each.active_rules(compacted=True) != each.active_rules(compacted=False) for each in (old, new))
    for compacted in (False, True) if differs else (False,):
        old_rules, new_rules = (
            [rule for rule in topic.active_rules(compacted=compacted) if _comparable(rule, topic, old, new)]
            for topic in (old, new)
        )
        before, after = _blocking(old_rules), _blocking(new_rules)
        yield from _blocking_changes(old, new, before, after, _demands(rule for rule in new_rules if not rule.blocks))
        yield from _opening_changes(old, new, before, after)
        yield from _scope_changes(old, new, before, after)
        yield from _watch_changes(new, old_rules, new_rules, before, after)


def rule_labels(rules: Iterable[Rule]) -> set[Hashable]:
    """What the rules ask and say of themselves, however the demands are spelled or grouped."""
    return {
        (rule.path, part, rule.id if rule.named else "", rule.dimension, rule.severity, rule.notes.strip("{}"))
        for rule in rules
        for part in (_parts(rule) if isinstance(rule.test, Check | Key) else [rule.test])
    }


def _comparable(rule: Rule, topic: Topic, old: Topic, new: Topic) -> bool:
    """Leaves out what a change to the field itself already reports."""
    if isinstance(rule.test, OnlyWritten | RecordKey | Retention | Milestone):
        return False
    if rule.blocks and old.primary_key != new.primary_key and topic.forbids_updates(rule):
        return False
    if rule.blocks and rule.test == Check(rule.path, (Present(),)):
        before, after = old.record.find(rule.path), new.record.find(rule.path)
        if before and after and before.required != after.required:
            return False
    for path in rule.test.reads:
        before, after = old.record.find(path), new.record.find(path)
        if not after or (before and str(before.type) != str(after.type)):
            return False
        if (added := added_ancestor(path, old.record, new.record)) and not added.may_be_absent:
            return False
    return True


def _slot(path: Path, condition: _Part) -> Hashable:
    """Demands in one slot are stricter or looser forms of each other."""
    match condition:
        case Key():
            return frozenset(condition.reads)
        case ForeignKey():
            return condition.reads, condition.to
        case Bound():
            return path, condition.of, condition.side, condition.day_start
        case OneOf():
            return path, OneOf
        case Never():
            return condition
    return path, condition


def _strictness(condition: _Part) -> tuple[object, ...]:
    if isinstance(condition, Bound):
        return condition.limit if condition.side == "lower" else -condition.limit, not condition.inclusive
    if isinstance(condition, ForeignKey):
        return (-condition.grace_ms,)
    return (condition.horizon(),) if isinstance(condition, Key) else ()


def _parts(rule: Rule) -> Iterator[_Part]:
    test = rule.record_test
    if isinstance(test, Key | ForeignKey):
        yield test
    for condition in test.conditions if isinstance(test, Check) else ():
        if isinstance(condition, Present):
            yield from (Present(), *(Present(frozenset({value})) for value in condition.missing))
        elif not isinstance(condition, FitsPrecision):  # Part of the type.
            yield condition


def _demands(rules: Iterable[Rule]) -> _Demands:
    """The strictest demand in each slot."""
    found: _Demands = {}
    for rule in rules:
        for part in _parts(rule):
            slot = _slot(rule.path, part)
            held = found[slot].condition if slot in found else None
            if isinstance(held, OneOf) and isinstance(part, OneOf):
                found[slot] = _Demand(rule, replace(part, values=part.values & held.values))
            elif held is None or _strictness(part) > _strictness(held):
                found[slot] = _Demand(rule, part)
    return found


def _blocking(rules: list[Rule]) -> _Demands:
    return _demands(rule for rule in rules if rule.blocks)


def _blocking_changes(old: Topic, new: Topic, before: _Demands, after: _Demands, watched: _Demands) -> Iterator[Change]:
    gone = {slot: each for slot, each in before.items() if slot not in after}
    patterns_gone = {each.rule.path: slot for slot, each in gone.items() if isinstance(each.condition, Matches)}
    for slot, now in after.items():
        position = now.rule.position
        if slot in before:
            is_open = all((field := each.record.find(now.rule.path)) and field.has_open_values for each in (old, new))
            adjustments = _adjustments(before[slot], now, is_open=is_open)
            yield from (Change(code, position, message, now.paths) for code, message in adjustments)
        elif isinstance(now.condition, Matches) and now.rule.path in patterns_gone:
            was = gone.pop(patterns_gone.pop(now.rule.path))
            yield Change(ChangeCode.PATTERN_CHANGED, position, f"{now}; before, {was}", was.paths)
        elif not passes_old_records(now.rule, old, new):
            yield Change(ChangeCode.RULE_ADDED, position, f"new rule: {now}")
        elif old.record.find(now.rule.path):  # A new field's own rules are part of adding it.
            yield Change(ChangeCode.FIELD_RULE_ADDED, position, f"new rule: {now}")
        if isinstance(now.condition, Bound) and (now.condition.of, now.condition.side) == ("properties", "upper"):
            fields, known = new.record.at(now.rule.path).children, old.record.find(now.rule.path)
            if known and any(each.default_json and each.name not in known.by_name for each in fields):
                message = f"{now}, and a new field with a default always counts as a property"
                yield Change(ChangeCode.RULE_TIGHTENED, position, message)
    for slot, was in gone.items():
        if slot in watched:
            message = f"rule no longer rejects records: {was}"
            yield Change(ChangeCode.RULE_DEMOTED, watched[slot].rule.position, message, was.paths)
        else:
            position = (new.record.find(was.rule.path) or new.record).position
            yield Change(ChangeCode.RULE_REMOVED, position, f"rule removed: {was}", was.paths)


def _opening_changes(old: Topic, new: Topic, before: _Demands, after: _Demands) -> Iterator[Change]:
    """To open a list takes a promise back, or two minors could add a value to any list."""
    for slot, now in after.items():
        if isinstance(now.condition, OneOf) and slot in before:
            was, field, name = old.record.at(now.rule.path), new.record.at(now.rule.path), now.rule.field_name
            if field.has_open_values and not was.has_open_values:
                yield Change(ChangeCode.VALUES_OPENED, field.position, f"{name} may now gain values", now.paths)
            elif was.has_open_values and not field.has_open_values:
                yield Change(ChangeCode.VALUES_CLOSED, field.position, f"{name} may no longer gain values", now.paths)


def _scope_changes(old: Topic, new: Topic, before: _Demands, after: _Demands) -> Iterator[Change]:
    """Only for keys that reject records in both versions. The others are reported as added or removed."""
    kept = (now for slot, now in after.items() if isinstance(now.condition, Key) and slot in before)
    if old.is_unique_by_partition != new.is_unique_by_partition and (paths := [p for now in kept for p in now.paths]):
        if new.is_unique_by_partition:
            message = "keys are now unique only in each partition"
            yield Change(ChangeCode.UNIQUE_SCOPE_NARROWED, new.position, message, tuple(paths))
        else:
            yield Change(ChangeCode.UNIQUE_SCOPE_WIDENED, new.position, "keys must now be unique across the topic")


def _adjustments(was: _Demand, now: _Demand, *, is_open: bool) -> Iterator[tuple[ChangeCode, str]]:
    if isinstance(was.condition, OneOf) and isinstance(now.condition, OneOf):
        if added := now.condition.values - was.condition.values:
            code = ChangeCode.OPEN_VALUES_ADDED if is_open else ChangeCode.VALUES_ADDED
            yield code, f"{now.rule.field_name} now allows {_shown(added)}"
        if removed := was.condition.values - now.condition.values:
            yield ChangeCode.VALUES_REMOVED, f"{now.rule.field_name} no longer allows {_shown(removed)}"
    elif isinstance(was.condition, ForeignKey) and isinstance(now.condition, ForeignKey):
        if len({str(each.target) for each in (was.condition, now.condition) if each.target}) > 1:
            yield ChangeCode.RULE_ADDED, f"{now}, which is now {now.condition.target}; before, {was.condition.target}"
        if (before := was.condition.grace_ms) != (after := now.condition.grace_ms):
            code = ChangeCode.REFERENCE_GRACE_SHORTENED if after < before else ChangeCode.REFERENCE_GRACE_EXTENDED
            yield code, f"the grace of {now.rule.id} went from {show_duration(before)} to {show_duration(after)}"
    elif _strictness(now.condition) != _strictness(was.condition):
        tighter = _strictness(now.condition) > _strictness(was.condition)
        yield ChangeCode.RULE_TIGHTENED if tighter else ChangeCode.BOUND_RELAXED, f"{now}; before, {was}"


def _shown(values: frozenset[Value]) -> str:
    return ", ".join(sorted(str(value) if isinstance(value, str | bool) else show_number(value) for value in values))


def _only_switched(rule: Rule, switched: set[Hashable]) -> bool:
    """Whether the watch blocks in the other version, so that it is reported as a rule added or demoted."""
    return bool(slots := _slots(rule)) and slots <= switched


def _slots(rule: Rule) -> frozenset[Hashable]:
    return frozenset(_slot(rule.path, part) for part in _parts(rule))


def _watch_changes(
    new: Topic, old_rules: list[Rule], new_rules: list[Rule], blocked: _Demands, blocks: _Demands
) -> Iterator[Change]:
    before, after = _watches(old_rules), _watches(new_rules)
    promoted, demoted = blocks.keys() - blocked.keys(), blocked.keys() - blocks.keys()
    for subject in before.keys() | after.keys():
        was, now = before.get(subject, []), after.get(subject, [])
        gone = [rule for rule in was if all(rule.test != each.test for each in now)]
        came = [rule for rule in now if all(rule.test != each.test for each in was)]
        for index, rule in enumerate(came):
            if index < len(gone):
                yield from watch_adjustments(gone[index], rule)
            elif not _only_switched(rule, demoted):
                yield Change(ChangeCode.WATCH_ADDED, rule.position, f"{rule.id} was added as a warning or window rule")
        for rule in gone[len(came) :]:
            position = (new.record.find(rule.path) or new.record).position
            if not _only_switched(rule, promoted):
                yield Change(ChangeCode.WATCH_REMOVED, position, f"the warning or window rule {rule.id} was removed")


def _watches(rules: list[Rule]) -> dict[Hashable, list[Rule]]:
    """Warnings and window rules, by what they watch."""
    found: dict[Hashable, list[Rule]] = {}
    for rule in (each for each in rules if not each.blocks):
        found.setdefault((isinstance(rule.test, Window), _slots(rule), watched(rule)), []).append(rule)
    return found
