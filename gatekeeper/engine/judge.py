"""One topic's next records judged by every rule. Nothing given is changed: the caller commits the result first."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from gatekeeper.contract.model.rules import OVERTAKEN, TOO_LARGE
from gatekeeper.engine.duplicates.chunks import NewKeys, RememberedKeys, chunks_of
from gatekeeper.engine.duplicates.detect import KeyTable, Positions
from gatekeeper.engine.partition import PartitionBatch, PartitionResult, PartitionState
from gatekeeper.engine.preview import Forecast, Preview
from gatekeeper.engine.references.orphans import ParentsByTarget
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.rules.violations import RuleViolation
from gatekeeper.engine.screening import Label, Screening, screen
from gatekeeper.engine.totals import Totals
from gatekeeper.engine.windows import aggregation
from gatekeeper.engine.windows.timeline import REJECTED, UNKNOWN, Timeline
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import SchemaRef, bodies

_TOO_LARGE = RuleViolation(TOO_LARGE, "", "the record is too large for its output topic")
_OVERTAKEN = RuleViolation(OVERTAKEN, "", "the record is a replay, and a newer one with its key may have come first")


class BatchResult(NamedTuple):
    partitions: list[PartitionResult]
    violations: Counter[Label]
    keys: NewKeys
    unchecked: Counter[str]
    """By rule id, the records in which it can't see its field, which is encrypted."""
    by_schema: Counter[tuple[str, SchemaRef]]
    """Records by the version that judged them, which is empty if none took them, and by their schema."""
    drifted: int
    """Records with a field that the contract lacks."""
    forecasts: list[Forecast]
    """One for each major that is previewed."""
    unverified: Counter[str]
    """By rule id, the children that passed as their parent can't be known."""


def judge(
    rulebook: Rulebook,
    states: Mapping[int, PartitionState],
    batches: Sequence[PartitionBatch],
    writers: Writers,
    now_ms: int,
    keys: RememberedKeys | None = None,
    *,
    topic_wide: bool = False,
    explained: Container[str] = (),
    previewed: Sequence[int] | None = None,
    parents: ParentsByTarget | None = None,
) -> BatchResult:
    """`writers` holds each schema that the records name. Rules in `explained` are worded for records that pass, too.

    Keys are compared across partitions only if `topic_wide` says that `keys` holds those of every partition.
    `previewed` are the indexes of the majors to make forecasts for, by default those under notice.
    """
    # Record rules run on all the partitions at once, since each query has a cost of its own.
    records = (
        batches[0].records
        if len(batches) == 1
        else bodies([batch.records for batch in batches], rulebook.reads_record_keys)
    )
    ends = accumulate(len(batch.records) for batch in batches)
    partitions = [
        _Partition(rulebook, states[batch.partition], batch, slice(end - len(batch.records), end), now_ms)
        for batch, end in zip(batches, ends, strict=True)
    ]
    screening = screen(rulebook, records, writers, now_ms, explained, [each.rejudged for each in partitions], parents)
    for each in partitions:
        each.reject_unsendable(screening)
    coming = rulebook.coming(now_ms) if previewed is None else previewed
    previews = [Preview(rulebook, index, screening, records, writers, now_ms, parents) for index in coming]
    tables = {name: KeyTable(partial(keys.look_up, name) if keys else None, topic_wide) for name in rulebook.horizons}
    if tables:
        positions = Positions(now_ms)
        for each in partitions:
            each.add_to(positions)
        screening.find_duplicates(positions, tables, rulebook.held_keys)
    screening.explain()
    new_keys = NewKeys(
        {chunk: entries for name, table in tables.items() for chunk, entries in chunks_of(name, table.added).items()},
        {name: table.index for name, table in tables.items() if table.added},
        keys.revision if keys else 0,
    )
    return BatchResult(
        [each.result(screening) for each in partitions],
        screening.counts,
        new_keys,
        +screening.unchecked,
        screening.by_schema,
        sum(len(rows) for _, rows in screening.drifted),
        [each.forecast() for each in previews],
        screening.unverified,
    )


