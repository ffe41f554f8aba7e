"""One topic's live majors, and which of them judges a record."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cachetools import LRUCache

from gatekeeper.contract.model.contract import Envelope, Topic, key_of
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import Key, Rule, Target, Window
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.windows.signature import signature
from gatekeeper.formats.protocol import Decode, Writers, WriterSchema
from gatekeeper.formats.records import UNFRAMED, Records, SchemaRef
from gatekeeper.formats.routing import Variant, fitted, variants
from gatekeeper.formats.supported import (
    format_named,
    plan_key,
    readable_as,
    reader_for,
    removals_for,
    why_unreadable,
    writer_of,
)

NEVER = 2**62

_MAX_CACHED_SCHEMAS = 256
_SCHEMAS_FOR_A_TYPE = 16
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
    removals: Decode | None = None
    """Finds the deletes and truncates among them, which pass in spite of any objection."""


class _Candidates(NamedTuple):
    """The majors that may judge one schema's records of one type, by index and oldest first."""

    fitting: list[int]
    preferred: list[int]
    """Those among them that registered the schema or took it over, if any did."""
    fits: list[tuple[Topic | None, list[tuple[str, str]]]]
    """For each major, the object for their type, and what keeps the schema from fitting."""
    variant: Variant
    removals: Decode | None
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
        self.has_truncates = any(major.topic.envelope is Envelope.DEBEZIUM for major in majors)
        """Whether one with no key may replace all the earlier ones."""
        self.is_topic_wide = any(major.topic.is_topic_wide(compacted=compacted) for major in majors)
        self.held_keys: set[Key] = set()
        """Those whose values belong to a changelog's rows."""
        self.reads_record_keys = any(major.topic.record_keys for major in majors)
        self.versions = [str(major.contract.version) for major in majors]
        self.rules = [self._active_rules(major.topic) for major in majors]
        self.windows: list[dict[str, list[Rule]]] = [{} for _ in majors]
        """For each major, its window rules by signature."""
        self.window_definitions: dict[str, WindowDefinition] = {}
        self.horizons: dict[str, int] = {}
        for major, rules, windows in zip(majors, self.rules, self.windows, strict=True):
            for rule in rules:
                if isinstance(rule.test, Window):
                    record = major.topic.object_named(rule.test.scope).record
                    name = signature(rule.test, record)
                    windows.setdefault(name, []).append(rule)
                    self.window_definitions[name] = WindowDefinition(rule, rule.test, record)
                if key := key_of(rule):
                    self.horizons[key.name] = max(key.horizon(retention_ms), self.horizons.get(key.name, 0))
                    if major.topic.is_changelog(compacted=compacted):
                        self.held_keys.add(replace(key, horizon_ms=None))
        keys = (rule.foreign_key for rules in self.rules for rule in rules)
        self.targets = {key.target for key in keys if key and key.target}
        self.uses_store = bool(self.horizons or self.targets)
        self.topics = [_among(major.topic, majors) for major in majors]
        self._formats = {major.topic.format for major in majors}
        types = {each.event_type for topic in self.topics for each in topic.objects}
        self._candidates = LRUCache[Hashable, _Candidates](_MAX_CACHED_SCHEMAS + _SCHEMAS_FOR_A_TYPE * len(types))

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

    def needed_targets(self, time_ms: int) -> set[Target]:
        """Those without which no record can be judged. A waiver or a forecast can do without its own."""
        rules = (
            rule for index, rules in enumerate(self.rules) if not self._is_coming(index, time_ms) for rule in rules
        )
        keys = (rule.foreign_key for rule in rules if rule.id not in self._waived)
        return {key.target for key in keys if key and key.target}

    def keys_expire_before(self, stream_time_ms: int, key_name: str) -> int:
        """All of them, if no live major has that key."""
        return stream_time_ms - self.horizons[key_name] if key_name in self.horizons else NEVER

    def assign(
        self, schema: SchemaRef, writers: Writers, records: Records, rows: list[int], timestamps: list[int], now_ms: int
    ) -> Iterator[Assignment]:
        """Shares out the rows that name one schema: each to the newest major that fits and is in effect for it."""
        if not self.majors:
            return
        writer = writer_of(schema, writers)
        if not (formats := readable_as(writer, self._formats)):
            rule, why = "malformed" if schema == UNFRAMED else "schema", why_unreadable(schema, writer, self._formats)
            yield Assignment(rows, objections=[RuleViolation(rule, "", why)])
            return
        for variant, chosen in variants(self.topics, writer, records, rows):
            if variant.writer.is_malformed:
                yield Assignment(chosen, objections=[RuleViolation("malformed", "", variant.writer.problem)])
            else:
                yield from self._assign(
                    schema, self._candidates_for(schema, variant, formats), chosen, timestamps, now_ms
                )

    def plans_of(
        self, index: int, schema: SchemaRef, writers: Writers, records: Records, rows: list[int]
    ) -> Iterator[tuple[Plan | None, list[int]]]:
        """How this major would judge the schema's records, whoever does now. None for those that don't fit it."""
        writer = writer_of(schema, writers)
        for variant, chosen in variants(self.topics, writer, records, rows):
            candidates = self._candidates_for(schema, variant, readable_as(writer, self._formats))
            yield self._plan(index, candidates) if index in candidates.fitting else None, chosen

    def _assign(
        self, schema: SchemaRef, candidates: _Candidates, rows: list[int], timestamps: list[int], now_ms: int
    ) -> Iterator[Assignment]:
        if not candidates.fitting:
            yield Assignment(rows, objections=self._misfit(schema, candidates, now_ms), removals=candidates.removals)
            return
        is_settled = not self._is_coming(candidates.preferred[0], 0)
        among = candidates.preferred if is_settled else candidates.fitting
        for start, grouped in self._by_period(among, rows, timestamps, now_ms).items():
            index = self.in_effect(start, candidates.preferred)
            if self._is_coming(index, start):  # Until its day, it is as if that major were not there.
                index = self.in_effect(start, candidates.fitting)
            if self._is_coming(index, start):
                yield Assignment(grouped, objections=[self._too_early(index)], removals=candidates.removals)
            else:
                yield Assignment(grouped, self._plan(index, candidates), self.versions[index])

    def _misfit(self, schema: SchemaRef, candidates: _Candidates, now_ms: int) -> list[RuleViolation]:
        index, (writer, stated) = self.in_effect(now_ms), candidates.variant
        title = "the document" if stated else f"{writer.name} (schema {schema})" if writer.name else f"schema {schema}"
        opening, (_, misfits) = f"{title} doesn't fit version {self.versions[index]}", candidates.fits[index]
        return [RuleViolation("schema", field, f"{opening}: {why}") for field, why in misfits[:_SHOWN_MISFITS]]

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

    def _candidates_for(self, schema: SchemaRef, variant: Variant, formats: set[str]) -> _Candidates:
        writer = variant.writer
        named = plan_key(schema, writer, formats)
        # An id can come to name another schema, once the first is deleted for good.
        key = named, None if named is None else id(writer), variant.stated
        if known := self._candidates.get(key):
            return known
        fits = [
            fitted(topic, variant)
            if topic.format in formats
            else (None, [("", f"that version's format is {format_named(topic.format).title}")])
            for topic in self.topics
        ]
        fitting = [index for index, (_, misfits) in enumerate(fits) if not misfits]
        registered = [index for index in fitting if named in self.majors[index].schema_ids]
        removals = removals_for([topic for topic in self.topics if topic.format in formats], writer)
        candidates = _Candidates(fitting, registered or fitting, fits, variant, removals, {})
        if not (variant.stated or writer.is_malformed) or fitting:  # Documents can name any number of unknown types.
            self._candidates[key] = candidates
        return candidates

    def _plan(self, index: int, candidates: _Candidates) -> Plan:
        if index not in candidates.plans:
            topic, _ = candidates.fits[index]
            assert topic
            candidates.plans[index] = self._new_plan(topic, candidates.variant.writer)
        return candidates.plans[index]

    def _new_plan(self, topic: Topic, writer: WriterSchema) -> Plan:
        """A record counts in any live major's window rule for its type, if its own major has the fields too."""
        windows = {
            name: definition.rule
            for name, definition in self.window_definitions.items()
            if topic.event_types  # Whose records hide their type, so that these rules can't measure them.
            or (
                definition.window.scope in ("", topic.record.label)
                and all(
                    (own := topic.record.find(path)) and own.type == definition.record.at(path).type
                    for path in definition.window.reads
                )
            )
        }
        reader, rules = reader_for(topic, writer), self._active_rules(topic)
        return Plan(
            reader,
            rules,
            windows,
            compacted=self._compacted,
            retention_ms=self._retention_ms,
            has_placeholders=topic.envelope is Envelope.DEBEZIUM,
        )

    def _active_rules(self, topic: Topic) -> list[Rule]:
        rules = topic.active_rules(compacted=self._compacted)
        return [replace(rule, is_waived=True) if rule.blocks and rule.id in self._waived else rule for rule in rules]


def _among(topic: Topic, majors: Sequence[Major]) -> Topic:
    """Each of its objects learns the fields that other majors give it."""
    if topic.event_types:
        return replace(topic, event_types=tuple(_among(each, majors) for each in topic.event_types))
    others = (each for major in majors for each in major.topic.objects)
    alike = (
        each for each in others if not (each.event_type and topic.event_type) or each.event_type == topic.event_type
    )
    return replace(topic, declared_elsewhere=frozenset(field.path for each in alike for field in each.record.walk()))
