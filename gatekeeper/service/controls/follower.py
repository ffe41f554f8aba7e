"""A worker's copy of its group's controls, which a thread keeps up to date."""

import logging
import time
from concurrent.futures import Future
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException

from gatekeeper.config import ServiceSettings, TopicNames
from gatekeeper.controls.log import ControlLog
from gatekeeper.controls.stored import NO_CONTROLS, Control, TopicControls
from gatekeeper.errors import UnavailableError
from gatekeeper.executor import DaemonExecutor
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.kafka.writer import RecordWriter
from gatekeeper.service.monitoring.checks import SkippedChecks

log = logging.getLogger(__name__)

_INTERVAL_SECONDS = 0.5
_UNUSABLE = "no topic can be paused, resumed or given a waiver, and a hold stays with the worker that finds it"


class _News(NamedTuple):
    topics: dict[str, TopicControls]
    position: int
    exists: bool
    write_problem: str


class ControlFollower:
    def __init__(
        self, clients: Clients, settings: ServiceSettings, writer: RecordWriter, checks: SkippedChecks
    ) -> None:
        self._log, self._writer, self._checks = ControlLog(clients, settings), writer, checks
        names, defaults = settings.topic_names, TopicNames()
        # Kafka denies a topic whether or not it exists. Who renamed the state topic may not have granted this.
        self._may_be_ungranted = names.state != defaults.state and names.controls == defaults.controls
        self._executor = DaemonExecutor("controls")
        self._answer: tuple[dict[str, tuple[str, Control]], Future[_News]] | None = None
        self._due = 0.0
        self._topics: dict[str, TopicControls] = {}
        self._unstored: dict[str, tuple[str, Control]] = {}
        """This worker's own, by key. They apply at once, and for as long as they can't be stored."""
        self._can_store = True
        self.position: int | None = None
        """None until they have been read."""
        self.problem = ""
        """Why no record may be committed, if the controls can't be read."""

    @property
    def is_storing(self) -> bool:
        return bool(self._unstored) and self._can_store

    def of(self, topic: str) -> TopicControls:
        controls = self._topics.get(topic, NO_CONTROLS)
        for control in (each for name, each in self._unstored.values() if name == topic):
            controls = controls.with_(control)
        return controls

    def store(self, topic: str, control: Control) -> None:
        self._unstored[control.key(topic)], self._due = (topic, control), 0.0

    def poll(self) -> bool:
        """True if anything has changed."""
        before = self.position, self.problem
        if self._answer and self._answer[1].done():
            (sent, answer), self._answer = self._answer, None
            self._take(sent, answer)
        if not self._answer and time.monotonic() >= self._due:
            sent, self._due = dict(self._unstored), time.monotonic() + _INTERVAL_SECONDS
            self._answer = sent, self._executor.submit(self._exchange, list(sent.values()))
        return before != (self.position, self.problem)

    def close(self) -> None:
        self._executor.submit(self._log.close)
        self._executor.shutdown()

    def _exchange(self, controls: list[tuple[str, Control]]) -> _News:
        topic, problem = self._log, ""
        topic.refresh()
        if controls and topic.exists:
            try:
                self._writer.write(topic.record(*each) for each in controls)
            except KafkaException as fault:
                problem = f"{topic.topic} can't be written ({describe(fault)})"
            topic.refresh()
        return _News(topic.topics, topic.position, topic.exists, problem)

    def _take(self, sent: dict[str, tuple[str, Control]], answer: Future[_News]) -> None:
        name = self._log.topic
        try:
            news = answer.result()
        except (KafkaException, UnavailableError) as fault:
            is_denied = (
                isinstance(fault, KafkaException) and fault.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            )
            self._can_store = False
            if is_denied and self._may_be_ungranted and not self._log.exists:
                self._checks.report("controls", f"{_UNUSABLE}; grant Read and Write on {name}, or set its name")
                self.position, self.problem = 0, ""
            elif is_denied or self.position is None:  # In an outage, nobody can give a new one either.
                self.problem = f"the group's controls can't be read from {name}: {describe(fault)}"
            return
        self._topics, self.position, self.problem = news.topics, news.position, ""
        self._can_store = news.exists and not news.write_problem
        self._checks.report("controls", news.write_problem if news.exists else f"{_UNUSABLE}; create {name}")
        if self._can_store:
            self._unstored = {key: each for key, each in self._unstored.items() if sent.get(key) is not each}
