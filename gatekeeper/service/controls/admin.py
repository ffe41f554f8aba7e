"""`pause`, `resume` and `waive`: writing a control, and seeing that the workers obey it."""

import time
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import NamedTuple

from confluent_kafka import KafkaException

from gatekeeper.clock import now_ms
from gatekeeper.config import ServiceSettings
from gatekeeper.controls.log import read_controls
from gatekeeper.controls.reports import ReportLog
from gatekeeper.controls.stored import Control, TopicControls
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.admin import until_listed
from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients, describe
from gatekeeper.kafka.groups import GroupDescriber, GroupMember
from gatekeeper.kafka.reader import TopicReader
from gatekeeper.kafka.writer import RecordWriter
from gatekeeper.service.group import name_of
from gatekeeper.service.topic_admin import TopicAdmin

APPLY_SECONDS = 5


class Uptake(NamedTuple):
    applied: int
    """By how many workers."""
    behind: list[str]
    is_served: bool
    """Whether any worker reports on the topic."""


class ControlAdmin(TopicReader):
    """For one topic, in the group of its settings. Raises KafkaException, UnavailableError or UsageError."""

    def __init__(self, clients: Clients, settings: ServiceSettings, topic: str) -> None:
        super().__init__(clients, settings)
        self._topic = topic
        try:
            self._log = read_controls(clients, settings)
        except KafkaException as fault:
            raise UnavailableError(f"can't read {settings.output('controls')}: {describe(fault)}") from None
        with suppress(UnavailableError):  # To control a topic takes no right to it.
            if topic not in self._log.topics and not self.partitions(topic):
                raise UsageError(f"the topic {topic} doesn't exist")

    @property
    def controls(self) -> TopicControls:
        return self._log.of(self._topic)

    def give(self, controls: Iterable[Control]) -> int:
        """Returns the last one's offset."""
        if not self._log.exists:
            TopicAdmin(self.admin, self.settings).prepare_optional("controls")
        write, records = (
            RecordWriter(self.clients, now_ms).write,
            [self._log.record(self._topic, each) for each in controls],
        )
        try:
            messages = write(records) if self._log.exists else until_listed(write, records)
        except KafkaException as fault:
            raise UnavailableError(f"can't write to {self._log.topic}: {describe(fault)}") from None
        return max(int(each.offset()) for each in messages)

    def uptake(self, offset: int) -> Uptake:
        """Waits until every worker has applied the control at this offset, or should have."""
        deadline, members = time.monotonic() + APPLY_SECONDS, self._members()
        with closing(ReportLog(self.clients, self.settings)) as log:
            while True:
                log.refresh()
                fresh = {each.name: each for each in log.workers.values() if each.is_fresh(now_ms())}
                late = [each.title for each in fresh.values() if each.controls_offset <= offset]
                silent = [each for each in members if name_of(each) not in fresh]
                if not (late or silent) or time.monotonic() > deadline:
                    break
                time.sleep(0.1)
        behind = [*late, *(f"{each.client_id} (it doesn't report, so it may be too old)" for each in silent)]
        return Uptake(len(fresh) - len(late), behind, any(self._topic in each.topics for each in fresh.values()))

    def groups_that_ran(self) -> list[str]:
        """Those with a status topic that this login may see. Only a worker creates one."""
        before, _, after = self.settings.topic_names.status.partition("{group}")
        names = self.admin.list_topics(timeout=REQUEST_SECONDS).topics
        matching = (name for name in names if name.startswith(before) and name.endswith(after))
        return sorted(name.removeprefix(before).removesuffix(after) for name in matching)

    def _members(self) -> list[GroupMember]:
        """Workers that never report are known only to the broker, if it will say."""
        with closing(GroupDescriber(self.clients)) as describer, suppress(KafkaException):
            return describer.describe(self.settings.group).members
        return []
