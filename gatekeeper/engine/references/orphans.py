"""Which children have no parent, as far as the parents are known now. Whether to wait for one is not decided here."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from gatekeeper.contract.model.rules import DEFAULT_REFERENCE_GRACE_MS, Target
from gatekeeper.engine.references.values import KeyValues

BEFORE_ALL = -2
"""Earlier than any timestamp, even than -1, which stands for none."""
AFTER_ALL = 2**63


class ParentIndex(Protocol):
    def absent(self, digests: list[bytes]) -> dict[int, int]:
        """By position, those that no parent has now, each with the time of its deletion, or BEFORE_ALL."""


class _Nobody:
    def absent(self, digests: list[bytes]) -> dict[int, int]:
        return dict.fromkeys(range(len(digests)), BEFORE_ALL)


class Parents(NamedTuple):
    """One target's."""

    values: ParentIndex = _Nobody()
    unprovable_until_ms: int = AFTER_ALL
    """A child that is dated no later may have had a parent that can't be read."""
    unprovable_from_ms: int = AFTER_ALL
    """One that is dated no earlier may still get one."""


ParentsByTarget = Mapping[Target, Parents]
"""The children of a target that is left out are unverified."""


class Orphan(NamedTuple):
    row: int
    target: Target
    grace_ms: int
    digest: bytes

    def only_counted(self) -> "Orphan":
        """For a waived rule or a forecast, which is not worth holding up records for long."""
        return self._replace(grace_ms=min(self.grace_ms, DEFAULT_REFERENCE_GRACE_MS))


class Unmatched(NamedTuple):
    """Positions in the frame. None is in both."""

    orphans: dict[int, bytes]
    """With the first value that has no parent."""
    unverified: set[int]


def unmatched(children: KeyValues, parents: Parents, rows: Sequence[int], timestamps: Sequence[int]) -> Unmatched:
    """`timestamps` are by row, and `rows` by position."""
    found = Unmatched({}, set())
    for index, deleted_ms in parents.values.absent(children.digests).items():
        position = children.positions[index]
        if (time_ms := timestamps[rows[position]]) > deleted_ms:
            if parents.unprovable_until_ms < time_ms < parents.unprovable_from_ms:
                found.orphans.setdefault(position, children.digests[index])
            else:
                found.unverified.add(position)
    return found
