"""One topic's next records judged by every rule. Nothing given is changed: the caller commits the result first."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from gatekeeper.engine.duplicates.detect import Entries
from gatekeeper.engine.duplicates.store import DuplicateStore
from gatekeeper.engine.partition import PartitionBatch, PartitionResult, PartitionState
from gatekeeper.engine.rulebook import NEVER, Rulebook
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.screening import Label, Screening, screen
from gatekeeper.engine.windows import aggregation
from gatekeeper.engine.windows.timeline import REJECTED, UNKNOWN, Timeline
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import bodies

_TOO_LARGE = RuleViolation("too-large", "", "the record is too large for its output topic")


class BatchResult(NamedTuple):
    partitions: list[PartitionResult]
    violations: Counter[Label]


def judge(
    rulebook: Rulebook,
    states: Mapping[int, PartitionState],
    batches: Sequence[PartitionBatch],
    writers: Writers,
    now_ms: int,
    key_room: Callable[[PartitionState], int] = lambda _: NEVER,
    explained: Container[str] = (),
) -> BatchResult:
    """`writers` holds each schema that the records name. Rules in `explained` are worded for records that pass, too."""
    # Record rules run on all the partitions at once, since each query has a cost of its own.
    records = batches[0].records if len(batches) == 1 else bodies([batch.records for batch in batches])
    screening = screen(rulebook, records, writers, now_ms, explained)
    ends = accumulate(len(batch.records) for batch in batches)
    partitions = [
        _Partition(rulebook, states[batch.partition], batch, slice(end - len(batch.records), end), now_ms)
        for batch, end in zip(batches, ends, strict=True)
    ]
    new_keys = [each.find_duplicates(screening) for each in partitions]
    screening.explain()
    results = [
        each.result(screening, added, key_room(each.state)) for each, added in zip(partitions, new_keys, strict=True)
    ]
    return BatchResult(results, screening.counts)


class _Partition:
    """The steps that depend on the order of one partition's records: stream time, duplicates and windows."""

    def __init__(
        self, rulebook: Rulebook, state: PartitionState, batch: PartitionBatch, rows: slice, now_ms: int
    ) -> None:
        self.state = state
        self._rulebook, self._batch, self._rows, self._now_ms = rulebook, batch, rows, now_ms
        self._timeline: Timeline = aggregation.follow(rulebook, state.checkpoint, batch.records, batch.quiet_ms, now_ms)

    def find_duplicates(self, screening: Screening) -> dict[str, Entries]:
        """Returns the keys to remember."""
        if self._batch.is_oversized and self._batch.is_forwarded and screening.outcomes[self._rows.start] != REJECTED:
            screening.reject(self._rows.start, [_TOO_LARGE])
        offsets = self._batch.records.offsets
        reread = bisect_left(offsets, self.state.checkpoint.next_offset)
        return screening.find_duplicates(self._rows, offsets, self._timeline, self.state.stores, reread)

    def result(self, screening: Screening, added: dict[str, Entries], key_room: int) -> PartitionResult:
        state, batch, timeline = self.state, self._batch, self._timeline
        outcomes, offsets, checkpoint = screening.outcomes[self._rows], batch.records.offsets, state.checkpoint
        if unread := state.unread_before(batch):
            checkpoint = aggregation.with_gap(checkpoint, min(batch.log_start, batch.next_offset))
        checkpoint = aggregation.with_gap_closed(checkpoint, offsets, timeline, batch.quiet_ms)
        for offset in batch.records.replayed_offsets:
            timeline.times[bisect_left(offsets, offset)] = UNKNOWN  # A replayed record counts in no window.
        contributions = {name: values[self._rows] for name, values in screening.contributions.items()}
        windows = aggregation.aggregate(self._rulebook, checkpoint, timeline, outcomes, contributions, self._now_ms)
        key_changes = {
            name: state.stores.get(name, DuplicateStore()).change(
                added.get(name, {}),
                self._rulebook.keys_expire_before(name, timeline.stream_time),
                0 if state.keys_are_stale else key_room,
            )
            for name in added.keys() | state.stores.keys()
        }
        found = screening.violations_in(self._rows)
        return PartitionResult(
            batch=batch,
            outcomes=outcomes,
            rejections=[each for each in found if outcomes[each.row] == REJECTED],
            warnings=[each for each in found if outcomes[each.row] != REJECTED],
            checkpoint=windows.checkpoint.model_copy(
                update={"next_offset": max(batch.next_offset, checkpoint.next_offset)}
            ),
            closed_windows=windows.closed,
            key_changes=key_changes,
            late=timeline.late,
            future=max(timeline.ahead, windows.future_values),
            unread=unread,
            forgotten_keys=0 if state.keys_are_stale else sum(each.dropped_early for each in key_changes.values()),
        )
