"""The field names and patterns in a rule, checked alike whether SQL or an ODCS key holds them."""

from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.findings import AlreadyReportedError, Code, RefusalError
from gatekeeper.contract.values import patterns
from gatekeeper.contract.yaml.node import Node, suggestion


def named_field(record: Field, node: Node, name: str) -> Field:
    if not (field := record.lookup(name)):
        fix = suggestion(name, record.by_name)
        raise RefusalError(node.position, Code.UNKNOWN_FIELD, f"the object has no field {name!r}", fix)
    return field


def checked_pattern(node: Node, pattern: str) -> str:
    try:
        patterns.translate(pattern)
    except ValueError as fault:
        node.error(Code.INVALID_RULE, f"the pattern is malformed: {fault}", "correct it")
        raise AlreadyReportedError from None
    return pattern
