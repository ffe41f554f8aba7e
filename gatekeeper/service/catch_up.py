"""`--until-caught-up`: whether all that was there at the start is handled, by this worker or another."""

from collections.abc import Callable

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from gatekeeper.engine.windows.aggregation import closes_a_window
from gatekeeper.engine.windows.emission import emit_windows
from gatekeeper.kafka.admin import end_offsets
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.state.view import StateView
from gatekeeper.service.task import Flow, TopicTask
from gatekeeper.service.task_manager import TaskManager


class CatchUp:
    def __init__(
        self, admin: AdminClient, passed_ms: Callable[[], int], stays_stopped: Callable[[TopicTask], bool]
    ) -> None:
        self._admin = admin
        self._stays_stopped = stays_stopped
        self._passed_ms = passed_ms
        self._started_ms = passed_ms()
        self._targets: dict[str, dict[int, int]] | None = None

    def is_done(self, tasks: TaskManager, consumer: GroupConsumer, view: StateView) -> bool:
        """A paused or held topic is left as it is: its records wait for a later run."""
        if self._targets is None:
            if not tasks.is_complete:
                return False
            # The clock may have been set back since the start.
            self._targets, self._started_ms = self._ask(tasks), min(self._started_ms, self._passed_ms())
            return False
        known = (task for topic in self._targets if (task := tasks.by_topic.get(topic)))
        served = [task for task in known if task.flow is not Flow.PAUSED and not self._stays_stopped(task)]
        if consumer.is_joining:
            return False
        is_handled = dict.fromkeys(served, False)
        for task in served:
            with task.containing_faults():
                is_handled[task] = self._is_handled(task, self._targets[task.topic], consumer, view)
        return all(is_handled.values())

    def _ask(self, tasks: TaskManager) -> dict[str, dict[int, int]] | None:
        counts = {
            topic: task.route.partitions for topic, task in tasks.by_topic.items() if task.flow is not Flow.PAUSED
        }
        partitions = [(topic, number) for topic, count in counts.items() for number in range(count)]
        try:
            ends = end_offsets(self._admin, partitions) if partitions else {}
        except KafkaException:
            return None
        return {topic: {number: ends[topic, number] for number in range(count)} for topic, count in counts.items()}

    def _is_handled(self, task: TopicTask, targets: dict[int, int], consumer: GroupConsumer, view: StateView) -> bool:
        for number, owned in consumer.partitions.get(task.topic, {}).items():
            if not owned.state or owned.needs_commit or owned.state.offset < targets.get(number, 0):
                return False
        if task.is_committing:
            return False
        stored = view.topics[task.topic]
        checkpoints = stored.checkpoints()
        for number, target in targets.items():
            checkpoint = checkpoints.get(number)
            if not checkpoint or checkpoint.next_offset < target:
                return False
            # With a producer at work the partition may never be quiet, and its records set the pace.
            if checkpoint.next_offset == target and closes_a_window(task.rulebook, checkpoint, self._started_ms):
                return False
        current = {number: checkpoints[number] for number in targets}
        emitted = stored.emitted()
        return not emit_windows(task.rulebook, current, stored.closed(), emitted, self._started_ms).goes_beyond(emitted)
