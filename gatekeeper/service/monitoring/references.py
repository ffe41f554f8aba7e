"""How one topic's references stand, told to the metrics, the status page and the log."""

import logging
from collections import Counter
from collections.abc import Mapping

from gatekeeper.contract.model.rules import Target
from gatekeeper.service.monitoring.board import TopicRecorder
from gatekeeper.service.monitoring.metrics import TopicMetrics

log = logging.getLogger(__name__)

_ERASED = "compaction may have erased their parents, or the rule is waived while those can't be read"


class ReferenceReporter:
    def __init__(self, metrics: TopicMetrics, recorder: TopicRecorder, topic: str) -> None:
        self._metrics, self._recorder, self._topic = metrics, recorder, topic
        self._doubts: list[str] = []
        self._obstacle = ""
        self._unverified: set[str] = set()

    def show(self, targets: Mapping[Target, tuple[int, str]], waited_seconds: float, obstacle: str) -> None:
        """Each target has its number of parents, and why absence proves nothing. With none, the gauges go."""
        metrics, gauges = self._metrics, self._metrics.all
        for target, (count, doubt) in targets.items():
            metrics.set(gauges.parents, count, str(target))
            metrics.set(gauges.parents_whole, not doubt, str(target))
        metrics.drop(gauges.parents, gauges.parents_whole, keep=[(str(each),) for each in targets])
        metrics.set(gauges.reference_wait, waited_seconds)
        metrics.drop(gauges.reference_wait, keep=[()] * bool(targets))
        doubts = [f"an orphan of {target} passes unverified, as {it}" for target, (_, it) in targets.items() if it]
        for news in (each for each in (*doubts, obstacle) if each and each not in (*self._doubts, self._obstacle)):
            log.warning("%s: %s", self._topic, news)
        self._doubts, self._obstacle = doubts, obstacle
        self._show_notices()

    def count(self, unverified: Counter[str]) -> None:
        """Only what is committed."""
        for rule, records in unverified.items():
            self._metrics.add(self._metrics.all.unverified, records, rule)
            if rule not in self._unverified and not self._doubts:
                log.warning("%s: some records pass %s unverified, as %s", self._topic, rule, _ERASED)
        self._unverified.update(unverified)

    def _show_notices(self) -> None:
        passed = (f"records have passed {rule} unverified" for rule in sorted(self._unverified))
        self._recorder.set_notices("references", [*filter(None, [self._obstacle]), *self._doubts, *passed])
