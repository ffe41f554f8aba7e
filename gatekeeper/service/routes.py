"""Where each source topic's records go, if this worker may serve it. A survey blocks, so it runs in a thread."""

import logging
import time
from collections.abc import Container, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

from confluent_kafka import KafkaException
from confluent_kafka.admin import ClusterMetadata

from gatekeeper.config import Mode, ServiceSettings
from gatekeeper.contract.model.literals import first_few
from gatekeeper.kafka.admin import retention_bytes, retention_ms
from gatekeeper.service import topic_configs
from gatekeeper.service.bug_report import bug_report
from gatekeeper.service.claims.admission import GroupRecord
from gatekeeper.service.claims.claimer import Claimer
from gatekeeper.service.monitoring.checks import SkippedChecks
from gatekeeper.service.topic_admin import TopicAdmin, TopicError
from gatekeeper.service.topic_creation import MissingTopic

log = logging.getLogger(__name__)

_PARALLEL_REQUESTS = 16
_CONFIG_SECONDS = 60.0


@dataclass(frozen=True)
class Route:
    """A source topic, and where its records go. An output is None in a mode that doesn't write it."""

    topic: str
    partitions: int = 0
    """0 for a topic that this worker must leave to others."""
    compacted: bool = False
    valid: str | None = None
    dlq: str | None = None
    dlq_partitions: int = 0
    retention_ms: int | None = None
    problem: str = ""
    retention_bytes: int | None = None
    has_config: bool = False
    """Whether the source's settings could be read."""

    @property
    def mode(self) -> Mode:
        return Mode.ENFORCE if self.valid else Mode.AUDIT if self.dlq else Mode.OBSERVE


class Router:
    def __init__(self, topics: TopicAdmin, claimer: Claimer, settings: ServiceSettings, checks: SkippedChecks) -> None:
        self._topics = topics
        self._claimer = claimer
        self._settings = settings
        self._checks = checks
        self._configs: dict[str, dict[str, dict[str, str] | None]] = {}
        """For each source, those of it and of its outputs. None for an output's that may not be read."""
        self._configs_read = time.monotonic()
        self._unchecked_names = {"topics": set(settings.topics), "unique_by_partition": {*settings.unique_by_partition}}

    def survey(self, records: Mapping[str, GroupRecord], known: Mapping[str, Route]) -> dict[str, Route]:
        """For each of these topics. Raises KafkaException when the cluster can't be asked."""
        cluster = self._topics.cluster()
        self._warn_of_misspellings(records)
        if time.monotonic() > self._configs_read + _CONFIG_SECONDS:
            self._configs, self._configs_read = {}, time.monotonic()
        present = {topic: each for topic, each in records.items() if self._topics.partitions(cluster, topic)}
        refusals = self._claimer.refusals(cluster, present)

        def route(topic: str, later: list[MissingTopic] | None = None) -> Route:
            if topic in refusals:
                return Route(topic, problem=refusals[topic])
            try:
                return self._route(cluster, topic, present, records, later)
            except KafkaException:
                raise
            except Exception as fault:
                self._configs.pop(topic, None)
                problem = str(fault) if isinstance(fault, TopicError) else bug_report(fault)
                return replace(known.get(topic, Route(topic)), problem=problem)

        # A new topic takes several requests, and no window closes until the survey ends.
        unseen = records.keys() - self._configs.keys()
        self._read_configs(cluster, present.keys() - refusals.keys())
        # The first finds which settings the broker refuses. The others' outputs are then created together.
        added, missing = sorted(unseen - known.keys()), list[MissingTopic]()
        new = {topic: route(topic) for topic in added[:1]}
        with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
            planned = list(pool.map(partial(route, later=missing), added[1:]))
            left = self._topics.try_creating(missing)
            new |= {each.topic: each for each in planned if left.isdisjoint((each.valid, each.dlq))}
            new |= {each.topic: each for each in pool.map(route, unseen - new.keys())}
        routes = {topic: new.get(topic) or route(topic) for topic in records}
        self._report_unread_configs()
        return routes

    def _route(
        self,
        cluster: ClusterMetadata,
        topic: str,
        present: Container[str],
        sources: Container[str],
        later: list[MissingTopic] | None,
    ) -> Route:
        topics = self._topics
        if topic not in present:
            raise TopicError("the topic doesn't exist, or may not be described")
        source, configs = topics.partitions(cluster, topic), self._configs.setdefault(topic, {})
        config = configs[topic] = configs.get(topic) or topics.config(topic)
        count, replicas = len(source), len(source[0].replicas)
        valid, dlq = self._outputs(topic)
        if valid in sources or dlq in sources:
            raise TopicError("one of its output topics is itself under contract")

        def valid_spec() -> topic_configs.TopicSpec:
            return topic_configs.valid_spec(config, topics.config(topic, own_only=True), replicas)

        if valid and topics.ensure(cluster, "valid", count, valid_spec, topic, later) < count:
            raise TopicError(f"{valid} has fewer partitions than the topic's {count}")
        dlq_spec = partial(topic_configs.dlq_spec, config, replicas)
        dlq_partitions = topics.ensure(cluster, "dlq", count, dlq_spec, topic, later) if dlq else 0
        for name, fault_in in (
            (valid, partial(topic_configs.valid_fault, source=config)),
            (dlq, topic_configs.dlq_fault),
        ):
            # One that is not listed has just been created, with the right settings.
            if name in cluster.topics and name and (fault := fault_in(self._output_config(configs, name))):
                raise TopicError(f"{name} {fault}")
        route = Route(
            topic, count, topic_configs.is_compacted(config), valid, dlq, dlq_partitions, retention_ms(config)
        )
        return replace(route, retention_bytes=retention_bytes(config), has_config=bool(config))

    def _outputs(self, topic: str) -> tuple[str | None, str | None]:
        settings, mode = self._settings, self._settings.mode_of(topic)
        valid = settings.valid_topic(topic) if mode is Mode.ENFORCE else None
        return valid, settings.name(settings.topic_names.dlq, topic) if mode is not Mode.OBSERVE else None

    def _read_configs(self, cluster: ClusterMetadata, sources: Iterable[str]) -> None:
        """All at once, which costs far less than for each route to ask for its own."""
        source_of = {
            name: topic
            for topic in sources
            for name in (topic, *self._outputs(topic))
            if name and name in cluster.topics and name not in self._configs.get(topic, ())
        }
        for name, config in self._topics.configs([*source_of]).items():
            self._configs.setdefault(source_of[name], {})[name] = config

    def _output_config(self, configs: dict[str, dict[str, str] | None], name: str) -> dict[str, str]:
        if name not in configs:
            try:
                configs[name] = self._topics.config(name) if self._settings.read_topic_configs else None
            except TopicError as fault:
                if not fault.is_denied:
                    raise
                configs[name] = None
        return configs[name] or {}

    def _report_unread_configs(self) -> None:
        unread = sorted(name for each in self._configs.values() for name, config in each.items() if config is None)
        cause = "grant DescribeConfigs on them" if self._settings.read_topic_configs else "read_topic_configs is off"
        self._checks.report(
            "output-settings", f"{first_few(unread)} may have unsafe settings; {cause}" if unread else ""
        )

    def _warn_of_misspellings(self, served: Container[str]) -> None:
        """A misspelt name would leave its topic with the defaults, unnoticed."""
        for setting, names in self._unchecked_names.items():
            for topic in sorted(name for name in names if name not in served):
                log.warning("the setting %s names %s, but no contract served here has that topic", setting, topic)
        self._unchecked_names.clear()
