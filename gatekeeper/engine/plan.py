"""Everything that one major asks of the records of one writer schema, compiled once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction

import polars as pl

from gatekeeper.contract.model.contract import Topic, key_of
from gatekeeper.contract.model.fields import Kind, Path
from gatekeeper.contract.model.rules import Bound, Check, Key, Present, Rule, Window
from gatekeeper.engine.rules.columns import CLOCK_COLUMN
from gatekeeper.engine.rules.conditions import values_read, violated
from gatekeeper.engine.rules.violations import Explainer, RuleViolation
from gatekeeper.engine.windows.measures import contribution, key_bytes, measured_values
from gatekeeper.formats.avro.decoder import Decoder
from gatekeeper.formats.avro.fit import value_shapes, written
from gatekeeper.formats.avro.writer import WriterType
from gatekeeper.formats.json.transcoder import Fault, Transcoder
from gatekeeper.formats.records import Records
from gatekeeper.formats.widening import widened

_FITS_INT = (
    Bound("value", "lower", Fraction(-(2**31)), inclusive=True, shown=str(-(2**31))),
    Bound("value", "upper", Fraction(2**31 - 1), inclusive=True, shown=str(2**31 - 1)),
)


@dataclass(frozen=True)
class KeyPlan:
    name: str
    horizon_ms: int
    rules: list[Rule]
    """Those that a repeat violates."""
    signatures: list[str]
    """The window rules that count repeats."""


@dataclass(frozen=True)
class PlanResult:
    """One plan's findings for some rows of a batch."""

    rows: list[int]
    faults: dict[int, list[Fault]]
    """For the rows that could not be read, on which no rule ran."""
    failures: list[tuple[Rule, list[int]]]
    """The rules that failed, with positions in `rows`."""
    frame: pl.DataFrame
    columns: pl.DataFrame
    """Keys by name and window contributions by signature."""


class Plan:
    def __init__(
        self, topic: Topic, rules: Iterable[Rule], windows: Mapping[str, Rule], writer: WriterType | Transcoder
    ) -> None:
        """`windows` holds the window rules, by signature, that these records count in."""
        self._transcoder = None
        if isinstance(writer, Transcoder):
            self._transcoder, writer = writer, writer.writer
        topic = widened(topic)
        record = topic.record
        shapes = written(record, writer)
        rules = [*rules, *_width_rules(topic, shapes)]
        self._checks = [
            (rule, rule.test) for rule in rules if isinstance(rule.test, Check) and not _always_holds(rule.test, shapes)
        ]
        self.keys = _key_plans(rules, windows)
        keys = {key.name: key for rule in (*rules, *windows.values()) if (key := key_of(rule))}
        measures = {name: rule.test.measure for name, rule in windows.items() if isinstance(rule.test, Window)}
        self._flags = [violated(check, record).alias(str(index)) for index, (_, check) in enumerate(self._checks)]
        self._columns = [key_bytes(key, record).alias(f"key {name}") for name, key in keys.items()]
        for name, measure in measures.items():
            if (expression := contribution(measure, record)) is not None:
                self._columns.append(expression.alias(f"window {name}"))
        self._explainers = {id(rule): Explainer(rule.id, check, record) for rule, check in self._checks}
        values = {path for _, check in self._checks for path in values_read(check, record)}
        values |= {path for key in keys.values() for path in key.reads}
        values |= {path for measure in measures.values() for path in measured_values(measure, record)}
        presence = {path for test in (*(check for _, check in self._checks), *measures.values()) for path in test.reads}
        self._decoder = Decoder(topic, writer, values, presence)
        self._reads_clock = any(CLOCK_COLUMN in each.meta.root_names() for each in (*self._flags, *self._columns))

    def inspect(self, records: Records, rows: list[int], now_ms: int) -> PlanResult:
        faults: dict[int, list[Fault]] = {}
        if self._transcoder:
            records, faults = self._transcoder.transcode(records, rows)
            rows = [row for row in rows if row not in faults] if faults else rows
        decoded = self._decoder.decode(records, rows)
        faults |= {row: [("malformed", *fault)] for row, fault in decoded.faults.items()}
        frame = decoded.frame
        if self._reads_clock:
            frame = frame.with_columns(pl.lit(now_ms).alias(CLOCK_COLUMN))
        # The row numbers give constant expressions the frame's height.
        results = frame.select(pl.int_range(pl.len()).alias("row"), *self._flags, *self._columns)
        flags = results.get_columns()[1 : 1 + len(self._flags)]
        failures = [
            (rule, flag.arg_true().to_list()) for (rule, _), flag in zip(self._checks, flags, strict=True) if flag.any()
        ]
        return PlanResult(decoded.rows, faults, failures, frame, results)

    def explain(self, inspection: PlanResult, rule: Rule, positions: list[int]) -> list[list[RuleViolation]]:
        explainer = self._explainers[id(rule)]
        evidence = inspection.frame[positions].select(explainer.evidence).to_series()
        return [explainer.explain(each) for each in evidence.to_list()]


def _always_holds(check: Check, shapes: Mapping[Path, WriterType]) -> bool:
    shape = shapes.get(check.path)
    return check.conditions == (Present(),) and shape is not None and value_shapes(shape) == shape.branches


def _width_rules(topic: Topic, shapes: Mapping[Path, WriterType]) -> list[Rule]:
    """A producer may write longs where the contract has an int, while each value fits."""
    return [
        Rule("schema", Check(path, _FITS_INT), path, "conformity")
        for path, shape in shapes.items()
        if topic.record.at(path).type.kind is Kind.INT
        and any(branch.type and branch.type.kind is Kind.LONG for branch in shape.branches)
    ]


def _key_plans(rules: list[Rule], windows: Mapping[str, Rule]) -> list[KeyPlan]:
    """Rules on the same fields share one memory, with the longest of their horizons."""
    horizons: dict[str, int] = {}
    for key in filter(None, map(key_of, (*rules, *windows.values()))):
        horizons[key.name] = max(key.horizon_ms, horizons.get(key.name, 0))
    return [
        KeyPlan(
            name,
            horizon_ms,
            [rule for rule in rules if isinstance(rule.test, Key) and rule.test.name == name],
            [signature for signature, rule in windows.items() if (counted := key_of(rule)) and counted.name == name],
        )
        for name, horizon_ms in horizons.items()
    ]
