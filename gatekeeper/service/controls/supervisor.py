"""Has each topic obey its controls, before any of its records is judged."""

from collections.abc import Callable, Collection, Mapping

from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.controls.follower import ControlFollower
from gatekeeper.service.holds.keeper import HoldKeeper
from gatekeeper.service.holds.retention import RetentionWatch
from gatekeeper.service.task import Flow, TopicTask
from gatekeeper.service.task_manager import TaskManager


class Supervisor:
    def __init__(
        self,
        tasks: TaskManager,
        consumer: GroupConsumer,
        follower: ControlFollower,
        keeper: HoldKeeper,
        retention: RetentionWatch,
        now_ms: Callable[[], int],
    ) -> None:
        self._tasks, self._consumer, self._follower = tasks, consumer, follower
        self._keeper, self._retention, self._now_ms = keeper, retention, now_ms
        self._awake: set[str] = set()
        self.applied_offset = 0
        """No commit that is under way goes against the controls before this offset."""

    def stays_stopped(self, task: TopicTask) -> bool:
        """Whether it is paused or held, and nothing that is under way would change that."""
        is_measured = not task.hold or task.topic in self._retention.exposures
        is_settled = is_measured and not self._keeper.is_lifting(task.topic) and not self._follower.is_storing
        return task.flow is Flow.STOPPED and is_settled

    def advance(self, awake: Collection[str], *, has_changed: bool, is_upkeep: bool) -> bool:
        """`has_changed` says that a task has, and `is_upkeep` that it is time for what the clock decides.

        True if a task or a control has changed. Until then, it passes over the topics that are not `awake`.
        """
        tasks, has_woken, self._awake = self._tasks.by_topic, not self._awake.issuperset(awake), {*awake}
        if has_changed := self._follower.poll() or has_changed:
            self._review(tasks, has_changed=True)
        elif is_upkeep or has_woken:
            timed = (*awake, *self._retention.exposures)
            self._review({topic: tasks[topic] for topic in timed if topic in tasks}, has_changed=False)
        for topic in awake:
            task, owned = tasks.get(topic), self._consumer.partitions.get(topic)
            if task and owned and task.guard and task.may_run:
                with task.containing_faults():
                    if flood := task.guard.advance({number: each.buffer for number, each in owned.items()}):
                        self._keeper.begin(task, flood, owned)
                        self._obey(task)
        return has_changed

    def _review(self, tasks: Mapping[str, TopicTask], *, has_changed: bool) -> None:
        if self._follower.position is None and not self._follower.problem:
            return
        waited = {*self._retention.exposures}
        waiting = {topic for topic, task in tasks.items() if task.flow is not Flow.FLOWING or task.reporter.is_stalled}
        self._retention.advance(waiting)
        for topic, task in tasks.items():
            is_timed = task.waivers or task.guard or topic in waiting or topic in waited
            if task.is_controlled and not has_changed and not is_timed:
                continue
            task.is_controlled = False
            with task.containing_faults():
                self._obey(task)
                task.is_controlled = True
        if not any(task.is_committing and task.flow is Flow.STOPPED for task in tasks.values()):
            self.applied_offset = self._follower.position or 0

    def _obey(self, task: TopicTask) -> None:
        controls, exposure = self._follower.of(task.topic), self._retention.exposures.get(task.topic)
        task.waive(controls.waivers(self._now_ms()))
        hold = self._keeper.review(task, exposure)
        unreadable = [
            f"its control {each} is in an unknown format; upgrade this worker" for each in controls.unreadable
        ]
        task.obey(controls.pause, hold, next(filter(None, (self._follower.problem, *unreadable)), ""))
        last = self._follower.of(task.topic).last_hold
        task.rejudged_until = last.rejudged_until if last else {}
        task.guard = self._keeper.guard(task, self._consumer.partitions.get(task.topic, {}))
