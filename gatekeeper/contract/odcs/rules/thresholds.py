"""The `mustBe...` operators of a rule, in the standard's spelling and in the shorthand."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from gatekeeper.contract.model import literals
from gatekeeper.contract.model.findings import AlreadyReportedError, Code, NotEnforceableError
from gatekeeper.contract.model.rules import SIGNS, Operator, Threshold
from gatekeeper.contract.odcs.fields.properties import listed
from gatekeeper.contract.yaml.node import Node

PERCENT_UNITS = ("percent", "percentage", "pct", "%")

_SIGNS = SIGNS | {"": Operator.EQUAL, "==": Operator.EQUAL, "<>": Operator.NOT_EQUAL}


def has_threshold(rule: Node) -> bool:
    return any(rule[operator] for operator in Operator)


def read_thresholds(rule: Node, parse: Callable[[str], Fraction]) -> tuple[Threshold, ...]:
    if not has_threshold(rule):
        raise NotEnforceableError("it has no threshold, such as mustBe: 0")
    return tuple(sorted(_threshold(rule[operator], operator, parse) for operator in Operator if rule[operator]))


def read_counts(rule: Node) -> tuple[Threshold, ...]:
    """Thresholds on a number of records, or on a percentage of them."""
    return read_thresholds(rule, lambda text: literals.number(text.strip().removesuffix("%")))


def is_percent(rule: Node) -> bool:
    return rule["unit"].word() in PERCENT_UNITS or any("%" in str(rule[operator].data()) for operator in Operator)


def without_findings(node: Node) -> Node:
    """For what was not always read. A fault in that must not keep a registered contract from loading."""
    return replace(node, context=replace(node.context, findings=[]))


def file_thresholds(rule: Node) -> tuple[tuple[Threshold, ...], bool]:
    """Those of a query or a reference, and whether they are percentages. A fault makes it only written."""
    rule = without_findings(rule)
    try:
        return read_counts(rule), is_percent(rule)
    except AlreadyReportedError:
        raise NotEnforceableError(f"its threshold can't be read: {rule.context.findings[-1].message}") from None


def _threshold(node: Node, operator: Operator, parse: Callable[[str], Fraction]) -> Threshold:
    if operator in (Operator.BETWEEN, Operator.NOT_BETWEEN):
        return _range(node, operator, parse)
    if operator is not Operator.EQUAL:
        return Threshold(operator, (node.needed(parse),))
    sign, limit = node.needed(lambda text: _signed(text.strip(), parse))
    if sign:
        node.warn(Code.NONSTANDARD, f"ODCS allows no {sign!r} inside mustBe", f"write {_SIGNS[sign]} instead")
    return Threshold(_SIGNS[sign], (limit,))


def _signed(text: str, parse: Callable[[str], Fraction]) -> tuple[str, Fraction]:
    sign = max(filter(text.startswith, _SIGNS), key=len)
    return sign, parse(text.removeprefix(sign).strip())


def _range(node: Node, operator: Operator, parse: Callable[[str], Fraction]) -> Threshold:
    limits = [limit for item in listed(node) if (limit := item.parsed(parse)) is not None]
    if len(limits) != 2 or limits[0] >= limits[1]:
        node.error(Code.INVALID_RULE, f"{operator} needs two numbers, the smaller first", "write a list such as [5, 9]")
        raise AlreadyReportedError
    if operator is Operator.BETWEEN and 0 in limits:
        fix = "to allow 0, use mustBeGreaterOrEqualTo and mustBeLessOrEqualTo"
        node.warn(Code.EXCLUSIVE_BOUND, "mustBeBetween excludes its bounds, so 0 fails", fix)
    return Threshold(operator, tuple(limits))
