"""What is wrong with a record, as programs see it."""

from collections.abc import Container
from dataclasses import dataclass

from confluent_kafka.serialization import SerializationError

from gatekeeper.engine.screening import Screening


@dataclass(frozen=True)
class Violation:
    row: int
    """The record's position among those given, from 0."""
    rule: str
    field: str
    message: str
    blocks: bool = True
    """False for a warning, which lets the record pass."""

    def __str__(self) -> str:
        return f"{self.field or 'the record'}: {self.message} ({self.rule})"


class ViolationError(SerializationError):
    """The record breaks a blocking rule, and was not serialized or deserialized."""

    def __init__(self, message: str, violations: list[Violation]) -> None:
        super().__init__(message, violations)  # Both, so that it survives pickling.
        self.violations = violations

    def __str__(self) -> str:
        return str(self.args[0])


def violations_of(screening: Screening, warnings: Container[str]) -> list[Violation]:
    return [
        Violation(row, *each, blocks=each.rule not in warnings)
        for row, violations, _ in screening.violations_in(slice(0, len(screening.outcomes)))
        for each in violations
    ]


def refuse_if_blocked(violations: list[Violation], contract_title: str) -> None:
    if blocking := [each for each in violations if each.blocks]:
        raise ViolationError(f"the record breaks {contract_title}: {'; '.join(map(str, blocking))}", violations)
