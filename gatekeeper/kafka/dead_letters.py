"""Dead letters and verdicts as Kafka records. Stored formats: see docs/reference/stored-formats.md."""

import json
from typing import NamedTuple

from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.engine.judge import Rejection
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.windows.emission import Verdict
from gatekeeper.formats.records import REPLAYED_HEADER, Headers, Records

MAX_VIOLATIONS_BYTES = 16_000
_MAX_POINTER_KEY_BYTES = 1_000
_quote = json.encoder.encode_basestring_ascii


class OutgoingRecord(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None
    headers: Headers | None = None


class Origin(NamedTuple):
    contract_id: str
    topic: str
    partition: int


def dead_letters(
    origin: Origin,
    records: Records,
    rejections: list[Rejection],
    dlq: str,
    dlq_partition: int,
    *,
    as_pointers: bool,
    as_copies: bool,
) -> list[OutgoingRecord]:
    """A pointer says where the record is, and carries none of it. A copy is of a record that was not held back."""
    topic, partition, contract = (str(part).encode() for part in (origin.topic, origin.partition, origin.contract_id))
    letters = []
    for row, violations, version in rejections:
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
        if as_pointers:
            key, value = key if len(key or b"") <= _MAX_POINTER_KEY_BYTES else None, None
            headers.append(("gatekeeper.pointer", b"true"))
        elif own := records.headers[row]:
            # Those of an earlier rejection would pile up, and a producer's could pass for ours.
            headers[:0] = [pair for pair in own if pair[0] == REPLAYED_HEADER or not pair[0].startswith("gatekeeper.")]
        letters.append(OutgoingRecord(dlq, dlq_partition, key, value, headers))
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


def verdict_message(verdicts_topic: str, group: str, contract_id: str, topic: str, verdict: Verdict) -> OutgoingRecord:
    body = {
        "group": group,
        "contract": contract_id,
        "version": verdict.version,
        "topic": topic,
        "rule": verdict.rule.id,
        "window_start": rfc3339(verdict.start_ms),
        "window_end": rfc3339(verdict.end_ms),
        "value": verdict.value,
        "passed": verdict.passed,
    }
    key = f"{group}/{topic}/{verdict.rule.id}/{body['window_start']}"
    return OutgoingRecord(verdicts_topic, -1, key.encode(), json.dumps(body).encode())
