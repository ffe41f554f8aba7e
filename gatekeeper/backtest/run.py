"""One rulebook over one sample, with the state that a worker would keep in Kafka held in memory."""

from bisect import bisect_left
from collections.abc import Sequence

from gatekeeper.backtest.score import Score
from gatekeeper.engine.duplicates.store import DuplicateStore, key_room
from gatekeeper.engine.judge import BatchResult, Run, judge
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import Writers
from gatekeeper.engine.windows.aggregation import with_gap
from gatekeeper.engine.windows.emission import WindowKey, close
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, EmittedWindows, OpenWindows
from gatekeeper.formats.records import Records
from gatekeeper.kafka.sample import Sample, SampledPartition
from gatekeeper.kafka.scan import Piece

_SHARES_BEFORE_CLOSING = 1_000


class Backtest:
    def __init__(self, rulebook: Rulebook, sample: Sample, key_cap: int) -> None:
        self.score = Score(rulebook)
        self._rulebook = rulebook
        self._sample = sample
        self._key_cap = key_cap
        self._cursors = {number: self._first_cursor(extent) for number, extent in sample.extents.items()}
        self._memories: dict[int, dict[str, DuplicateStore]] = {number: {} for number in sample.extents}
        self._sealed: dict[WindowKey, ClosedWindow] = {}
        self._ledger = EmittedWindows()
        self._close_at = _SHARES_BEFORE_CLOSING
        for number, extent in sample.extents.items():
            if not extent.span:
                self._end(number)

    def add(self, batch: Sequence[Piece], writers: Writers, now_ms: int) -> list[int]:
        """Returns each record's outcome."""
        sizes = [len(memory) for memories in self._memories.values() for memory in memories.values()]
        runs = {piece.partition: self._run(piece, sizes) for piece in batch}
        judgement = judge(self._rulebook, list(runs.values()), writers, now_ms)
        self.score.add(runs, judgement, lambda other: judge(other, list(runs.values()), writers, now_ms))
        self._apply(list(runs), judgement)
        for piece in batch:
            if piece.is_last:
                self._end(piece.partition)
        if len(self._sealed) > self._close_at:
            self.close_windows()
        return [each for outcome in judgement.outcomes for each in outcome.outcomes]

    def close_windows(self) -> None:
        while True:
            closing = close(self._rulebook, self._cursors, self._sealed, self._ledger, self._sample.taken_ms)
            self.score.add_verdicts(closing.verdicts)
            for key in closing.spent:
                del self._sealed[key]
            if closing.ledger == self._ledger:
                break
            self._ledger = closing.ledger
        # Closing looks at every share, and those of a partition that is far ahead must wait.
        self._close_at = 2 * len(self._sealed) + _SHARES_BEFORE_CLOSING

    def _first_cursor(self, extent: SampledPartition) -> Checkpoint:
        """As for a new group, but that no window is counted unless the sample holds all of it."""
        sample = self._sample
        return Checkpoint(
            next_offset=extent.span.start,
            started_ms=sample.taken_ms,
            partitions=len(sample.extents),
            trimmed=extent.log_start > 0 and not extent.is_cut,
            tracks={
                name: OpenWindows(since_ms=sample.whole_from_ms) for name in self._rulebook.watches if extent.is_cut
            },
        )

    def _run(self, piece: Piece, sizes: list[int]) -> Run:
        number, records = piece.partition, piece.records
        cursor, memories = self._cursors[number], self._memories[number]
        next_offset = self._sample.extents[number].span.stop if piece.is_last else records.offsets[-1] + 1
        deleted_until = min(piece.log_start, next_offset)
        if (unread := deleted_until - cursor.next_offset - bisect_left(records.offsets, deleted_until)) > 0:
            cursor = with_gap(cursor, deleted_until)
            self.score.deleted_records += unread
        return Run(records, next_offset, cursor, memories, key_room=key_room(self._key_cap, memories, sizes))

    def _end(self, number: int) -> None:
        """Time passes for a partition that is read to its true end, and silence closes its windows."""
        extent, taken_ms = self._sample.extents[number], self._sample.taken_ms
        if not extent.is_blocked:
            run = Run(Records(), extent.span.stop, self._cursors[number], self._memories[number], taken_ms)
            self._apply([number], judge(self._rulebook, [run], {}, taken_ms))

    def _apply(self, partitions: list[int], judgement: BatchResult) -> None:
        for number, outcome in zip(partitions, judgement.outcomes, strict=True):
            self._cursors[number] = outcome.cursor
            self._sealed |= {(*key, number): share for key, share in outcome.sealed.items()}
            for name, change in outcome.memories.items():
                self._memories[number].setdefault(name, DuplicateStore()).apply(change)
