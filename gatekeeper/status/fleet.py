"""All that `status` knows, as it stands in Kafka and the registry. No worker is asked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import KafkaException

from gatekeeper.clock import now_ms
from gatekeeper.config import ServiceSettings
from gatekeeper.controls.log import ControlLog
from gatekeeper.controls.reports import ReportLog, VerdictReport, WorkerReport
from gatekeeper.controls.stored import TopicControls
from gatekeeper.errors import UnavailableError
from gatekeeper.executor import in_background
from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients, describe
from gatekeeper.kafka.positions import GroupPosition, group_positions
from gatekeeper.registry.entries import ContractHistory


@dataclass(frozen=True)
class Fleet:
    group: str
    now_ms: int
    histories: Sequence[ContractHistory]
    partitions: Mapping[str, int]
    """Of each topic that the login may describe."""
    positions: Mapping[str, Mapping[int, GroupPosition]]
    controls: Mapping[str, TopicControls]
    workers: Sequence[WorkerReport]
    verdicts: Mapping[str, Sequence[VerdictReport]]
    """By topic, oldest first."""


def read_fleet(
    clients: Clients, read_histories: Callable[[], Iterable[ContractHistory]], settings: ServiceSettings
) -> Fleet:
    """Raises UnavailableError."""
    reading = in_background("registry", lambda: list(read_histories()))
    admin, controls, reports = clients.admin(), ControlLog(clients, settings), ReportLog(clients, settings)
    asked = controls.topic
    with closing(controls), closing(reports):
        try:
            for _ in ("the bulk, while the registry is read", "what has come since"):
                for log in (controls, reports):
                    asked = log.topic
                    log.refresh()
                histories, read_ms = reading.result(), now_ms()
            asked, cluster = f"the offsets of the group {settings.group}", admin.list_topics(timeout=REQUEST_SECONDS)
            positions = group_positions(admin, settings.group, cluster, set().union(*(h.topics for h in histories)))
        except KafkaException as fault:
            raise UnavailableError(f"can't read {asked}: {describe(fault)}") from None
    verdicts: dict[str, list[VerdictReport]] = {}
    for verdict in sorted(reports.verdicts.values(), key=lambda each: (each.end_ms, each.rule)):
        verdicts.setdefault(verdict.topic, []).append(verdict)
    partitions = {name: len(each.partitions) for name, each in cluster.topics.items()}
    workers = sorted(reports.workers.values(), key=lambda each: each.title)
    return Fleet(settings.group, read_ms, histories, partitions, positions, controls.topics, workers, verdicts)
