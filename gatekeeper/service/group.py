"""The other members of the consumer group, and which of them takes a topic that one worker must read whole.

The client has no custom assignor. So a worker gives way by leaving the topic out of its subscription, and the group
then gives all its partitions to the one that remains. Each partition still has one owner, whom Kafka fences as ever.
"""

import re
import time
import uuid
from concurrent.futures import Future

from confluent_kafka import KafkaError, KafkaException
from xxhash import xxh3_64_intdigest

from gatekeeper.executor import DaemonExecutor
from gatekeeper.kafka.clients import Clients, describe
from gatekeeper.kafka.groups import DescribedGroup, GroupDescriber, GroupMember
from gatekeeper.service.monitoring.checks import SkippedChecks

_NAME = re.compile(r"-w[0-9a-f]{8}\.[0-9a-f]{8}$")
_INTERVAL_SECONDS = 1.0
_HURRIED_SECONDS = 0.2
_UNANSWERABLE = (KafkaError._UNSUPPORTED_FEATURE, KafkaError.UNSUPPORTED_VERSION, KafkaError.GROUP_AUTHORIZATION_FAILED)


def worker_name(disk_id: str) -> str:
    return f"-w{disk_id}.{uuid.uuid4().hex[:8]}"


def name_of(member: GroupMember) -> str:
    """Empty for a worker of 0.1.0, which never gives way."""
    return "".join(_NAME.findall(member.client_id))


def gives_way(name: str, topic: str, members: list[GroupMember]) -> bool:
    """To any holder of a higher rank. Rank goes by the disk, so a worker that restarts keeps its rank."""

    def rank(name: str) -> tuple[int, str]:
        return xxh3_64_intdigest(f"{name.partition('.')[0]}/{topic}".encode()), name

    holders = (name_of(each) for each in members if topic in each.partitions)
    return any(holder and rank(holder) > rank(name) for holder in holders)


class GroupWatcher:
    def __init__(self, clients: Clients, group: str, checks: SkippedChecks) -> None:
        self._describer = GroupDescriber(clients)
        self._executor = DaemonExecutor("group")
        self._group = group
        self._checks = checks
        self._answer: Future[DescribedGroup] | None = None
        self._asked_at = float("-inf")
        self._is_rebalancing = self._has_failed = False
        self.members: list[GroupMember] = []
        """As of the last time that the group was stable."""
        self.seen_at: float | None = None
        """When that was asked."""
        self.has_old_workers = False
        self.is_blind = False
        """Whether the broker won't say who is in the group."""

    @property
    def is_known(self) -> bool:
        return self.seen_at is not None or self.is_blind

    def held(self, topic: str) -> int:
        return sum(member.partitions[topic] for member in self.members)

    def poll(self, *, is_joining: bool) -> bool:
        """True if an answer has come."""
        if answer := self._answer if self._answer and self._answer.done() else None:
            self._answer = None
            self._take(answer)
        pause = _HURRIED_SECONDS if (self._is_rebalancing or is_joining) and not self._has_failed else _INTERVAL_SECONDS
        if not self._answer and not self.is_blind and time.monotonic() >= self._asked_at + pause:
            self._asked_at, self._answer = (
                time.monotonic(),
                self._executor.submit(self._describer.describe, self._group),
            )
        return answer is not None

    def _take(self, answer: Future[DescribedGroup]) -> None:
        self._has_failed = answer.exception() is not None
        try:
            members, is_stable = answer.result()
        except KafkaException as fault:
            if fault.args[0].code() in _UNANSWERABLE and self.seen_at is None:
                self.is_blind = True
                risk = "keys are unique only in each partition of a topic that workers share"
                self._checks.report("members", f"{risk}, as the group can't be described ({describe(fault)})")
            return
        self._is_rebalancing = not is_stable
        # In a rebalance, a worker that seems to have left may be on its way back.
        self.has_old_workers = any(not name_of(each) for each in members) or (self.has_old_workers and not is_stable)
        if is_stable:
            self.members, self.seen_at = members, self._asked_at
