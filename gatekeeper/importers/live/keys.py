"""Which fields a sample's Kafka keys always equal. Each guess is tried as the rule that it would become."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from gatekeeper.contract.model.contract import DataContract, Topic
from gatekeeper.contract.model.fields import INTEGERS, TEXTS, Field, Kind, is_repeated
from gatekeeper.contract.model.major import Major
from gatekeeper.contract.model.rules import KeyFormat, RecordKey, Rule
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.formats.json.documents import parse_document
from gatekeeper.formats.json.wrapper import payload_of
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.record_keys import key_content
from gatekeeper.formats.records import UNFRAMED, Headers, Records, SchemaRef, key_framing
from gatekeeper.formats.supported import missing_schema
from gatekeeper.importers.live import heuristics

_MAX_FIELDS = 50
_MAX_SCHEMAS = 3
_LONG_BYTES = 8


class FoundKey(NamedTuple):
    test: RecordKey
    names_fields: bool
    """Whether the key itself names them, being a record."""
    records: int = 0


def key_schemas(records: Records) -> set[SchemaRef]:
    """Only the commonest: keys with no framing, such as small numbers, can seem to name a schema each."""
    return {schema for schema, _ in Counter(_framings(records)).most_common(_MAX_SCHEMAS)}


def _framings(records: Records) -> list[SchemaRef]:
    named = (key_framing(key, headers)[0] for key, headers in zip(records.keys, records.headers, strict=True) if key)
    return [each for each in named if each != UNFRAMED]


class KeyTrial:
    def __init__(self, contract: DataContract, topic: Topic) -> None:
        self._contract, self._topic = contract, topic
        self._guesses: dict[str, list[FoundKey]] = {}
        """By event type, those that no record has refuted, best first."""
        self._records = Counter[str]()

    def add(self, records: Records, rows: Mapping[str, list[int]], writers: Writers, now_ms: int) -> None:
        """`rows` are those that could be read, by event type."""
        for each in self._topic.objects:
            own = rows.get(each.event_type, [])
            self._records[each.event_type] += len(own)
            if own and each.event_type not in self._guesses:
                key, headers = records.keys[own[0]], records.headers[own[0]]
                self._guesses[each.event_type] = [*_guesses(each.record, key, headers, writers)] if key else []
        if any(self._guesses.values()):
            self._refute(records, writers, now_ms)

    def found(self) -> dict[str, FoundKey]:
        return {name: left[0]._replace(records=self._records[name]) for name, left in self._guesses.items() if left}

    def _refute(self, records: Records, writers: Writers, now_ms: int) -> None:
        objects = [replace(each, rules=self._rules(each.event_type)) for each in self._topic.objects]
        rules = tuple(rule for each in objects for rule in each.rules)
        topic = replace(self._topic, rules=rules, event_types=tuple(objects) if self._topic.event_types else ())
        rulebook = Rulebook([Major(self._contract, topic)], compacted=False)
        unasked = {each: missing_schema(each) for each in _framings(records)}
        screening = screen(rulebook, records, {**unasked, **writers}, now_ms)
        refuted = {rule for (rule, *_), count in screening.counts.items() if count} | {*+screening.unchecked}
        for name, guesses in self._guesses.items():
            guesses[:] = [each for each, rule in zip(guesses, self._rules(name), strict=True) if rule.id not in refuted]

    def _rules(self, event_type: str) -> tuple[Rule, ...]:
        tests = (replace(each.test, reads=tuple(sorted(each.test.reads))) for each in self._guesses.get(event_type, ()))
        return tuple(Rule(f"{event_type}.{index}", test, (), "consistency") for index, test in enumerate(tests))


def _guesses(record: Field, key: bytes, headers: Headers | None, writers: Writers) -> Iterator[FoundKey]:
    fields = [each for each in record.walk() if not is_repeated(each.path) and _is_plain(each)]
    fields.sort(key=lambda each: (not heuristics.names_identifier(each.path), len(each.path)))
    for format_, content in _readings(key, headers, writers):
        if not isinstance(content, dict):
            kinds = INTEGERS if format_ is KeyFormat.LONG else TEXTS | INTEGERS
            suited = [each for each in fields if each.type.kind in kinds][:_MAX_FIELDS]
            yield from (FoundKey(RecordKey((each.path,), format_), names_fields=False) for each in suited)
            continue
        paths = [min((each.path for each in fields if each.name == name), key=len, default=()) for name in content]
        if paths and all(paths):
            yield FoundKey(RecordKey(tuple(paths), format_), names_fields=True)


def _is_plain(field: Field) -> bool:
    """`gatekeeper.key` parts names with dots and commas."""
    return (field.type.comparable or field.type.kind is Kind.BYTES) and not {".", ","} & {*"".join(field.path)}


def _readings(key: bytes, headers: Headers | None, writers: Writers) -> Iterator[tuple[KeyFormat, object]]:
    """Each format that the key may be in, with what it holds if that has fields."""
    schema, start = key_framing(key, headers)
    with suppress(ValueError):
        if (writer := writers.get(schema)) and writer.format in (KeyFormat.AVRO, KeyFormat.PROTOBUF):
            yield KeyFormat(writer.format), key_content(key, headers, writer)
        elif isinstance(document := parse_document(key[start:]), dict | str):
            yield KeyFormat.JSON, payload_of(document)
    yield KeyFormat.STRING, None
    if len(key) == _LONG_BYTES:
        yield KeyFormat.LONG, None
