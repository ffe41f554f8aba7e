"""Publishes this worker's state for `gatekeeper status`. The worker's loop calls it, so a stuck one goes stale."""

import socket
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from gatekeeper.config import ServiceSettings
from gatekeeper.controls.reports import VERDICTS_KEPT, TopicReport, VerdictReport, WorkerReport
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.service.monitoring.board import StatusBoard, TopicSnapshot
from gatekeeper.service.monitoring.checks import SkippedChecks

_INTERVAL_SECONDS = 4.0
_CAUSE_CHARACTERS = 500


class ReportPublisher:
    def __init__(
        self,
        clients: Clients,
        settings: ServiceSettings,
        name: str,
        board: StatusBoard,
        checks: SkippedChecks,
        now_ms: Callable[[], int],
    ) -> None:
        self._new_producer, self._producer = clients.producer, clients.producer()
        self._topic = settings.output("status")
        self._name, self._board, self._checks, self._now_ms = name, board, checks, now_ms
        self._last: WorkerReport | None = None
        self._shown: dict[str, TopicSnapshot] = {}
        """What the last report still describes."""
        self._due = 0.0
        self._verdicts_until: dict[tuple[str, str], int] = {}

    def advance(self, controls_offset: int) -> None:
        self._producer.poll(0)
        now_ms, last = self._now_ms(), self._last
        shown = [each for each in self._board.snapshots() if each.partitions or each.pause_reason or each.hold]
        topics = {each.topic: self._report(each, now_ms) for each in shown}
        self._shown = {each.topic: each for each in shown}
        if last and (last.controls_offset, last.topics) == (controls_offset, topics) and time.monotonic() < self._due:
            return
        self._last = report = WorkerReport(
            name=self._name, host=socket.gethostname(), time_ms=now_ms, controls_offset=controls_offset, topics=topics
        )
        self._due = time.monotonic() + _INTERVAL_SECONDS
        self._send_verdicts()
        self._send(report.key, report.encode())

    def close(self) -> None:
        if self._last:
            self._send_verdicts()
            self._send(self._last.key, None)
            self._producer.flush(1)

    def _report(self, snapshot: TopicSnapshot, now_ms: int) -> TopicReport:
        if self._last and self._shown.get(snapshot.topic) is snapshot and not snapshot.is_stalled(now_ms):
            return self._last.topics[snapshot.topic]
        return _topic_report(snapshot, now_ms)

    def _send_verdicts(self) -> None:
        for verdict in (
            each for snapshot in self._board.snapshots() for each in _verdict_reports(snapshot, self._verdicts_until)
        ):
            self._send(verdict.key, verdict.encode())
            self._verdicts_until[verdict.topic, verdict.rule] = verdict.end_ms

    def _send(self, key: str, value: bytes | None) -> None:
        try:
            self._producer.produce(
                self._topic, value, key.encode(), 0, on_delivery=self._note, timestamp=self._now_ms()
            )
        except KafkaException as fault:
            self._note(fault.args[0], None)
            if fault.args[0].fatal() or fault.args[0].code() == KafkaError._FATAL:
                self._producer = self._new_producer()
        except BufferError:
            pass  # What fills the queue will time out, and is reported then.

    def _note(self, error: KafkaError | None, _: Any) -> None:
        cause = (
            error and f"`gatekeeper status` can't see this worker, as {self._topic} can't be written: {describe(error)}"
        )
        self._checks.report("status", cause or "")


def _topic_report(snapshot: TopicSnapshot, now_ms: int) -> TopicReport:
    report = partial(
        TopicReport,
        mode=snapshot.mode,
        partitions=len(snapshot.partitions),
        hold_used=snapshot.hold_used,
        notes=snapshot.notes,
    )
    if cause := snapshot.pause_reason[:_CAUSE_CHARACTERS]:
        return report(state="paused", cause=cause)
    if snapshot.hold:
        return report(state="held", cause=snapshot.hold.reason)
    return (
        report(state="not judging", cause=snapshot.obstacle) if snapshot.is_stalled(now_ms) else report(state="flowing")
    )


def _verdict_reports(snapshot: TopicSnapshot, sent_until: dict[tuple[str, str], int]) -> Iterator[VerdictReport]:
    for rule, history in snapshot.windows.items():
        for each in history.verdicts[-VERDICTS_KEPT:]:
            if each.end_ms > sent_until.get((snapshot.topic, rule), 0):
                yield VerdictReport(
                    topic=snapshot.topic,
                    rule=rule,
                    value=each.value,
                    passed=each.passed,
                    start_ms=each.start_ms,
                    end_ms=each.end_ms,
                )
