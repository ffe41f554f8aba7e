"""What is recorded about who serves a topic. A stored format: see docs/reference/stored-formats.md.

Kafka has no compare-and-set. So each writer adds a record of its own, one epoch above the record that it saw standing,
and reads the log back: the first record of the highest epoch stands.
"""

import uuid
from collections.abc import Iterable
from typing import TypeVar

from gatekeeper.engine.windows.stored import StoredValue
from gatekeeper.kafka.commit import OutgoingRecord
from gatekeeper.service.state.layout import state_records


class GroupMode(StoredValue):
    """Whether a group enforces a source topic. It is kept in the group's own state topic."""

    epoch: int
    valid: str = ""
    """The topic that it forwards to. Empty if it observes or audits."""
    is_closed: bool = False
    """Whether no worker may serve the topic, as a takeover is moving its state."""


class ValidClaim(StoredValue):
    """Which group writes a valid topic. It is kept in the claims topic, which all groups share."""

    epoch: int
    group: str


_Record = TypeVar("_Record", GroupMode, ValidClaim)


def standing(records: Iterable[_Record]) -> _Record | None:
    return max(records, key=lambda each: each.epoch, default=None)


def next_epoch(record: GroupMode | ValidClaim | None) -> int:
    return record.epoch + 1 if record else 1


def mode_record(state_topic: str, topic: str, mode: GroupMode) -> OutgoingRecord:
    return state_records(state_topic, topic, {f"mode/{uuid.uuid4().hex}": mode.encode()})[0]


def claim_record(claims_topic: str, valid: str, claim: ValidClaim) -> OutgoingRecord:
    return OutgoingRecord(claims_topic, 0, f"{valid}/{uuid.uuid4().hex}".encode(), claim.encode())
