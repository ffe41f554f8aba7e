"""`--until-caught-up`: whether all that was there at the start is handled, by this worker or another."""

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from gatekeeper.clock import now_ms
from gatekeeper.engine.windows.aggregation import is_due
from gatekeeper.engine.windows.emission import close
from gatekeeper.kafka.admin import end_offsets
from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.state.view import StateView
from gatekeeper.service.task import TopicTask
from gatekeeper.service.task_manager import TaskManager


class CatchUp:
    def __init__(self, admin: AdminClient) -> None:
        self._admin = admin
        self._started_ms = now_ms()
        self._targets: dict[str, dict[int, int]] | None = None

    def is_done(self, gates: TaskManager, membership: GroupConsumer, view: StateView) -> bool:
        """A topic in trouble is left as it is: its records wait for a later run."""
        if self._targets is None:
            if not gates.is_complete:
                return False
            self._targets = self._ask(gates)
            return False
        served = [gate for topic in self._targets if (gate := gates.by_topic.get(topic)) and not gate.obstacle]
        if served and not membership.joined:
            return False
        return all(self._is_handled(gate, self._targets[gate.topic], membership, view) for gate in served)

    def _ask(self, gates: TaskManager) -> dict[str, dict[int, int]] | None:
        counts = {topic: gate.route.partitions for topic, gate in gates.by_topic.items() if not gate.obstacle}
        places = [(topic, number) for topic, count in counts.items() for number in range(count)]
        try:
            ends = end_offsets(self._admin, places) if places else {}
        except KafkaException:
            return None
        return {topic: {number: ends[topic, number] for number in range(count)} for topic, count in counts.items()}

    def _is_handled(self, gate: TopicTask, targets: dict[int, int], membership: GroupConsumer, view: StateView) -> bool:
        for number, owned in membership.partitions.get(gate.topic, {}).items():
            if not owned.cursor or owned.unsaved or owned.committed < targets.get(number, 0):
                return False
        state = view.topics[gate.topic]
        cursors = state.cursors()
        for number, target in targets.items():
            cursor = cursors.get(number)
            if not cursor or cursor.next_offset < target:
                return False
            # With a producer at work the partition may never be quiet, and its records set the pace.
            if cursor.next_offset == target and is_due(gate.rulebook, cursor, self._started_ms):
                return False
        current = {number: cursors[number] for number in targets}
        ledger = state.ledger()
        return not close(gate.rulebook, current, state.sealed(), ledger, self._started_ms).goes_beyond(ledger)
