"""`gatekeeper mode`: reading and changing whether a group enforces a topic."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException
from tenacity import RetryError, Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from gatekeeper.clock import now_ms
from gatekeeper.config import Mode, ServiceSettings
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.admin import until_listed
from gatekeeper.kafka.clients import Clients
from gatekeeper.kafka.groups import DescribedGroup, GroupDescriber
from gatekeeper.kafka.reader import TopicReader
from gatekeeper.kafka.writer import RecordWriter
from gatekeeper.service.claims.admission import rival_refusal, unclaimed_refusal
from gatekeeper.service.claims.log import ClaimsTopic
from gatekeeper.service.claims.stored import GroupMode, mode_record, next_epoch, standing
from gatekeeper.service.group import name_of
from gatekeeper.service.state.view import StateView, StoredTopic
from gatekeeper.service.topic_admin import TopicAdmin, TopicError

_PATIENCE_SECONDS = 45
patiently = Retrying(retry=retry_if_not_result(bool), stop=stop_after_delay(_PATIENCE_SECONDS), wait=wait_fixed(0.05))


class ModeAdmin(TopicReader):
    """Acts for the group of its settings. Raises KafkaException, UnavailableError or UsageError."""

    def __init__(self, clients: Clients, settings: ServiceSettings) -> None:
        super().__init__(clients, settings)
        self._topics = TopicAdmin(self.admin, settings)
        self._topics.prepare_own()
        self._groups = GroupDescriber(clients)
        self._writer = RecordWriter(clients, now_ms)
        self._claims: ClaimsTopic | None = ClaimsTopic(clients, self.admin, settings, self._writer)
        try:
            self._topics.prepare_claims()
            until_listed(self._claims.refresh)
        except (TopicError, KafkaException) as fault:
            if isinstance(fault, KafkaException) and fault.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            self._claims = None

    @property
    def sees_claims(self) -> bool:
        return self._claims is not None

    def set_mode(self, topics: Sequence[str], mode: Mode) -> dict[str, bool]:
        """Whether that changed anything, for each topic. If one is refused, none is changed."""
        stored, changes = self._stored(self.settings), {}
        for topic in topics:
            self._source_partitions(topic)
            valid, now = self.settings.valid_topic(topic) * (mode is Mode.ENFORCE), standing(stored[topic].modes())
            if now and now.is_closed:
                raise UsageError(f"{topic}: a takeover was interrupted; run `gatekeeper take-over` again")
            if valid:
                self._check_may_enforce(topic, stored[topic])
            if not now or now.valid != valid:
                changes[topic] = GroupMode(epoch=next_epoch(now), valid=valid)
        self._record(self.settings, changes)
        return {topic: topic in changes for topic in topics}

    def _source_partitions(self, topic: str) -> list[int]:
        if not (numbers := self.partitions(topic)):
            raise UsageError(f"the topic {topic} doesn't exist")
        return sorted(numbers)

    def _holder(self, topic: str) -> str | None:
        claim = self._claims and self._claims.holder(self.settings.valid_topic(topic))
        return claim.group if claim else None

    def _check_may_enforce(self, topic: str, stored: StoredTopic) -> None:
        holder, valid = self._holder(topic), self.settings.valid_topic(topic)
        if holder and holder != self.settings.group:
            raise UsageError(f"{topic}: {rival_refusal(self.settings, topic, holder)}")
        if any(not name_of(each) and topic in each.partitions for each in self._members(self.settings.group).members):
            raise UsageError(f"{topic}: workers of 0.1.0 hold it, and heed no mode; upgrade or stop them first")
        has_written = any(each.valid == valid for each in stored.modes()) if stored.modes() else stored.has_checkpoints
        if not holder and not has_written and self._topics.has_records(valid, len(self.partitions(valid))):
            raise UsageError(f"{topic}: {unclaimed_refusal(self.settings, topic)}")

    def _members(self, group: str) -> DescribedGroup:
        """It has none, and is never stable, where the broker can't say."""
        try:
            return self._groups.describe(group)
        except KafkaException as fault:
            if fault.args[0].code() != KafkaError._UNSUPPORTED_FEATURE:
                raise
            return DescribedGroup([], is_stable=False)

    def _stored(self, settings: ServiceSettings) -> dict[str, StoredTopic]:
        if not self.partitions(name := settings.name(settings.topic_names.state)):
            return defaultdict(StoredTopic)
        with closing(StateView(self.clients, self.admin, settings)) as view:
            try:
                patiently(view.poll)
            except RetryError:
                raise UnavailableError(f"{name} could not be read to its end in {_PATIENCE_SECONDS} s") from None
        return view.topics

    def _record(self, settings: ServiceSettings, modes: dict[str, GroupMode]) -> None:
        if modes and self.partitions(name := settings.name(settings.topic_names.state)):
            self._writer.write(mode_record(name, topic, mode) for topic, mode in modes.items())
            stored = self._stored(settings)
            if lost := [topic for topic, mode in modes.items() if standing(stored[topic].modes()) != mode]:
                raise UnavailableError(f"the mode of {lost[0]} was changed by another at the same moment; try again")
