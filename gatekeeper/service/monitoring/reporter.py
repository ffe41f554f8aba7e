"""What happens to one topic, told to the metrics, the status page and the log."""

import logging
from collections.abc import Collection

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import counted, rfc3339
from gatekeeper.engine.judge import BatchResult
from gatekeeper.engine.partition import PartitionResult, PartitionState
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.emission import Verdict
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.metrics import Metrics, TopicMetrics, only_written

log = logging.getLogger(__name__)


class TopicReporter:
    def __init__(self, metrics: Metrics, board: StatusBoard, contract_id: str, topic: str) -> None:
        self._topic = topic
        self._contract_id = contract_id
        self._all = metrics
        self._metrics = TopicMetrics(metrics, contract_id, topic)
        self._board = board
        self._recorder = board.add(contract_id, topic)
        self._pause_reason: str | None = None

    def close(self) -> None:
        self._metrics.drop()
        self._board.remove(self._topic)

    def show_rules(self, rulebook: Rulebook, *, is_readable: bool) -> None:
        self._metrics.describe(rulebook)
        self._recorder.describe(rulebook.majors)
        if rulebook.majors:
            written = only_written(rulebook.majors[-1])
            unenforced = f", with {counted(written, 'promise')} only written (see gatekeeper coverage)" * bool(written)
            log.info("%s: judged by %s %s%s", self._topic, self._contract_id, ", ".join(rulebook.versions), unenforced)
        elif is_readable:
            log.warning("%s: no major of %s is live, so records pass unchecked", self._topic, self._contract_id)

    def show_pause(self, reason: str) -> None:
        """Empty while records flow."""
        if reason == self._pause_reason:
            return
        self._metrics.set(self._all.paused, bool(reason))
        self._recorder.set_pause(reason, now_ms())
        if reason:
            log.warning("%s is paused: %s", self._topic, reason)
        elif self._pause_reason:
            log.info("%s flows again", self._topic)
        self._pause_reason = reason

    def show_partitions(self, owned: Collection[int], states: Collection[PartitionState]) -> None:
        """Gauges go when their partitions do, since the new owner shows them."""
        if tuple(sorted(owned)) == self._recorder.snapshot.partitions:
            return
        self._recorder.set_partitions(owned)
        self._metrics.drop(self._all.lag, self._all.newest, self._all.keys, keep=[(str(number),) for number in owned])
        if 0 not in owned:
            self._metrics.drop_windows()
        if owned:
            self.show_states(states)

    def show_states(self, states: Collection[PartitionState]) -> None:
        self._metrics.set(self._all.keys, sum(len(store) for state in states for store in state.stores.values()))
        if (newest := max((state.checkpoint.newest_ms for state in states), default=UNKNOWN)) != UNKNOWN:
            self._metrics.set(self._all.newest, newest / 1000)

    def show_lag(self, partition: int, records: int) -> None:
        self._metrics.set(self._all.lag, records, str(partition))

    def count(self, result: BatchResult, dropped_headers: int) -> None:
        """Only what is committed."""
        self._metrics.count_violations(result.violations)
        self._metrics.add(self._all.damaged_headers, dropped_headers)
        self._recorder.count(result, now_ms())
        for partition in result.partitions:
            self._count_partition(partition)

    def show_verdicts(self, verdicts: list[Verdict]) -> None:
        self._metrics.show(verdicts)
        self._recorder.show(verdicts)
        if failed := [verdict for verdict in verdicts if not verdict.passed]:
            last = self._recorder.snapshot.disclosure.verdict(failed[-1])
            ending = rfc3339(last.end_ms) + ("" if last.value is None else f", at {last.value}")
            log.warning("%s: %s failed for the window ending %s", self._topic, last.rule.id, ending)

    def _count_partition(self, result: PartitionResult) -> None:
        metrics, topic, number = self._metrics, self._topic, result.batch.partition
        metrics.count_outcomes(result.outcomes)
        metrics.add(self._all.late, result.late)
        metrics.add(self._all.future, result.future)
        metrics.add(self._all.lost, result.unread)
        metrics.add(self._all.forgotten, result.forgotten_keys)
        if result.unread:
            log.warning("%s [%d]: retention deleted %d records before they were read", topic, number, result.unread)
        if result.forgotten_keys:
            log.warning("%s: keys are forgotten early, so duplicates may pass; raise max_remembered_keys", topic)
        if result.rejections:
            # Never its message, which may quote the record.
            row, (violation, *_), _ = result.rejections[0]
            offset, field = result.batch.records.offsets[row], self._recorder.snapshot.disclosure.field(violation)
            broken = f"{violation.rule} in {field}" if field else violation.rule
            command = self._board.show_command(topic, number, offset)
            log.info("%s [%d] offset %d broke %s; see: %s", topic, number, offset, broken, command)
