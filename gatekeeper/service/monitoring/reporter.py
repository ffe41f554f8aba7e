"""What happens to one topic, told to the metrics, the status page and the log."""

import logging
import time
from collections.abc import Collection, Mapping
from typing import Protocol

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.literals import counted, rfc3339, show_duration
from gatekeeper.controls.stored import Hold, Waiver
from gatekeeper.controls.wording import waived, ways_out
from gatekeeper.engine.judge import BatchResult
from gatekeeper.engine.partition import PartitionResult, PartitionState
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.emission import Verdict
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.governance.retention import RetentionCheck
from gatekeeper.keystore.topic import TopicKeys
from gatekeeper.service.monitoring.board import StatusBoard
from gatekeeper.service.monitoring.metrics import Metrics, TopicMetrics, only_written
from gatekeeper.service.monitoring.references import ReferenceReporter

log = logging.getLogger(__name__)

_HALFWAY = 0.5


class HeldPartition(Protocol):
    number: int
    state: PartitionState | None
    keys: TopicKeys | None


class TopicReporter:
    def __init__(self, metrics: Metrics, board: StatusBoard, contract_id: str, topic: str) -> None:
        self._topic = topic
        self._contract_id = contract_id
        self._all = metrics
        self._metrics = TopicMetrics(metrics, contract_id, topic)
        self._board = board
        self._recorder = board.add(contract_id, topic)
        self.references = ReferenceReporter(self._metrics, self._recorder, topic)
        self._pause_reason: str | None = None
        self._used: tuple[float, float] | None = None
        self.is_stalled = False
        self._recorder.set_judged(now_ms(), "the worker is starting")
        self._metrics.set(metrics.held, 0, "", "")
        self._metrics.follow(metrics.not_judging, lambda: self._recorder.snapshot.is_stalled(now_ms()))

    def close(self) -> None:
        self._metrics.drop()
        self._board.remove(self._topic)

    def show_rules(
        self, rulebook: Rulebook, schema_ids: Collection[int] = (), *, is_readable: bool, is_narrowed: bool
    ) -> None:
        self._metrics.describe(rulebook, schema_ids)
        self._recorder.describe(rulebook.majors, is_narrowed=is_narrowed and rulebook.is_topic_wide)
        if rulebook.majors:
            written = only_written(rulebook.majors[-1])
            unenforced = f", with {counted(written, 'promise')} only written (see gatekeeper coverage)" * bool(written)
            log.info("%s: judged by %s %s%s", self._topic, self._contract_id, ", ".join(rulebook.versions), unenforced)
            self._show_keys(rulebook, is_narrowed)
        elif is_readable:
            log.warning("%s: no major of %s is live, so records pass unchecked", self._topic, self._contract_id)

    def show_retention(self, check: RetentionCheck | None) -> None:
        """None if the contract promises none."""
        promised_ms, configured_ms, fault = check or (None, None, "")
        for gauge, length_ms in {
            self._all.retention_promised: promised_ms,
            self._all.retention_configured: configured_ms,
        }.items():
            self._metrics.set_or_drop(gauge, None if length_ms is None else length_ms / 1000)
        if fault and fault not in self._recorder.snapshot.notes:
            log.warning("%s: %s", self._topic, fault)
        self._recorder.set_notices("retention", [fault] * bool(fault))

    def show_pause(self, reason: str) -> None:
        """Empty while records flow."""
        if reason == self._pause_reason:
            return
        self._metrics.set(self._all.paused, bool(reason))
        self._recorder.set_pause(reason, now_ms())
        if reason:
            log.warning("%s is paused: %s", self._topic, reason)
        elif self._pause_reason and not self._recorder.snapshot.hold:
            log.info("%s flows again", self._topic)
        self._pause_reason = reason

    def show_hold(self, hold: Hold | None) -> None:
        before, labels = self._recorder.snapshot.hold, (hold.rule, hold.major) if hold else ("", "")
        self._metrics.set(self._all.held, bool(hold), *labels)
        self._metrics.drop(self._all.held, keep=[labels])
        self._recorder.set_hold(hold)
        if hold and (not before or before.rule != hold.rule):
            ways = "; ".join(
                f"{when}, run `{how}`" for when, how in ways_out(self._board.group, self._topic, hold).items()
            )
            log.warning("%s is held: %s; %s", self._topic, hold.reason, ways)
        elif before and not hold:
            log.info("%s is no longer held", self._topic)
            self._recorder.set_judged(now_ms(), "it was held")  # Or it would count as stalled since the hold began.

    def show_used(self, hold: float, retention: float) -> None:
        """How near its hold is to its end, and retention to its waiting records."""
        if (hold, retention) != self._used:
            if hold > _HALFWAY >= (self._used or (0, 0))[0]:
                log.warning(
                    "%s: its hold is over halfway to its end, when the rejections become dead letters", self._topic
                )
            self._used = hold, retention
            self._recorder.set_hold_used(hold)
            self._metrics.set(self._all.hold_used, hold)
            self._metrics.set(self._all.retention_used, retention)

    def show_waivers(self, waivers: Mapping[str, Waiver]) -> None:
        before = self._recorder.snapshot.waivers
        self._recorder.set_waivers(waivers)
        self._metrics.drop(self._all.waiver_end, keep=[(rule,) for rule in waivers])
        for rule, waiver in waivers.items():
            self._metrics.set(self._all.waiver_end, waiver.until_ms / 1000, rule)
            if waiver != before.get(rule):
                log.warning("%s: %s", self._topic, waived(waiver))
        for rule in sorted(before.keys() - waivers.keys()):
            log.info("%s: the waiver of %s has ended", self._topic, rule)

    def show_owned(self, owned: Collection[HeldPartition]) -> None:
        """Gauges go when their partitions do, since the new owner shows them."""
        numbers = sorted(each.number for each in owned)
        if tuple(numbers) != self._recorder.snapshot.partitions:
            self._recorder.set_partitions(numbers)
            self._metrics.drop(self._all.lag, self._all.newest, self._all.keys, keep=[(str(each),) for each in numbers])
            if 0 not in numbers:
                self._metrics.drop_windows()
        if owned:
            self.show_states(owned)

    def show_states(self, owned: Collection[HeldPartition]) -> None:
        self._metrics.set(self._all.keys, sum(each.keys.count(each.number) for each in owned if each.keys))
        if (
            newest := max((each.state.checkpoint.newest_ms for each in owned if each.state), default=UNKNOWN)
        ) != UNKNOWN:
            self._metrics.set(self._all.newest, newest / 1000)

    def show_judging(self, judged_at: float, obstacle: str) -> None:
        """`judged_at` is by the monotonic clock."""
        now, old = now_ms(), self._recorder.snapshot
        self._recorder.set_judged(now - round(1000 * min(time.monotonic() - judged_at, now / 1000)), obstacle)
        is_stopped = old.pause_reason or old.hold
        is_stalled = self._recorder.snapshot.is_stalled(now) and not is_stopped
        if is_stalled and not self.is_stalled:
            log.warning("%s is not being judged: %s", self._topic, obstacle)
        elif self.is_stalled and not is_stalled and not is_stopped:
            log.info("%s is being judged again", self._topic)
        self.is_stalled = is_stalled

    def show_lag(self, partition: int, records: int) -> None:
        self._metrics.set(self._all.lag, records, str(partition))

    def count(self, result: BatchResult, dropped_headers: int) -> None:
        """Only what is committed."""
        self._metrics.count_violations(result.violations)
        self._metrics.count_usage(result)
        self._metrics.add(self._all.damaged_headers, dropped_headers)
        for rule, records in result.unchecked.items():
            self._metrics.add(self._all.unchecked, records, rule)
        if new := result.unchecked.keys() - self._recorder.snapshot.unchecked.keys():
            log.warning("%s: not enforced, as their fields are encrypted: %s", self._topic, ", ".join(sorted(new)))
        self.references.count(result.unverified)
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

    def _show_keys(self, rulebook: Rulebook, is_narrowed: bool) -> None:
        if rulebook.horizons:
            scope = "across the topic" if rulebook.is_topic_wide and not is_narrowed else "in each partition"
            horizons = ", ".join(f"{name} for {show_duration(length)}" for name, length in rulebook.horizons.items())
            log.info("%s: keys are unique %s: %s", self._topic, scope, horizons)
        if rulebook.is_topic_wide and is_narrowed:
            log.warning(
                "%s: its contract promises unique keys across the topic, but unique_by_partition names it", self._topic
            )

    def _count_partition(self, result: PartitionResult) -> None:
        metrics, topic, number = self._metrics, self._topic, result.batch.partition
        metrics.count_outcomes(result.outcomes)
        metrics.add(self._all.late, result.late)
        metrics.add(self._all.future, result.future)
        metrics.add(self._all.lost, result.unread)
        if result.unread:
            log.warning("%s [%d]: retention deleted %d records before they were read", topic, number, result.unread)
        if result.rejections:
            # Never its message, which may quote the record.
            row, (violation, *_), _ = result.rejections[0]
            offset, field = result.batch.records.offsets[row], self._recorder.snapshot.disclosure.field(violation)
            broken = f"{violation.rule} in {field}" if field else violation.rule
            command = self._board.show_command(topic, number, offset)
            log.info("%s [%d] offset %d broke %s; see: %s", topic, number, offset, broken, command)
