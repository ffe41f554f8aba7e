"""One topic's live majors, and which of them judges a record."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cachetools import LRUCache

from gatekeeper.contract.model.contract import key_of
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import Rule, Window
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.windows.signature import signature
from gatekeeper.formats.protocol import Writers, WriterSchema
from gatekeeper.formats.records import UNFRAMED, SchemaRef
from gatekeeper.formats.supported import (
    format_named,
    plan_key,
    readable_as,
    reader_for,
    why_unreadable,
    writer_of,
)

NEVER = 2**62

_MAX_CACHED_SCHEMAS = 256
_SHOWN_MISFITS = 10


@dataclass(frozen=True)
class WindowDefinition:
    """What a window rule measures. Several majors may share one."""

    rule: Rule
    window: Window
    record: Field


class Assignment(NamedTuple):
    """Rows with the plan that judges them, or with the reasons why no major takes them."""

    rows: list[int]
    plan: Plan | None = None
    version: str = ""
    objections: list[RuleViolation] = []  # noqa: RUF012 - Never changed.


class _Candidates(NamedTuple):
    """The majors that may judge one schema's records, by index and oldest first."""

    fitting: list[int]
    preferred: list[int]
    """Those among them that registered the schema or took it over, if any did."""
    misfits: list[list[tuple[str, str]]]
    """For each major, what keeps the schema from fitting."""
    writer: WriterSchema
    plans: dict[int, Plan]
    """Made when first needed."""


