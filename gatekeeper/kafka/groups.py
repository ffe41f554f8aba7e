"""Who is in a consumer group. `describe_group.py` does the asking, and says why."""

import json
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException

from gatekeeper.kafka.clients import REQUEST_SECONDS, Clients

_PROGRAM = Path(__file__).with_name("describe_group.py")


class GroupMember(NamedTuple):
    id: str
    client_id: str
    partitions: Counter[str]
    """How many it holds of each topic."""


class DescribedGroup(NamedTuple):
    members: list[GroupMember]
    is_stable: bool
    """During a rebalance, the broker doesn't say who holds what."""


class GroupDescriber:
    """For one thread. Its process ends when this one does, since its input then ends."""

    def __init__(self, clients: Clients) -> None:
        self._config = json.dumps(clients.admin_config())
        self._process: subprocess.Popen[bytes] | None = None

    def describe(self, group: str) -> DescribedGroup:
        """Blocks. Raises KafkaException."""
        try:
            answer = json.loads(self._ask(group))
        except (OSError, ValueError):
            answer = {"error": KafkaError._TIMED_OUT}
        if "error" in answer:
            self.close()  # It may go on asking a broker that is dead.
            raise KafkaException(KafkaError(answer["error"]))
        members = [GroupMember(member_id, client, Counter(topics)) for member_id, client, topics in answer["members"]]
        return DescribedGroup(members, answer["is_stable"])

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(OSError), process:
                process.kill()

    def _ask(self, group: str) -> bytes:
        request = f"{group}\n"
        if not (process := self._process):
            request, pipe = f"{self._config}\n{request}", subprocess.PIPE
            command = [sys.executable, "-P", str(_PROGRAM)]
            # In a session of its own, so that Ctrl-C is left to this process.
            process = self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, start_new_session=True
            )
        assert process.stdin
        assert process.stdout
        watchdog = threading.Timer(REQUEST_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            process.stdin.write(request.encode())
            process.stdin.flush()
            return process.stdout.readline()
        finally:
            watchdog.cancel()