def with_totals(result: BatchResult, mode: str, now_ms: int) -> BatchResult:
    """Adds the batch to its checkpoints' totals. Only their sums are used, so its first records take all violations."""
    violations, drifted, partitions = Counter[str](), result.drifted, []
    for (rule, *_), count in result.violations.items():
        violations[rule] += count
    for each in result.partitions:
        totals = (each.checkpoint.totals or Totals(since_ms=now_ms)).plus(
            each.outcomes, violations, drifted, mode, now_ms
        )
        partitions.append(replace(each, checkpoint=each.checkpoint.model_copy(update={"totals": totals})))
        if each.outcomes:
            violations, drifted = Counter(), 0
    return result._replace(partitions=partitions)


class _Partition:
    """The steps that depend on the order of one partition's records: stream time, duplicates and windows."""

    def __init__(
        self, rulebook: Rulebook, state: PartitionState, batch: PartitionBatch, rows: slice, now_ms: int
    ) -> None:
        self._rulebook, self._state, self._batch, self._rows, self._now_ms = rulebook, state, batch, rows, now_ms
        self._timeline: Timeline = aggregation.follow(rulebook, state.checkpoint, batch.records, batch.quiet_ms, now_ms)

    @property
    def rejudged(self) -> range:
        first_row = self._rows.start
        return range(first_row, first_row + bisect_left(self._batch.records.offsets, self._batch.rejudged_until))

    def reject_unsendable(self, screening: Screening) -> None:
        batch, first_row = self._batch, self._rows.start
        for offset in batch.overtaken:
            screening.reject(first_row + bisect_left(batch.records.offsets, offset), [_OVERTAKEN])
        if batch.is_oversized and batch.is_forwarded and screening.outcomes[first_row] != REJECTED:
            screening.reject(first_row, [_TOO_LARGE])

    def add_to(self, positions: Positions) -> None:
        records = self._batch.records
        positions.extend(self._batch.partition, records.offsets, self._timeline)
        positions.written += self._batch.written_ms
        reread = bisect_left(records.offsets, self._state.checkpoint.next_offset)
        positions.reread.update(enumerate(records.timestamps[:reread], self._rows.start))
        if self._rulebook.held_keys:
            positions.keys.extend(records.keys)

    def result(self, screening: Screening) -> PartitionResult:
        state, batch, timeline = self._state, self._batch, self._timeline
        outcomes, offsets, checkpoint = screening.outcomes[self._rows], batch.records.offsets, state.checkpoint
        if unread := state.unread_before(batch):
            checkpoint = aggregation.with_gap(checkpoint, min(batch.log_start, batch.next_offset))
        checkpoint = aggregation.with_gap_closed(checkpoint, offsets, timeline, batch.quiet_ms)
        for offset in batch.records.replayed_offsets:
            timeline.times[bisect_left(offsets, offset)] = UNKNOWN  # A replayed record counts in no window.
        contributions = {name: values[self._rows] for name, values in screening.contributions.items()}
        windows = aggregation.aggregate(self._rulebook, checkpoint, timeline, outcomes, contributions, self._now_ms)
        found, rows, checkpoint_after = screening.violations_in(self._rows), self._rows, windows.checkpoint
        for name, unmeasured in screening.unmeasured.items():
            times = (timeline.times[row - rows.start] for row in unmeasured if rows.start <= row < rows.stop)
            checkpoint_after = aggregation.unmeasured_until(checkpoint_after, name, max(times, default=UNKNOWN))
        return PartitionResult(
            batch=batch,
            outcomes=outcomes,
            rejections=[each for each in found if outcomes[each.row] == REJECTED],
            warnings=[each for each in found if outcomes[each.row] != REJECTED],
            checkpoint=checkpoint_after.model_copy(
                update={"next_offset": max(batch.next_offset, checkpoint.next_offset), "overrides_offsets": False}
            ),
            closed_windows=windows.closed,
            late=timeline.late,
            future=max(timeline.ahead, windows.future_values),
            unread=unread,
            contested=[offsets[row - rows.start] for row in screening.contested if rows.start <= row < rows.stop],
            orphans=[
                (offsets[it.row - rows.start], it) for it in screening.orphans if rows.start <= it.row < rows.stop
            ],
        )
