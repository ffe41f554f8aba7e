"""One topic's live majors, and which of them judges a record."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gatekeeper.contract.model.contract import key_of
from gatekeeper.contract.model.fields import Field
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import Rule, Window
from gatekeeper.engine.plan import Plan
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.windows.signature import signature
from gatekeeper.formats.avro.fit import misfits
from gatekeeper.formats.avro.writer import WriterType
from gatekeeper.formats.json.transcoder import Transcoder
from gatekeeper.formats.records import SchemaRef

_MAX_CACHED_SCHEMAS = 256
_SHOWN_MISFITS = 10


@dataclass(frozen=True)
class WindowDefinition:
    """A window rule's definition, which several majors may share."""

    rule: Rule
    window: Window
    record: Field


@dataclass(frozen=True)
class Candidates:
    """The majors that may judge one schema's records, oldest first; or why none may."""

    plans: dict[int, Plan]
    objections: list[list[RuleViolation]]
    """By major."""


class Rulebook:
    def __init__(self, majors: Sequence[Major], *, compacted: bool) -> None:
        """The majors come oldest first. With none, records pass unchecked."""
        self.majors = majors
        self.rules = [major.topic.active_rules(compacted=compacted) for major in majors]
        self.windows: list[dict[str, list[Rule]]] = [{} for _ in majors]
        """For each major, its window rules by signature."""
        self.watches: dict[str, WindowDefinition] = {}
        self.horizons: dict[str, int] = {}
        for major, rules, windows in zip(majors, self.rules, self.windows, strict=True):
            for rule in rules:
                if isinstance(rule.test, Window):
                    name = signature(rule.test, major.topic.record)
                    windows.setdefault(name, []).append(rule)
                    self.watches[name] = WindowDefinition(rule, rule.test, major.topic.record)
                if key := key_of(rule):
                    self.horizons[key.name] = max(key.horizon_ms, self.horizons.get(key.name, 0))
        self.reads_avro = any(major.topic.format == "avro" for major in majors)
        self._candidates: dict[SchemaRef, Candidates] = {}

    @cached_property
    def document_plans(self) -> dict[int, Plan]:
        """A JSON document names no schema that could choose among the majors, so each JSON one is a candidate."""
        topics = {index: major.topic for index, major in enumerate(self.majors) if major.topic.format == "json"}
        return {index: self.plan(index, Transcoder(topic, topic.encoding)) for index, topic in topics.items()}

    def in_effect(self, time_ms: int, among: Sequence[int] | None = None) -> int:
        """The index of the newest major in effect at that time, else of the oldest."""
        among = among or range(len(self.majors))
        return max((index for index in among if self.majors[index].effective_ms <= time_ms), default=among[0])

    def notice(self, index: int, time_ms: int) -> RuleViolation | None:
        """For a record that only this major would take."""
        major = self.majors[index]
        if index == 0 or not major.under_notice(time_ms):
            return None
        version, start = major.contract.version, rfc3339(major.effective_ms)
        return RuleViolation("notice", "", f"only {version} takes this schema, and it is under notice until {start}")

    def candidates(self, schema: SchemaRef, writer: WriterType) -> Candidates:
        if schema not in self._candidates:
            if len(self._candidates) >= _MAX_CACHED_SCHEMAS:
                self._candidates.clear()
            self._candidates[schema] = self._find_candidates(schema, writer)
        return self._candidates[schema]

    def _find_candidates(self, schema: SchemaRef, writer: WriterType) -> Candidates:
        reasons = [
            misfits(major.topic, writer) if major.topic.format == "avro" else [("", "its format is JSON")]
            for major in self.majors
        ]
        fitting = [index for index, found in enumerate(reasons) if not found]
        registered = [index for index in fitting if schema in self.majors[index].schema_ids]
        objections = [
            [
                RuleViolation("schema", field, f"schema {schema} doesn't fit {major.contract.version}: {why}")
                for field, why in found[:_SHOWN_MISFITS]
            ]
            for major, found in zip(self.majors, reasons, strict=True)
        ]
        return Candidates({index: self.plan(index, writer) for index in registered or fitting}, objections)

    def plan(self, index: int, writer: WriterType | Transcoder) -> Plan:
        """A record counts in any live major's window rule whose fields its own major has too."""
        topic = self.majors[index].topic
        windows = {
            name: watch.rule
            for name, watch in self.watches.items()
            if all(
                (own := topic.record.find(path)) and own.type == watch.record.at(path).type
                for path in watch.window.reads
            )
        }
        return Plan(topic, self.rules[index], windows, writer)
