"""Whether a dead letter still needs someone's attention, which its record's receipt says."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from gatekeeper.kafka.dead_letters import AnyLetter


class LetterState(StrEnum):
    OPEN = "open"
    REPLAYED = "replayed"
    DISMISSED = "dismissed"


class Dismissal(NamedTuple):
    by: str
    time_ms: int
    reason: str


Receipts = Mapping[bytes, Dismissal | None]
"""By `receipt_key`. None is a replay's."""


def receipt_key(letter: AnyLetter) -> bytes:
    """Names the record, which may have several letters. The timestamp tells a recreated topic's offsets apart."""
    return f"{letter.topic}/{letter.partition}/{letter.offset}/{letter.timestamp_ms}".encode()


def state_of(letter: AnyLetter, receipts: Receipts) -> LetterState:
    if not receipts or (key := receipt_key(letter)) not in receipts:
        return LetterState.OPEN
    return LetterState.DISMISSED if receipts[key] else LetterState.REPLAYED
