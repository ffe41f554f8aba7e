"""One rulebook over one sample, with the state that a worker would keep in Kafka held here."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from statistics import median_low

from gatekeeper.backtest.score import Score
from gatekeeper.engine.duplicates.chunks import key_count
from gatekeeper.engine.judge import BatchResult, judge
from gatekeeper.engine.partition import PartitionBatch, PartitionState
from gatekeeper.engine.references.orphans import ParentsByTarget
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.emission import WindowKey, emit_windows
from gatekeeper.engine.windows.stored import Checkpoint, ClosedWindow, EmittedWindows, OpenWindows
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.formats.protocol import Writers
from gatekeeper.formats.records import Records
from gatekeeper.kafka.sample import Sample, SampledPartition
from gatekeeper.keystore.topic import CachedPartition, TopicKeys

_CLOSED_BEFORE_EMITTING = 1_000
_LAST_RECORDS = 9


class Backtest:
    def __init__(
        self,
        rulebook: Rulebook,
        sample: Sample,
        keys: TopicKeys,
        parents: ParentsByTarget | None = None,
        *,
        may_be_topic_wide: bool = True,
        previewed: Sequence[int] = (),
    ) -> None:
        self.score = Score(rulebook)
        self._rulebook = rulebook
        self._sample = sample
        self._keys = keys
        self._parents = parents
        self._previewed = previewed
        self.is_topic_wide = rulebook.is_topic_wide and may_be_topic_wide
        keys.partitions = {number: CachedPartition("") for number in sample.partitions}
        self._states = {number: self._first_state(each) for number, each in sample.partitions.items()}
        self._closed: dict[WindowKey, ClosedWindow] = {}
        self._emitted = EmittedWindows()
        self._last_times = {number: deque[int](maxlen=_LAST_RECORDS) for number in sample.partitions}
        self._emit_at = _CLOSED_BEFORE_EMITTING
        for number in sample.partitions:
            self._end_if_read(number)

    def add(self, batches: Sequence[PartitionBatch], writers: Writers, now_ms: int) -> list[int]:
        """Returns each record's outcome."""
        rulebook, states, explained = self._rulebook, self._states, self.score.lacking_examples()
        result = judge(
            rulebook,
            states,
            batches,
            writers,
            now_ms,
            self._keys,
            topic_wide=self.is_topic_wide,
            explained=explained,
            previewed=self._previewed,
            parents=self._parents,
        )
        self.score.add(result)
        cutoff = partial(rulebook.keys_expire_before, min(state.checkpoint.stream_time_ms for state in states.values()))
        added = sum(map(key_count, result.keys.chunks.values()))
        self._keys.commit(result.keys, self._keys.expired(dict.fromkeys(states, cutoff), added), {})
        self._advance(result)
        for batch in batches:
            self._last_times[batch.partition].extend(batch.records.timestamps[-_LAST_RECORDS:])
            self._end_if_read(batch.partition)
        if len(self._closed) > self._emit_at:
            self.emit_windows()
        return [outcome for each in result.partitions for outcome in each.outcomes]

    def emit_windows(self) -> None:
        checkpoints = {number: state.checkpoint for number, state in self._states.items()}
        while True:
            emission = emit_windows(self._rulebook, checkpoints, self._closed, self._emitted, self._sample.taken_ms)
            self.score.add_verdicts(emission.verdicts)
            for key in emission.spent:
                del self._closed[key]
            if emission.emitted == self._emitted:
                break
            self._emitted = emission.emitted
        # Emitting looks at every closed window, and those of a partition that is far ahead must wait.
        self._emit_at = 2 * len(self._closed) + _CLOSED_BEFORE_EMITTING

    def _first_state(self, sampled: SampledPartition) -> PartitionState:
        """As for a new group, but that no window is counted unless the sample holds all of it."""
        sample, signatures = self._sample, self._rulebook.window_definitions if sampled.is_cut else ()
        checkpoint = Checkpoint(
            next_offset=sampled.span.start,
            started_ms=sample.taken_ms,
            partitions=len(sample.partitions),
            trimmed=sampled.log_start > 0 and not sampled.is_cut,
            open_windows={name: OpenWindows(since_ms=sample.whole_from_ms) for name in signatures},
        )
        return PartitionState(checkpoint)

    def _end_if_read(self, number: int) -> None:
        """Time passes for a partition that is read to its end, and silence closes its windows."""
        sampled, taken_ms = self._sample.partitions[number], self._sample.taken_ms
        if self._states[number].offset >= sampled.span.stop:
            # Before an open transaction, it gets only as far as its last records, of which a few may be misdated.
            until_ms = median_low(self._last_times[number] or [UNKNOWN]) if sampled.is_blocked else taken_ms
            silence = PartitionBatch(number, Records(), sampled.span.stop, quiet_ms=min(until_ms, taken_ms))
            self._advance(judge(self._rulebook, self._states, [silence], {}, taken_ms))

    def _advance(self, result: BatchResult) -> None:
        for each in result.partitions:
            number = each.batch.partition
            self._states[number].advance(each)
            self._closed |= {(*key, number): window for key, window in each.closed_windows.items()}
