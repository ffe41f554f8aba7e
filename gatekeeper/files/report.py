"""What a check of files found: a result for each of a contract's rules."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from gatekeeper.contract.model.rules import PASSING_SEVERITIES
from gatekeeper.files.verdicts import FileVerdict


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    WARNED = "warned"
    NOT_RUN = "not run"
    SKIPPED = "skipped"


class FailingRow(NamedTuple):
    file: str
    row: int | None
    """None for the file as a whole."""
    field: str
    message: str


@dataclass(frozen=True)
class RuleResult:
    rule: str
    field: str
    severity: str
    status: Status
    detail: str
    """What is demanded, or why the rule was not run."""
    violations: int = 0
    examples: tuple[FailingRow, ...] = ()
    verdict: FileVerdict | None = None
    whole_files: bool = False
    """Whether `violations` counts files among its rows."""
    beyond_files: bool = False
    """Whether it was not run because it can't be checked on any file."""

    @property
    def blocks(self) -> bool:
        """Whether it keeps the run from passing."""
        had_to_run = self.status is Status.NOT_RUN and not self.beyond_files and self.severity not in PASSING_SEVERITIES
        return had_to_run or self.status is Status.FAILED


@dataclass(frozen=True)
class CheckReport:
    outcomes: list[RuleResult]
    rows: int
    rejected: int

    @property
    def passed(self) -> bool:
        return not any(outcome.blocks for outcome in self.outcomes)
