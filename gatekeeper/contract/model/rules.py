"""What a contract promises, by the scope in which each promise can be judged."""

import math
import operator
from dataclasses import dataclass, field
from enum import StrEnum
from fractions import Fraction
from typing import Literal

from gatekeeper.contract.model.calendars import Calendar, Deadline
from gatekeeper.contract.model.fields import Field, Path, Value, show_path
from gatekeeper.contract.model.findings import Position
from gatekeeper.contract.model.literals import show_number
from gatekeeper.contract.model.terms import Term

DIMENSIONS = ("accuracy", "completeness", "conformity", "consistency", "coverage", "timeliness", "uniqueness")
DIMENSION_SYNONYMS = dict(zip(("ac", "cp", "cf", "cs", "cv", "tm", "uq"), DIMENSIONS, strict=True))
PASSING_SEVERITIES = ("info", "warning", "warn", "low", "minor", "trivial")
OVERTAKEN = "overtaken"
TOO_LARGE = "too-large"
BUILT_IN_RULES = ("malformed", "schema", "notice", TOO_LARGE, OVERTAKEN)
WAIVED = "waived"
"""Stands for the severity of a rule that is waived."""
DEFAULT_HORIZON_MS = 7 * 86_400_000
DEFAULT_GRACE_MS = 30_000
DEFAULT_REFERENCE_GRACE_MS = 5_000
LONGEST_REFERENCE_GRACE_MS = 3_600_000

Quantity = Literal["value", "length", "items", "properties"]
Side = Literal["lower", "upper"]


@dataclass(frozen=True)
class Present:
    """Neither null nor one of the values that stand for missing."""

    missing: frozenset[Value] = frozenset()


@dataclass(frozen=True)
class OneOf:
    values: frozenset[Value]
    shown: str = field(compare=False)


@dataclass(frozen=True)
class Matches:
    pattern: str
    """ECMA-262, as written."""


@dataclass(frozen=True)
class HasFormat:
    name: str


@dataclass(frozen=True)
class Bound:
    of: Quantity
    side: Side
    limit: Fraction
    inclusive: bool
    shown: str = field(compare=False)
    day_start: int = 0
    """For a time of day with an offset, the second of the field's clock from which `limit` and values count."""


@dataclass(frozen=True)
class MultipleOf:
    step: Fraction


@dataclass(frozen=True)
class FitsPrecision:
    digits: int


@dataclass(frozen=True)
class UniqueItems:
    pass


@dataclass(frozen=True)
class Never:
    """A SQL predicate that no record may satisfy."""

    predicate: Term
    shown: str = field(compare=False)


Condition = Present | OneOf | Matches | HasFormat | Bound | MultipleOf | FitsPrecision | UniqueItems | Never


@dataclass(frozen=True)
class Check:
    """Conditions that must all hold for every value at a path."""

    path: Path
    conditions: tuple[Condition, ...]

    @property
    def reads(self) -> tuple[Path, ...]:
        sql = [path for each in self.conditions if isinstance(each, Never) for path in each.predicate.reads]
        return (*sql, self.path) if self.path else tuple(sql)


@dataclass(frozen=True)
class Key:
    """Fields whose values, taken together, must be unique."""

    reads: tuple[Path, ...]
    horizon_ms: int | None = None
    """None for the default, which the topic's retention can shorten."""
    scope: str = ""
    """The event type among whose records it is unique, if its topic has several."""

    @property
    def fields(self) -> str:
        return ",".join(map(show_path, self.reads))

    @property
    def name(self) -> str:
        """What its values are stored under."""
        return f"{self.scope}:{self.fields}" if self.scope else self.fields

    def horizon(self, retention_ms: int | None = None) -> int:
        return self.horizon_ms or min(DEFAULT_HORIZON_MS, retention_ms or DEFAULT_HORIZON_MS)


@dataclass(frozen=True)
class Reference:
    """The values at `reads`, taken together, must be among those of another object's fields. It is as written."""

    reads: tuple[Path, ...]
    target: str
    """The other object: its topic if this contract describes it, else its name as written."""
    target_paths: tuple[Path, ...]
    contract_id: str = ""
    """What stands before `#`."""
    thresholds: tuple["Threshold", ...] = ()
    """Empty where none may be missing."""
    percent: bool = False

    @property
    def to(self) -> str:
        fields = ",".join(map(show_path, self.target_paths))
        return f"{self.contract_id}#{self.target}.{fields}".removeprefix("#")


