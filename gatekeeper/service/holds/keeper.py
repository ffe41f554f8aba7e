"""Begins a topic's hold, lifts it when its records could be judged otherwise, and ends it before they are deleted."""

import logging
from collections.abc import Mapping
from concurrent.futures import Future
from functools import partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from gatekeeper.config import ServiceSettings
from gatekeeper.contract.model.literals import show_duration
from gatekeeper.controls.stored import Acceptance, Basis, Hold
from gatekeeper.engine.floods.criteria import NEW_MAJOR_MS, criteria
from gatekeeper.engine.floods.ruling import Flood
from gatekeeper.executor import in_background
from gatekeeper.kafka.admin import PartitionId, end_offsets
from gatekeeper.service.controls.follower import ControlFollower
from gatekeeper.service.holds.guard import FloodGuard
from gatekeeper.service.holds.retention import Exposure
from gatekeeper.service.holds.survey import SurveyTools
from gatekeeper.service.holds.survey_judge import GuardTerms
from gatekeeper.service.partition import OwnedPartition
from gatekeeper.service.task import TopicTask

log = logging.getLogger(__name__)

_SERVICE = "gatekeeper"
_LIFTED = "its versions or its waivers have changed, so the held records are judged again"
_RETENTION_SHARE = 0.5
_LAGGING_MS = 60_000
"""How long a worker waits to learn of the change for which another has lifted a hold."""

Owned = Mapping[int, OwnedPartition]


class HoldKeeper:
    def __init__(
        self, settings: ServiceSettings, admin: AdminClient, follower: ControlFollower, tools: SurveyTools
    ) -> None:
        self._settings, self._admin, self._follower, self._tools = settings, admin, follower, tools
        self._now_ms = tools.now_ms
        self._lifting: dict[str, tuple[int, Future[dict[PartitionId, int]]]] = {}

    def is_lifting(self, topic: str) -> bool:
        return topic in self._lifting

    def review(self, task: TopicTask, exposure: Exposure | None) -> Hold | None:
        """Returns the hold that this worker must obey."""
        is_enforced, now_ms = task.route.valid and task.is_admitted, self._now_ms()
        hold = self._follower.of(task.topic).hold if is_enforced else None
        lifting, retention = self._lifting.pop(task.topic, None), exposure.used(now_ms) if exposure else 0
        used = self._used(task.topic, hold, retention, now_ms) if hold else {}
        task.reporter.show_used(min(1, max(used.values(), default=0)), retention)
        if not is_enforced:
            return None
        is_paused = self._follower.of(task.topic).pause  # To end its hold would then save no record.
        if hold and not task.contract.problem and _basis(task, now_ms).goes_beyond(hold.basis):
            self._lift(task, hold, lifting[1] if lifting and lifting[0] == hold.epoch else None)
        elif hold and not is_paused and (why := next((why for why, share in used.items() if share >= 1), "")):
            log.warning("%s: its hold ends, and the rejections become dead letters, as %s", task.topic, why)
            self._follower.store(task.topic, Acceptance(by=_SERVICE, time_ms=now_ms, reason=why, epoch=hold.epoch))
        controls = self._follower.of(task.topic)
        return controls.last_hold if _lags(task, controls.last_hold, now_ms) else controls.hold

    def guard(self, task: TopicTask, owned: Owned) -> FloodGuard | None:
        """The one that it has, while that still fits."""
        controls, now_ms = self._follower.of(task.topic), self._now_ms()
        # A major that was new when its records were held counts as new for all of them.
        last = controls.last_hold
        blamed = last.major if last and now_ms < last.time_ms + NEW_MAJOR_MS and _has_held_records(last, owned) else ""
        found = criteria(task.rulebook.majors, self._settings.hold_share(task.topic), now_ms, blamed)
        if not found or not task.route.valid or not task.rulebook.majors or task.hold:
            return None
        terms = GuardTerms(task.rulebook, found, last, controls.waived_until, task.route.partitions)
        return task.guard if task.guard and task.guard.terms == terms else FloodGuard(self._tools, task.topic, terms)

    def begin(self, task: TopicTask, flood: Flood, owned: Owned) -> None:
        controls, now_ms = self._follower.of(task.topic), self._now_ms()
        last = controls.last_hold
        last = last if last and last.is_lifted and _has_held_records(last, owned) else None
        # If a later major than the one that judged them is in effect by now, the hold is lifted at once to try that.
        judged_ms = flood.start_ms if 0 <= flood.start_ms < now_ms and not last else now_ms
        share = self._settings.hold_share(task.topic) or 0
        cause = (
            f"; a major before {flood.major} would pass them" if flood.major else f"; hold_above is {share * 100:g}%"
        )
        hold = Hold(
            by=_SERVICE,
            time_ms=now_ms,
            reason=f"{flood.rejected} of {flood.records} records in a row are rejected, most by {flood.rule}{cause}",
            epoch=controls.next_epoch,
            rule=flood.rule,
            major=flood.major,
            offsets=flood.offsets,
            example=flood.example,
            basis=_basis(task, judged_ms),
            rejudged_until=last.rejudged_until if last else {},
        )
        self._follower.store(task.topic, hold)

    def _used(self, topic: str, hold: Hold, retention: float, now_ms: int) -> dict[str, float]:
        """How near each of its limits is, by the words for having reached it."""
        most_ms, pause = self._settings.max_hold_ms(topic), self._follower.of(topic).last_pause
        since_ms = hold.time_ms if not pause else now_ms if pause.is_paused else max(hold.time_ms, pause.time_ms)
        return {
            f"it has lasted {show_duration(most_ms)}, which is max_hold": (now_ms - since_ms) / most_ms,
            "its records have used half of the topic's retention": retention / _RETENTION_SHARE,
        }

    def _lift(self, task: TopicTask, hold: Hold, asked: Future[dict[PartitionId, int]] | None) -> None:
        if not asked or (asked.done() and isinstance(asked.exception(), KafkaException)):
            places = [(task.topic, number) for number in range(task.route.partitions)]
            asked = in_background("lift", partial(end_offsets, self._admin, places))
        if not asked.done():
            self._lifting[task.topic] = hold.epoch, asked
            return
        lifted = {
            "time_ms": self._now_ms(),
            "reason": _LIFTED,
            "epoch": hold.epoch + 1,
            "basis": _basis(task, self._now_ms()),
            "ended": hold,
            "rejudged_until": {number: end for (_, number), end in asked.result().items()},
        }
        log.info("%s: %s", task.topic, _LIFTED)
        self._follower.store(task.topic, hold.model_copy(update=lifted))


def _basis(task: TopicTask, time_ms: int) -> Basis:
    rulebook, contract = task.rulebook, task.contract
    return Basis(
        contract=contract.contract_id,
        revision=contract.revision,
        effective_ms=rulebook.majors[rulebook.in_effect(time_ms)].effective_ms if rulebook.majors else 0,
        waivers={rule: each.time_ms for rule, each in task.waivers.items()},
    )


def _lags(task: TopicTask, hold: Hold | None, now_ms: int) -> bool:
    if not hold or not hold.is_lifted or now_ms > hold.time_ms + _LAGGING_MS:
        return False
    return hold.basis.contract == task.contract.contract_id and hold.basis.revision > task.contract.revision


def _has_held_records(hold: Hold, owned: Owned) -> bool:
    """Or may have, once it has been given its partitions and has restored them."""
    offsets = {number: each.state.offset if each.state else 0 for number, each in owned.items()} or {0: 0}
    return any(offset < hold.rejudged_until.get(number, 0) for number, offset in offsets.items())
