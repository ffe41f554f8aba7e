"""Building blocks of record rules, shared by `logicalTypeOptions` and `quality`."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from fractions import Fraction
from functools import partial

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.fields import (
    MAX_WIDE_SCALE,
    NUMBERS,
    TEXTS,
    TIMES,
    UNREADABLE,
    Field,
    Kind,
    Path,
    is_repeated,
    show_path,
)
from gatekeeper.contract.model.findings import AlreadyReportedError, Code, NotEnforceableError, RefusalError
from gatekeeper.contract.model.literals import DAY_SECONDS
from gatekeeper.contract.model.rules import Bound, Key, Matches, OneOf, OnlyWritten, Rule, Side, Test
from gatekeeper.contract.odcs.custom import CustomProperties
from gatekeeper.contract.operands import checked_pattern
from gatekeeper.contract.values import decimals, times
from gatekeeper.contract.values.parse import day_start, read_value, ticks_per_unit
from gatekeeper.contract.yaml.node import Node

_SHOWN_VALUES = 8
_NUMBER = re.compile(r"[-+]?[0-9_.]+([eE][-+]?[0-9]+)?")


def only_written(node: Node, reason: object, *, expected: bool = False) -> OnlyWritten:
    """`expected` is for promises that nobody would take for enforced, which need no warning."""
    if not expected:
        node.warn(Code.NOT_ENFORCED, f"this is only written, not enforced: {reason}")
    return OnlyWritten(str(reason), node.notes({"id"}) if node.is_mapping else str(node.data()))


def not_runnable(node: Node, reason: object, *, warns: bool = True) -> OnlyWritten:
    """A rule about values that can't be run as it stands. `check` doesn't pass while one of these blocks."""
    return replace(only_written(node, reason, expected=not warns), on_files=str(reason))


def read_test(node: Node, read: Callable[[], Test | None]) -> Test | None:
    """What can't be enforced is only written. None for no rule, and for one with a fault, which is reported."""
    try:
        return read()
    except NotEnforceableError as reason:
        return not_runnable(node, reason)
    except RefusalError as refusal:
        node.context.findings.append(refusal.finding)
        return None
    except AlreadyReportedError:
        return None


def was_unread(field: Field, node: Node) -> bool:
    """Rules on a wide decimal were once only written, so a registered one may have a fault that lint never saw."""
    return node.context.is_registered and field.type.is_wide


def forgiving(field: Field, node: Node, read: Callable[[], Test | None]) -> Test | None:
    """A registered contract must always load, so a fault that `was_unread` only keeps its rule from being enforced."""
    if not was_unread(field, node):
        return read()
    findings, known = node.context.findings, len(node.context.findings)
    try:
        test = read()
    except RefusalError as refusal:
        findings.append(refusal.finding)
    except AlreadyReportedError:
        pass
    else:
        if all(each.severity != "error" for each in findings[known:]):
            return test
    reason = findings[-1].message
    del findings[known:]
    raise NotEnforceableError(reason)


def require_kind(field: Field, kinds: Collection[Kind], what: str) -> None:
    if field.type.kind not in kinds or field.type.json:
        raise NotEnforceableError(f"{what} doesn't apply to a {field.type}")
    if field.type.kind is Kind.DECIMAL and not field.type.comparable:
        raise NotEnforceableError(f"decimals of more than 38 digits can't be compared beyond {MAX_WIDE_SCALE} places")


def _require_readable(field: Field, number: Fraction) -> None:
    """Rules read 38 digits of a wide decimal. That gives the true verdict against any number with fewer."""
    type_ = field.type
    if type_.is_wide and abs(number) * 10**type_.scale >= decimals.LARGEST:
        raise NotEnforceableError(f"a {type_} can't be compared with a number this large")
    if type_.is_variable and (number * 10 ** (type_.scale - 1)).denominator > 1:
        raise NotEnforceableError(f"a {type_} can't be compared with more than {type_.scale - 1} decimal places")


def one_of(field: Field, entries: list[Node]) -> OneOf:
    require_kind(field, TEXTS | NUMBERS | TIMES | {Kind.BOOLEAN}, "a list of values")
    values = [entry.parsed(partial(read_value, field)) for entry in entries if entry]
    if None in values:
        raise AlreadyReportedError
    for value in values:
        if isinstance(value, Fraction):
            _require_readable(field, value)
    shown = literals.first_few([entry.text() for entry in entries if entry], _SHOWN_VALUES)
    return OneOf(frozenset(value for value in values if value is not None), shown)


def matches(field: Field, node: Node, pattern: str | None) -> Matches:
    require_kind(field, TEXTS, "a pattern")
    if pattern is None:
        raise AlreadyReportedError
    return Matches(checked_pattern(node, pattern))


def value_bound(field: Field, node: Node, side: Side, *, inclusive: bool) -> Bound:
    require_kind(field, NUMBERS | TIMES, "a bound")
    limit = Fraction(node.needed(partial(read_value, field)))
    _require_readable(field, limit)
    shown = literals.show_number(limit) if field.type.kind in NUMBERS else node.text()
    if field.epoch and _NUMBER.fullmatch(shown):
        shown = times.show(field.type, int(limit * ticks_per_unit(field.type)))
    if field.type.kind is Kind.TIME and (start := day_start(shown, field.timezone)):
        own = Fraction(DAY_SECONDS) if shown.startswith("24") else (limit - start) % DAY_SECONDS
        return Bound("value", side, own, inclusive, shown, start)
    return Bound("value", side, limit, inclusive, shown)


def paired(low: Bound, high: Bound) -> list[Bound]:
    """Times of day whose offsets differ, or that span their own midnight, are put in order on the field's clock."""
    if low.day_start == high.day_start and low.limit <= high.limit:
        return [low, high]
    own = [
        replace(each, limit=(each.limit + each.day_start) % DAY_SECONDS, day_start=0) if each.day_start else each
        for each in (low, high)
    ]
    return own if own[0].limit <= own[1].limit else [low, high]


def is_empty(low: Bound, high: Bound) -> bool:
    """Whether no value lies between them."""
    if low.day_start != high.day_start:
        return False
    return low.limit > high.limit or (low.limit == high.limit and not (low.inclusive and high.inclusive))


def key(fields: list[Field], custom: CustomProperties) -> Key:
    for field in fields:
        if is_repeated(field.path):
            raise NotEnforceableError("a field inside an array or a map can't be a key, as one record has many of it")
        if field.children or field.type.kind in UNREADABLE or field.type.is_wide:
            raise NotEnforceableError(f"a {field.type} can't be a key")
    return Key(tuple(sorted({field.path for field in fields})), custom.setting("duplicateHorizon", None))


def implied_rule(node: Node, path: Path, kind: str, test: Test, dimension: str) -> Rule:
    return Rule(f"{show_path(path)}.{kind}".removeprefix("."), test, path, dimension, position=node.position)
