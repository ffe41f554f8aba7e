"""A dead letter as a Kafka record, written and read back. A stored format: see docs/reference/stored-formats.md."""

import json
from bisect import bisect_left
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from gatekeeper.engine.partition import PartitionResult
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.formats.records import REPLAYED_HEADER, Headers, Records
from gatekeeper.kafka.admin import PartitionId
from gatekeeper.kafka.commit import OutgoingRecord

CHECKED_HEADER = "gatekeeper.checked"
"""On a replay to a changelog: no later record had its key in its partition before this offset, a decimal number."""
MAX_VIOLATIONS_BYTES = 16_000
_MAX_POINTER_KEY_BYTES = 1_000
_quote = json.encoder.encode_basestring_ascii


def dead_letters(
    contract_id: str, source_topic: str, result: PartitionResult, target: PartitionId, *, as_copies: bool
) -> list[OutgoingRecord]:
    """A copy is of a record that was not held back. An oversized record gets a pointer, which carries none of it."""
    records = result.batch.records
    topic, partition, contract = (str(part).encode() for part in (source_topic, result.batch.partition, contract_id))
    letters = []
    for row, violations, version in result.rejections:
        headers: Headers = [
            ("gatekeeper.topic", topic),
            ("gatekeeper.partition", partition),
            ("gatekeeper.offset", b"%d" % records.offsets[row]),
            ("gatekeeper.timestamp", b"%d" % records.timestamps[row]),
            ("gatekeeper.contract", contract),
            ("gatekeeper.version", version.encode()),
            ("gatekeeper.violations", violations_json(violations)),
        ]
        if as_copies:
            headers.append(("gatekeeper.audit", b"true"))
        key, value = records.keys[row], records.values[row]
        if result.batch.is_oversized:
            key, value = key if len(key or b"") <= _MAX_POINTER_KEY_BYTES else None, None
            headers.append(("gatekeeper.pointer", b"true"))
        elif own := records.headers[row]:
            # Those of an earlier rejection would pile up, and a producer's could pass for ours.
            headers[:0] = [pair for pair in own if pair[0] == REPLAYED_HEADER or not _is_ours(pair[0])]
        letters.append(OutgoingRecord(*target, key, value, headers))
    return letters


def violations_json(violations: list[RuleViolation]) -> bytes:
    parts: list[str] = []
    size = 0
    for rule, field, message in violations:
        part = f'{{"rule": {_quote(rule)}, "field": {_quote(field)}, "message": {_quote(message)}}}'
        size += len(part) + 2
        if size > MAX_VIOLATIONS_BYTES - 400:
            omitted = f"{len(violations) - len(parts)} more violations are not listed, from this one on"
            parts.append(json.dumps(RuleViolation(rule[:20], "", omitted)._asdict()))
            break
        parts.append(part)
    return f"[{', '.join(parts)}]".encode()


@dataclass(frozen=True)
class DeadLetter:
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    """These four describe the record in its source topic."""
    rejected_ms: int
    version: str
    violations: list[RuleViolation]
    key: bytes | None
    value: bytes | None
    headers: Headers
    """The producer's own."""
    replay_of: str | None
    is_pointer: bool
    is_audit_copy: bool

    @property
    def origin(self) -> str:
        return f"{self.topic}/{self.partition}/{self.offset}"

    @property
    def rules(self) -> frozenset[str]:
        return frozenset(each.rule for each in self.violations)


class LetterOutline(NamedTuple):
    """Enough of a letter to choose and count it, at a fraction of the cost."""

    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    rejected_ms: int
    rules: frozenset[str]
    position: int
    """Its own offset, in the dead-letter topic."""


AnyLetter = DeadLetter | LetterOutline


def outline_letters(topic: str, records: Records) -> list[LetterOutline]:
    """Leaves out the records that are not this topic's dead letters."""
    name, outlines = topic.encode(), []
    for headers, rejected_ms, position in zip(records.headers, records.timestamps, records.offsets, strict=True):
        stamps = dict(headers or ())
        if stamps.get("gatekeeper.topic") != name or "gatekeeper.version" not in stamps:
            continue
        try:
            partition, offset = int(stamps["gatekeeper.partition"] or b""), int(stamps["gatekeeper.offset"] or b"")
            timestamp_ms, rules = int(stamps["gatekeeper.timestamp"] or b""), _rules(stamps["gatekeeper.violations"])
        except (KeyError, ValueError, TypeError, RecursionError):
            continue
        if partition >= 0 and offset >= 0:
            outlines.append(LetterOutline(topic, partition, offset, timestamp_ms, rejected_ms, rules, position))
    return outlines


def whole_letter(outline: LetterOutline, records: Records) -> DeadLetter:
    """From the records that it was outlined from."""
    row = bisect_left(records.offsets, outline.position)
    headers = records.headers[row]
    stamps = dict(headers or ())
    return DeadLetter(
        outline.topic,
        outline.partition,
        outline.offset,
        outline.timestamp_ms,
        outline.rejected_ms,
        (stamps["gatekeeper.version"] or b"").decode(errors="replace"),
        _violations(stamps["gatekeeper.violations"]),
        records.keys[row],
        records.values[row],
        own_headers(headers),
        replay_of(headers),
        is_pointer="gatekeeper.pointer" in stamps,
        is_audit_copy="gatekeeper.audit" in stamps,
    )


@lru_cache(maxsize=1024)  # A flood of letters has few causes.
def _rules(header: bytes | None) -> frozenset[str]:
    return frozenset([each.rule for each in _violations(header)])


def _violations(header: bytes | None) -> list[RuleViolation]:
    listed = json.loads((header or b"").decode(errors="replace"))
    return [RuleViolation(str(each["rule"]), str(each["field"]), str(each["message"])) for each in listed]


def own_headers(headers: Headers | None) -> Headers:
    return [(name, value) for name, value in headers or [] if not _is_ours(name)]


def replay_of(headers: Headers | None) -> str | None:
    marks = ((value or b"").decode(errors="replace") for name, value in headers or [] if name == REPLAYED_HEADER)
    return next(marks, None)


def _is_ours(header: str) -> bool:
    return header.startswith("gatekeeper.")
