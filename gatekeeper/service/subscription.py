"""Which topics this worker asks the group for. It leaves those that it may not or can't serve to others."""

import logging

from gatekeeper.service.consumer import GroupConsumer
from gatekeeper.service.group import GroupWatcher, gives_way
from gatekeeper.service.state.key_cache import KeyCache
from gatekeeper.service.state.view import StateView
from gatekeeper.service.task import TopicTask

log = logging.getLogger(__name__)


class Subscription:
    def __init__(
        self, name: str, consumer: GroupConsumer, group: GroupWatcher, view: StateView, cache: KeyCache
    ) -> None:
        self._name = name
        self._consumer = consumer
        self._group = group
        self._view = view
        self._cache = cache

    def review(self, tasks: dict[str, TopicTask]) -> None:
        if not self._group.is_known:
            return
        for task in tasks.values():
            task.note_disk(self._cache.problem() if task.rulebook.uses_store else "")
            if self._group.has_old_workers or task.is_beside_old_workers:
                with task.containing_faults():
                    self._note_old_workers(task)
        self._consumer.subscribe({topic for topic, task in tasks.items() if self._wants(task)})

    def _wants(self, task: TopicTask) -> bool:
        # With no room for keys it keeps what it has, and takes nothing from a worker that may have some.
        lacks_room = task.rulebook.uses_store and self._cache.problem()
        if not task.is_admitted or (lacks_room and task.topic not in self._consumer.partitions):
            return False
        is_contested = task.is_topic_wide and task.route.partitions > 1
        return not (is_contested and gives_way(self._name, task.topic, self._group.members))

    def _note_old_workers(self, task: TopicTask) -> None:
        """Once its keys have a secret there is no way back, as those workers can't read them."""
        is_beside = self._group.has_old_workers and not any(
            each.key_secret or each.key_epoch for each in self._view.topics[task.topic].checkpoints().values()
        )
        if is_beside and not task.is_beside_old_workers and task.rulebook.horizons:
            log.info(
                "%s: keys are unique in each partition, until the workers of 0.1.0 have left the group", task.topic
            )
        task.is_beside_old_workers = is_beside