class Rulebook:
    def __init__(
        self, majors: Sequence[Major], *, compacted: bool, retention_ms: int | None = None, waived: Collection[str] = ()
    ) -> None:
        """The majors come oldest first. With none, records pass unchecked. The `waived` rules only count."""
        self.majors, self._waived = majors, waived
        self._compacted, self._retention_ms = compacted, retention_ms
        self.is_changelog = compacted or any(major.topic.changelog for major in majors)
        """Whether a record may replace an earlier one with its Kafka key."""
        self.is_topic_wide = any(major.topic.is_topic_wide(compacted=compacted) for major in majors)
        self.held_keys: set[str] = set()
        """The names of the keys whose values belong to a changelog's rows."""
        self.versions = [str(major.contract.version) for major in majors]
        self.rules = [
            [replace(rule, is_waived=True) if rule.blocks and rule.id in waived else rule for rule in rules]
            for rules in (major.topic.active_rules(compacted=compacted) for major in majors)
        ]
        self.windows: list[dict[str, list[Rule]]] = [{} for _ in majors]
        """For each major, its window rules by signature."""
        self.window_definitions: dict[str, WindowDefinition] = {}
        self.horizons: dict[str, int] = {}
        for major, rules, windows in zip(majors, self.rules, self.windows, strict=True):
            for rule in rules:
                if isinstance(rule.test, Window):
                    name = signature(rule.test, major.topic.record)
                    windows.setdefault(name, []).append(rule)
                    self.window_definitions[name] = WindowDefinition(rule, rule.test, major.topic.record)
                if key := key_of(rule):
                    self.horizons[key.name] = max(key.horizon(retention_ms), self.horizons.get(key.name, 0))
                    if major.topic.is_changelog(compacted=compacted):
                        self.held_keys.add(key.name)
        declared = frozenset(field.path for major in majors for field in major.topic.record.walk())
        self.topics = [replace(major.topic, declared_elsewhere=declared) for major in majors]
        self._formats = {major.topic.format for major in majors}
        self._candidates = LRUCache[SchemaRef | None, _Candidates](_MAX_CACHED_SCHEMAS)

    def limited_to(self, majors: Sequence[Major]) -> "Rulebook":
        """It shares nothing that changes with this one, so another thread may use it."""
        return Rulebook(majors, compacted=self._compacted, retention_ms=self._retention_ms, waived=self._waived)

    def in_effect(self, time_ms: int, among: Sequence[int] | None = None) -> int:
        """The index of the newest major in effect at that time, else of the oldest."""
        among = among or range(len(self.majors))
        return max((index for index in among if self.majors[index].effective_ms <= time_ms), default=among[0])

    def coming(self, time_ms: int) -> list[int]:
        """The indexes of the majors under notice."""
        return [index for index in range(len(self.majors)) if self._is_coming(index, time_ms)]

    def keys_expire_before(self, stream_time_ms: int, key_name: str) -> int:
        """All of them, if no live major has that key."""
        return stream_time_ms - self.horizons[key_name] if key_name in self.horizons else NEVER

    def assign(
        self, schema: SchemaRef, writers: Writers, rows: list[int], timestamps: list[int], now_ms: int
    ) -> Iterator[Assignment]:
        """Shares out the rows that name one schema: each to the newest major that fits and is in effect for it."""
        if not self.majors:
            return
        writer = writer_of(schema, writers)
        if not (formats := readable_as(writer, self._formats)):
            rule, why = "malformed" if schema == UNFRAMED else "schema", why_unreadable(schema, writer, self._formats)
            yield Assignment(rows, objections=[RuleViolation(rule, "", why)])
            return
        candidates = self._candidates_for(schema, writer, formats)
        if not candidates.fitting:
            index = self.in_effect(now_ms)
            title = f"{writer.name} (schema {schema})" if writer.name else f"schema {schema}"
            opening = f"{title} doesn't fit version {self.versions[index]}"
            found = [RuleViolation("schema", field, f"{opening}: {why}") for field, why in candidates.misfits[index]]
            yield Assignment(rows, objections=found[:_SHOWN_MISFITS])
            return
        is_settled = not self._is_coming(candidates.preferred[0], 0)
        among = candidates.preferred if is_settled else candidates.fitting
        for start, grouped in self._by_period(among, rows, timestamps, now_ms).items():
            index = self.in_effect(start, candidates.preferred)
            if self._is_coming(index, start):  # Until its day, it is as if that major were not there.
                index = self.in_effect(start, candidates.fitting)
            if self._is_coming(index, start):
                yield Assignment(grouped, objections=[self._too_early(index)])
            else:
                yield Assignment(grouped, self._plan(index, candidates), self.versions[index])

    def plan_of(self, index: int, schema: SchemaRef, writers: Writers) -> Plan | None:
        """How this major would judge the schema's records, whoever does now. None if the schema doesn't fit it."""
        writer = writer_of(schema, writers)
        candidates = self._candidates_for(schema, writer, readable_as(writer, self._formats))
        return self._plan(index, candidates) if index in candidates.fitting else None

    def _by_period(self, among: list[int], rows: list[int], timestamps: list[int], now_ms: int) -> dict[int, list[int]]:
        """By the last time, before each record's, at which one of these majors took effect."""
        if len(among) == 1 and not self._is_coming(among[0], 0):
            return {0: rows}
        periods = defaultdict(list)
        starts = sorted({0, *(self.majors[index].effective_ms for index in among)})
        for row in rows:
            # A record can't jump a notice by being dated ahead.
            time = timestamps[row] if 0 <= timestamps[row] < now_ms else now_ms
            periods[starts[bisect_right(starts, time) - 1]].append(row)
        return periods

    def _is_coming(self, index: int, time_ms: int) -> bool:
        return index > 0 and self.majors[index].under_notice(time_ms)

    def _too_early(self, index: int) -> RuleViolation:
        """For a record that only this major would take."""
        version, start = self.versions[index], rfc3339(self.majors[index].effective_ms)
        return RuleViolation("notice", "", f"only {version} takes this schema, and it is under notice until {start}")

    def _candidates_for(self, schema: SchemaRef, writer: WriterSchema, formats: set[str]) -> _Candidates:
        named = plan_key(schema, writer, formats)
        # An id can come to name another schema, once the first is deleted for good.
        if named not in self._candidates or (named is not None and self._candidates[named].writer is not writer):
            misfits = [
                format_named(topic.format).misfits(topic, writer)
                if topic.format in formats
                else [("", f"that version's format is {format_named(topic.format).title}")]
                for topic in (major.topic for major in self.majors)
            ]
            fitting = [index for index, found in enumerate(misfits) if not found]
            registered = [index for index in fitting if named in self.majors[index].schema_ids]
            self._candidates[named] = _Candidates(fitting, registered or fitting, misfits, writer, {})
        return self._candidates[named]

    def _plan(self, index: int, candidates: _Candidates) -> Plan:
        if index not in candidates.plans:
            candidates.plans[index] = self._new_plan(index, candidates.writer)
        return candidates.plans[index]

    def _new_plan(self, index: int, writer: WriterSchema) -> Plan:
        """A record counts in any live major's window rule whose fields its own major has too."""
        topic = self.topics[index]
        windows = {
            name: definition.rule
            for name, definition in self.window_definitions.items()
            if all(
                (own := topic.record.find(path)) and own.type == definition.record.at(path).type
                for path in definition.window.reads
            )
        }
        reader = reader_for(topic, writer)
        return Plan(reader, self.rules[index], windows, compacted=self._compacted, retention_ms=self._retention_ms)
