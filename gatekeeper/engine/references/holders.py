"""Which rows of a parent topic hold each value, record by record, and what compaction may have hidden of that."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from gatekeeper.engine.references.orphans import BEFORE_ALL
from gatekeeper.engine.references.parent_records import NULL, REMOVAL


class Holding(NamedTuple):
    """What is known of one value."""

    rows: int = 0
    added_ms: int = BEFORE_ALL
    deleted_ms: int = BEFORE_ALL

    def ended_ms(self, truncates_ms: Sequence[int]) -> int | None:
        """None while a parent has it. `truncates_ms` is in order."""
        if not self.rows:
            return self.deleted_ms
        later = bisect_right(truncates_ms, self.added_ms)
        return truncates_ms[later] if later < len(truncates_ms) else None


class LogTerms(NamedTuple):
    replaces: bool
    """Whether a record ends the value of the last one with its Kafka key."""
    is_row_key: bool
    """Whether a row's value never changes."""
    erased_from: int
    """From this row of the batch on, compaction may have erased an earlier record with the same Kafka key."""


class ParentBatch(NamedTuple):
    """One partition's records, by row."""

    keys: list[bytes | None]
    """The hashes of their Kafka keys."""
    values: list[bytes | None]
    """As in `ParentRecords`."""
    times: list[int]


def take_in(batch: ParentBatch, terms: LogTerms, rows: dict[bytes, bytes], holdings: dict[bytes, Holding]) -> int:
    """Changes each row's value and each value's holding. Returns until when an unknown value may have had a parent."""
    erased_until_ms, unheld = BEFORE_ALL, Holding()
    for number, (key, read, time_ms) in enumerate(zip(*batch, strict=True)):
        earlier, value = rows.get(key) if key else None, read
        if key and number >= terms.erased_from:
            # What is left of a parent may be a record that can't be read, whose key is then the best guess.
            value = key if value is None and not earlier else value
            is_fixed = terms.is_row_key or key in (value, earlier)
            if not is_fixed or (value == REMOVAL and not earlier):
                erased_until_ms = max(erased_until_ms, time_ms)
        if value is None:
            continue
        if earlier and earlier != value and (terms.replaces or value == REMOVAL):
            count, added_ms, deleted_ms = holdings[earlier]
            holdings[earlier] = Holding(count - 1, added_ms, max(deleted_ms, time_ms))
        if value not in (REMOVAL, NULL):
            count, added_ms, deleted_ms = holdings.get(value, unheld)
            holdings[value] = Holding(count + (earlier != value), max(added_ms, time_ms), deleted_ms)
        if key and (value != NULL or terms.replaces):
            rows[key] = REMOVAL if value == NULL else value
    return erased_until_ms


def first_after_gap(offsets: Sequence[int], position: int, next_offset: int) -> int | None:
    """The first row that comes after a missing offset, counting from `position`. None if none is missing."""
    if next_offset - position == len(offsets):
        return None
    return next((row for row, offset in enumerate(offsets) if offset != position + row), len(offsets))
