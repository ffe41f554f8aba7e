"""What entries under `quality` and `slaProperties` share: their object, their windows, their labels and units."""

from dataclasses import dataclass, replace
from fractions import Fraction

from gatekeeper.contract.model.calendars import DAY_MS, Deadline, Schedule
from gatekeeper.contract.model.fields import INSTANTS, Field, Path, is_repeated
from gatekeeper.contract.model.findings import Code, NotEnforceableError
from gatekeeper.contract.model.rules import (
    DEFAULT_GRACE_MS,
    DIMENSION_SYNONYMS,
    DIMENSIONS,
    Age,
    Measure,
    OnlyWritten,
    Operator,
    RowCount,
    Rule,
    Threshold,
    Throughput,
    Window,
)
from gatekeeper.contract.odcs.custom import CustomProperties
from gatekeeper.contract.odcs.fields.properties import Declaration
from gatekeeper.contract.odcs.rules.calendars import read_calendar
from gatekeeper.contract.odcs.rules.unenforced import unenforced_parts
from gatekeeper.contract.yaml.node import Node, suggestion

DEFAULT_WINDOW_MS = 3_600_000
MAX_AGE_WINDOW_MS = 60_000


@dataclass(frozen=True, eq=False)
class SchemaObject:
    """An object under `schema`, whose fields are read, and whose rules are not yet."""

    topic: str
    format: str
    servers: list[Node]
    names: frozenset[str]
    """What SQL, references and service levels may call it, in lower case."""
    record: Field
    declarations: dict[Path, Declaration]
    siblings: list["SchemaObject"]
    """All of the contract's objects, this one too."""
    frequency_ms: int | None = None
    event_type: str = ""
    """Its name, where it is one of its topic's event types."""

    @property
    def custom(self) -> CustomProperties:
        return self.declarations[()].custom

    @property
    def table(self) -> str:
        """What its files go by."""
        return self.event_type or self.topic

    def after_name(self, text: str) -> str | None:
        """What follows the object's name in `object.field`, or None if the text names another."""
        for name in sorted(self.names, key=len, reverse=True):
            if text.lower().startswith(f"{name}."):
                return text[len(name) + 1 :]
        return None

    def window(self, custom: CustomProperties, measure: Measure, thresholds: tuple[Threshold, ...]) -> Window:
        usual = self.frequency_ms or DEFAULT_WINDOW_MS
        length = custom.setting("window", max(usual, measure.per_ms) if isinstance(measure, Throughput) else usual)
        if isinstance(measure, Age):
            length = min(length, MAX_AGE_WINDOW_MS)
        grace, calendar = custom.setting("grace", DEFAULT_GRACE_MS), read_calendar(custom, length)
        if isinstance(calendar.edges, Schedule):
            return Window(measure, thresholds, 0, grace, calendar=calendar)
        return Window(measure, thresholds, length, min(grace, length), calendar=calendar)

    def freshness(
        self, node: Node, custom: CustomProperties, field: Field | None, limits: tuple[Threshold, ...]
    ) -> Window:
        if any(limit < 1 for threshold in limits for limit in threshold.limits):
            raise NotEnforceableError("the limit is under a second, which is too short to measure")
        if field and field.type.kind in INSTANTS:
            if is_repeated(field.path):
                raise NotEnforceableError("freshness can't be measured on a field inside an array or a map")
            return self.window(custom, Age((field.path,)), limits)
        message = "this rule names no date or timestamp field, so freshness is measured from the Kafka timestamp"
        node.warn(Code.ASSUMED_TIMESTAMP, message, "name the field that holds the event's time")
        return self.window(custom, Age(), limits)


def deadline_window(custom: CustomProperties, deadline: Deadline) -> Window:
    any_record, grace = Threshold(Operator.ABOVE, (Fraction(0),)), custom.setting("grace", DEFAULT_GRACE_MS)
    return Window(RowCount(), (any_record,), DAY_MS, min(grace, DAY_MS), calendar=read_calendar(custom, 0, deadline))


def labelled(rule: Rule, node: Node, custom: CustomProperties, meaning: frozenset[str], known: frozenset[str]) -> Rule:
    """Adds what a `quality` or `slaProperties` entry says about its rule."""
    dimension = node["dimension"].word()
    dimension = DIMENSION_SYNONYMS.get(dimension, dimension)
    if dimension and dimension not in DIMENSIONS:
        fix = suggestion(dimension, DIMENSIONS) or f"use one of {', '.join(DIMENSIONS)}"
        node["dimension"].warn(Code.NONSTANDARD, f"{dimension!r} is not a dimension of the standard", fix)
    return replace(
        rule,
        id=node["id"].text() or rule.id,
        named=bool(node["id"].text()),
        dimension=dimension if dimension in DIMENSIONS else rule.dimension,
        severity=(node["severity"] or custom["gatekeeper.severity"]).word() or rule.severity,
        notes=custom.notes(meaning | {"severity", "dimension"}),
        unenforced_parts=() if isinstance(rule.test, OnlyWritten) else unenforced_parts(node, known, rule.test),
    )


def with_unit(value: str, unit: str) -> str:
    """A value that carries its own unit, such as `500ms`, ignores a separate one."""
    return value if value.strip()[-1:].isalpha() else f"{value} {unit}".strip()
