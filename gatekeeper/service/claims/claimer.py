"""A worker's claims to the topics that it is about to serve. It blocks, and runs as part of each survey."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import ClusterMetadata

from gatekeeper.config import ServiceSettings
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.admin import until_listed
from gatekeeper.kafka.clients import describe
from gatekeeper.kafka.writer import RecordWriter
from gatekeeper.service.broker_clock import BrokerClock
from gatekeeper.service.claims.admission import GroupRecord, ValidTopic, refusal, wanted_valid
from gatekeeper.service.claims.log import ClaimsTopic
from gatekeeper.service.claims.stored import GroupMode, mode_record
from gatekeeper.service.monitoring.checks import SkippedChecks
from gatekeeper.service.topic_admin import TopicAdmin, TopicError

log = logging.getLogger(__name__)

_DENIED_RETRY_SECONDS = 30.0
_CLOCK_SECONDS = 30.0
_PATIENCE_SECONDS = 5.0
_UNCHECKED_CLOCK = "records could count as late if this worker's clock runs ahead"


class Claimer:
    def __init__(
        self,
        claims: ClaimsTopic,
        writer: RecordWriter,
        topics: TopicAdmin,
        settings: ServiceSettings,
        clock: BrokerClock,
        checks: SkippedChecks,
    ) -> None:
        self._claims = claims
        self._writer = writer
        self._topics = topics
        self._settings = settings
        self._clock = clock
        self._checks = checks
        self._failing_since: float | None = None
        self._denied_until = 0.0
        self._clock_due = 0.0

    def refusals(self, cluster: ClusterMetadata, records: Mapping[str, GroupRecord]) -> dict[str, str]:
        """Why this worker may not serve each of those that it may not. It claims the others. Raises KafkaException."""
        settings = self._settings
        outage = self._try(partial(self._read, cluster))
        refused = self._refusals(cluster, records)
        wanted = {topic: wanted_valid(settings, topic) for topic in records.keys() - refused.keys()}
        if unclaimed := {topic: name for topic, name in wanted.items() if name and not self._claims.holder(name)}:
            outage = outage or self._try(partial(self._claims.claim, unclaimed.values()))
            refused |= self._refusals(cluster, {topic: records[topic] for topic in unclaimed})
            # What the group already enforces goes on. A takeover would have said so in its state topic.
            refused |= {topic: outage for topic in unclaimed if outage and not records[topic].mode}
        if not outage:
            self._failing_since = None
        self._writer.write(
            mode_record(settings.name(settings.topic_names.state), topic, GroupMode(epoch=1, valid=valid))
            for topic, valid in wanted.items()
            if topic not in refused and not records[topic].mode
        )
        return refused

    def _refusals(self, cluster: ClusterMetadata, records: Mapping[str, GroupRecord]) -> dict[str, str]:
        refused = {}
        for topic, record in records.items():
            name = self._settings.valid_topic(topic)
            count = len(cluster.topics[name].partitions) if name in cluster.topics else 0
            try:
                valid = ValidTopic(
                    self._claims.holder(name), bool(count), partial(self._topics.has_records, name, count)
                )
                refused[topic] = refusal(self._settings, topic, record, valid)
            except TopicError as fault:
                refused[topic] = str(fault)
            except KafkaException as fault:
                refused[topic] = f"can't read the offsets of {name}: {describe(fault)}"
            except ValueError:
                refused[topic] = (
                    f"the claim to {name} is in a format that this release doesn't know; upgrade this worker"
                )
        return {topic: reason for topic, reason in refused.items() if reason}

    def _try(self, action: Callable[[], None]) -> str:
        """Returns why the claims topic is out of order, once that has lasted. Until then, it raises KafkaException."""
        try:
            self._unless_denied(action)
        except KafkaException as fault:
            self._failing_since = self._failing_since or time.monotonic()
            if time.monotonic() < self._failing_since + _PATIENCE_SECONDS:
                raise
            self._checks.report("claims", outage := f"{self._claims.topic} can't be used: {describe(fault)}")
            return outage
        return ""

    def _read(self, cluster: ClusterMetadata) -> None:
        if self._claims.topic not in cluster.topics:
            self._topics.prepare_claims()
            until_listed(self._claims.refresh)
        if time.monotonic() >= self._clock_due:
            is_set = self._clock.set_by(self._claims.broker_time_ms)
            self._clock_due = time.monotonic() + _CLOCK_SECONDS
            cause = f"{self._claims.topic} needs message.timestamp.type=LogAppendTime"
            self._checks.report("clock", "" if is_set else f"{_UNCHECKED_CLOCK}; {cause}")
        self._claims.refresh()
        self._checks.report("claims", "")

    def _unless_denied(self, action: Callable[[], None]) -> None:
        if time.monotonic() < self._denied_until:
            return
        try:
            action()
        except UnavailableError as fault:
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT, str(fault))) from None
        except (TopicError, KafkaException) as fault:
            if isinstance(fault, KafkaException) and fault.args[0].code() != KafkaError.TOPIC_AUTHORIZATION_FAILED:
                raise
            self._denied_until = time.monotonic() + _DENIED_RETRY_SECONDS
            remedy = f"create {self._claims.topic}, and grant Read and Write on it ({describe(fault)})"
            self._checks.report("claims", f"a second group could write the same valid topics; {remedy}")
            self._checks.report("clock", f"{_UNCHECKED_CLOCK}; {remedy}")
