"""An object's record rules, as one test of a row."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, assert_never

from gatekeeper.contract.model.fields import Field, Kind, Path
from gatekeeper.contract.model.rules import (
    Check,
    Condition,
    ForeignKey,
    Key,
    Milestone,
    Never,
    OnlyWritten,
    Present,
    RecordKey,
    Retention,
    Rule,
    Window,
)
from gatekeeper.engine.quick.conditions import Holds, holds, identity
from gatekeeper.engine.quick.sql import evaluator
from gatekeeper.engine.rules.conditions import values_read
from gatekeeper.formats.rows import Row, value_at

_Conditions = Mapping[Path, list[Condition]]


def is_about_one_value(rule: Rule) -> bool:
    """Whether a record's value is all that it takes to judge it."""
    match rule.test:
        case Check():
            return True
        case Key() | RecordKey() | ForeignKey() | Window() | Retention() | Milestone() | OnlyWritten():
            return False
        case _:
            assert_never(rule.test)


class RowTest:
    def __init__(self, record: Field, rules: Iterable[Rule]) -> None:
        checks = [rule.test for rule in filter(is_about_one_value, rules) if isinstance(rule.test, Check)]
        self.values = {path for check in checks for path in values_read(check, record)}
        self.presence = {path for check in checks for path in check.reads}
        """The fields of which it needs to know at least whether they are null."""
        conditions: dict[Path, list[Condition]] = defaultdict(list)
        self._predicates = []
        for check in checks:
            for each in check.conditions:
                if isinstance(each, Never):
                    self._predicates.append(evaluator(each.predicate, record))
                else:
                    conditions[check.path].append(each)
        self._holds = _test(record, conditions)

    def passes(self, row: Row, now_ms: int) -> bool:
        """True only if the engine would find no fault. It may raise one of DOUBTS."""
        for predicate in self._predicates:
            if predicate(row, now_ms):
                return False
        return not self._holds or self._holds(row)


def may_repeat(key: Key, record: Field, rows: Iterable[Row]) -> bool:
    """False only if no two rows have the same values for it. A key with a null is no key."""
    fields = [record.at(path) for path in key.reads]
    found = (tuple(identity(each, value_at(row, each.path)) for each in fields) for row in rows)
    whole = [each for each in found if None not in each]
    return len(set(whole)) < len(whole)


def _test(field: Field, conditions: _Conditions) -> Holds | None:
    """For a value that is not null, and all within it. None where nothing is asked."""
    tests = [test for each in conditions.get(field.path, ()) if (test := holds(each, field))]
    members = [
        (
            child.name,
            any(isinstance(each, Present) for each in conditions.get(child.path, ())),
            _test(child, conditions),
        )
        for child in field.children
    ]
    members = [(name, is_required, test) for name, is_required, test in members if is_required or test]
    if field.type.kind is Kind.RECORD:
        tests += [_of_members(members)] if members else []
    else:
        values = field.children[1].name if field.type.kind is Kind.MAP else None
        tests += [_of_items(is_required, test, name == values) for name, is_required, test in members]
    return _all(tests)


def _all(tests: list[Holds]) -> Holds | None:
    if len(tests) < 2:
        return next(iter(tests), None)
    first, rest = tests[0], _all(tests[1:])
    assert rest
    return lambda value: first(value) and rest(value)


def _of_members(members: list[tuple[str, bool, Holds | None]]) -> Holds:
    def test_members(row: Row) -> bool:
        for name, is_required, test in members:
            if (value := row.get(name)) is None:
                if is_required:
                    return False
            elif test and not test(value):
                return False
        return True

    return test_members


def _of_items(is_required: bool, test: Holds | None, of_values: bool) -> Holds:
    """For an array's items, or a map's keys or values."""

    def test_items(items: Any) -> bool:
        for each in items.values() if of_values else items:
            if is_required if each is None else test and not test(each):
                return False
        return True

    return test_items