@dataclass(frozen=True)
class Target:
    """Where a reference's parents are."""

    contract_id: str
    topic: str
    paths: tuple[Path, ...]
    kinds: tuple[str, ...]
    """For each path, what its values can be compared with."""
    event_type: str = ""
    """The object's name, which counts only in the versions in which the topic has several."""

    def __str__(self) -> str:
        return f"{self.topic}.{','.join(map(show_path, self.paths))}"


@dataclass(frozen=True)
class ForeignKey:
    """A reference that is enforced on a topic, or would be if `register` can resolve it."""

    reads: tuple[Path, ...]
    to: str
    grace_ms: int
    written: "OnlyWritten" = field(compare=False)
    """What it is on files, and wherever it has no target."""
    target: Target | None = field(default=None, compare=False)

    @property
    def fields(self) -> str:
        return ",".join(map(show_path, self.reads))

    @property
    def reference(self) -> Reference:
        assert isinstance(self.written.on_files, Reference)
        return self.written.on_files


class KeyFormat(StrEnum):
    STRING = "string"
    LONG = "long"
    AVRO = "avro"
    JSON = "json"
    PROTOBUF = "protobuf"


@dataclass(frozen=True)
class RecordKey:
    """Fields whose values the record's Kafka key must hold."""

    reads: tuple[Path, ...]
    format: KeyFormat

    @property
    def fields(self) -> str:
        return ",".join(map(show_path, self.reads))


@dataclass(frozen=True)
class RowCount:
    reads: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Age:
    """Seconds since the newest value of a time field, or since the newest Kafka timestamp."""

    reads: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Offenders:
    """How many records, or what percentage of them, fail a check, are duplicates or are orphans."""

    of: Check | Key | ForeignKey
    percent: bool

    @property
    def reads(self) -> tuple[Path, ...]:
        return self.of.reads


@dataclass(frozen=True)
class Aggregate:
    function: str
    argument: Term
    where: Term | None

    @property
    def reads(self) -> tuple[Path, ...]:
        return self.argument.reads + (self.where.reads if self.where else ())


@dataclass(frozen=True)
class ErrorRate:
    """The percentage of all records that are rejected."""

    reads: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Throughput:
    """Valid records for each unit of time."""

    per_ms: int
    reads: tuple[Path, ...] = ()


Measure = RowCount | Age | Offenders | Aggregate | ErrorRate | Throughput


def reveals_hidden(measure: Measure, record: Field) -> bool:
    """Whether its value tells of a classified field's values. A count never does."""
    paths = measure.argument.reads if isinstance(measure, Aggregate) else measure.reads
    return isinstance(measure, Aggregate | Age) and any(field.hidden for path in paths if (field := record.find(path)))


class Operator(StrEnum):
    EQUAL = "mustBe"
    NOT_EQUAL = "mustNotBe"
    ABOVE = "mustBeGreaterThan"
    AT_LEAST = "mustBeGreaterOrEqualTo"
    BELOW = "mustBeLessThan"
    AT_MOST = "mustBeLessOrEqualTo"
    BETWEEN = "mustBeBetween"
    NOT_BETWEEN = "mustNotBeBetween"


_COMPARISONS = {
    Operator.EQUAL: ("=", operator.eq),
    Operator.NOT_EQUAL: ("!=", operator.ne),
    Operator.ABOVE: (">", operator.gt),
    Operator.AT_LEAST: (">=", operator.ge),
    Operator.BELOW: ("<", operator.lt),
    Operator.AT_MOST: ("<=", operator.le),
}
SIGNS = {sign: name for name, (sign, _) in _COMPARISONS.items()}


