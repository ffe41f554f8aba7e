"""Which rows of a parent topic hold each value, record by record, and what compaction may have hidden of that."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gatekeeper.engine.references.orphans import AFTER_ALL, BEFORE_ALL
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
    now_ms: int


class ParentBatch(NamedTuple):
    """One partition's records, by row."""

    keys: list[bytes | None]
    """The hashes of their Kafka keys."""
    values: list[bytes | None]
    deleted: Mapping[int, bytes]
    """These two are as in `ParentRecords`."""
    times: list[int]


@dataclass
class Erasure:
    """What compaction may have hidden."""

    until_ms: int = BEFORE_ALL
    """Until then, a value that is not known may have had a parent."""
    has_hidden_rows: bool = False
    """Whether all that is left of some row is a record that can't be read. Its Kafka key then stands for its value."""
    keys_are_values: bool | None = None
    """Whether each row's Kafka key has spelled its value. None until one is read."""

    @property
    def unprovable_until_ms(self) -> int:
        return AFTER_ALL if self.has_hidden_rows and not self.keys_are_values else self.until_ms


class RowBook:
    """The part of the store that one batch touches."""

    def __init__(self, rows: dict[bytes, bytes], holdings: dict[bytes, Holding], erasure: Erasure) -> None:
        self.rows = dict(rows)
        """By Kafka key, its latest value, or REMOVAL."""
        self.holdings = dict(holdings)
        self._erasure = erasure

    def take_in(self, batch: ParentBatch, terms: LogTerms) -> None:
        rows, holdings, erasure, unheld = self.rows, self.holdings, self._erasure, Holding()
        for number, (key, read, time_ms) in enumerate(zip(batch.keys, batch.values, batch.times, strict=True)):
            earlier, value = rows.get(key) if key else None, read
            if key and number >= terms.erased_from:
                value = self._after_gap(key, read, earlier, time_ms, terms)
            if value is None:
                continue
            if number in batch.deleted:
                self._delete(key, batch.deleted[number], time_ms)
                continue
            if earlier and earlier != value and (terms.replaces or value == REMOVAL):
                count, added_ms, deleted_ms = holdings[earlier]
                holdings[earlier] = Holding(max(0, count - 1), added_ms, max(deleted_ms, time_ms))
            if value not in (REMOVAL, NULL):
                count, added_ms, deleted_ms = holdings.get(value, unheld)
                holdings[value] = Holding(max(1, count + (earlier != value)), max(added_ms, time_ms), deleted_ms)
                if read and erasure.keys_are_values is not False:
                    erasure.keys_are_values = key == value
            if key and (value != NULL or terms.replaces):
                rows[key] = REMOVAL if value == NULL else value

    def _after_gap(
        self, key: bytes, value: bytes | None, earlier: bytes | None, time_ms: int, terms: LogTerms
    ) -> bytes | None:
        if value is None and not earlier:
            self._erasure.has_hidden_rows = True
            return key
        is_fixed = terms.is_row_key or key in (value, earlier)
        if not is_fixed or (value == REMOVAL and not earlier):
            self._erasure.until_ms = max(self._erasure.until_ms, min(time_ms, terms.now_ms))
        return value

    def _delete(self, key: bytes | None, value: bytes, time_ms: int) -> None:
        """By the row's own key. The Kafka key may be absent, be shared, or have moved to another partition."""
        _, added_ms, deleted_ms = self.holdings.get(value, Holding())
        if time_ms >= added_ms or (key and self.rows.get(key) == value):
            self.holdings[value] = Holding(0, added_ms, max(deleted_ms, time_ms))
        if key:
            self.rows[key] = REMOVAL


def first_after_gap(offsets: Sequence[int], position: int, next_offset: int) -> int | None:
    """The first row that comes after a missing offset, counting from `position`. None if none is missing."""
    if next_offset - position == len(offsets):
        return None
    return next((row for row, offset in enumerate(offsets) if offset != position + row), len(offsets))