@dataclass(frozen=True, order=True)
class Threshold:
    operator: Operator
    limits: tuple[Fraction, ...]

    def holds(self, value: Fraction) -> bool:
        if self.operator in _COMPARISONS:
            _, compare = _COMPARISONS[self.operator]
            return bool(compare(value, self.limits[0]))
        return (self.limits[0] < value < self.limits[1]) == (self.operator is Operator.BETWEEN)

    def __str__(self) -> str:
        words = {Operator.BETWEEN: "between", Operator.NOT_BETWEEN: "not between"}
        words |= {name: sign for sign, name in SIGNS.items()}
        return f"{words[self.operator]} {' and '.join(map(show_number, self.limits))}"


def tolerates_none(thresholds: tuple[Threshold, ...], *, percent: bool) -> bool:
    """Whether 0 is the only count, or percentage, that passes."""
    edges = sorted({Fraction(0), *(limit for each in thresholds for limit in each.limits if limit > 0)})
    if percent:
        between = [(low + high) / 2 for low, high in zip(edges, [*edges[1:], edges[-1] + 1], strict=True)]
        samples = [*edges[1:], *between]
    else:
        samples = [Fraction(math.floor(edge) + step) for edge in edges for step in (0, 1) if edge + step >= 1]
    return [value for value in (Fraction(0), *samples) if all(each.holds(value) for each in thresholds)] == [0]


@dataclass(frozen=True)
class Window:
    measure: Measure
    thresholds: tuple[Threshold, ...]
    length_ms: int
    """0 where a schedule gives each window its own."""
    grace_ms: int
    scope: str = ""
    """The event type whose records it measures. Empty for all of the topic's."""
    calendar: Calendar = field(default_factory=Calendar)

    @property
    def reads(self) -> tuple[Path, ...]:
        return self.measure.reads


@dataclass(frozen=True)
class Retention:
    """How long the topic must at least keep a record."""

    length_ms: float
    """Infinite for ever."""
    reads: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Milestone:
    """A date in the contract's life, such as `endOfLife`."""

    name: str
    time_ms: int
    reads: tuple[Path, ...] = ()


@dataclass(frozen=True)
class Query:
    """SQL that needs all the rows at once."""

    text: str
    """With its placeholders filled in."""
    thresholds: tuple[Threshold, ...]
    percent: bool


@dataclass(frozen=True)
class OnlyWritten:
    reason: str = field(compare=False)
    text: str = ""
    """The promise itself, so that an edit to it is noticed."""
    reads: tuple[Path, ...] = ()
    on_files: Query | Reference | str = field(default="", compare=False)
    """What `check` runs for it, or why it can't where `reason` doesn't say."""


RecordTest = Check | Key | RecordKey | ForeignKey
Test = RecordTest | Window | Retention | Milestone | OnlyWritten


def is_about_topic(test: Test) -> bool:
    """Whether it is a service level that no file or frame could show."""
    if isinstance(test, Window):
        return isinstance(test.measure, ErrorRate | Throughput) or isinstance(test.calendar.edges, Deadline)
    return isinstance(test, Retention | Milestone)


@dataclass(frozen=True)
class Rule:
    id: str
    test: Test
    path: Path
    dimension: str
    severity: str = "error"
    named: bool = False
    """Whether the contract states the id."""
    notes: str = ""
    unenforced_parts: tuple["Rule", ...] = field(default=(), compare=False)
    """Parts of its entry that are only written. Each is named after it, once its own id is settled."""
    position: Position = field(default=Position(), compare=False)
    is_waived: bool = False
    """Whether it would block, but an operator has set it aside."""

    @property
    def blocks(self) -> bool:
        return isinstance(self.test, RecordTest) and self.severity not in PASSING_SEVERITIES and not self.is_waived

    @property
    def record_test(self) -> Check | Key | ForeignKey | None:
        """What it asks of each record, whether it blocks those that fail or counts them in a window."""
        test = self.test
        inner = test.measure.of if isinstance(test, Window) and isinstance(test.measure, Offenders) else test
        return inner if isinstance(inner, Check | Key | ForeignKey) else None

    @property
    def foreign_key(self) -> ForeignKey | None:
        return test if isinstance(test := self.record_test, ForeignKey) else None

    @property
    def field_name(self) -> str:
        return self.test.fields if isinstance(self.test, Key | RecordKey | ForeignKey) else show_path(self.path)
