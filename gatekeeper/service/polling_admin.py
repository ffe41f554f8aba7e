"""An admin client for one kind of request that the worker's loop makes again and again."""

import threading
import time

from gatekeeper.kafka.clients import Clients

_PATIENCE_SECONDS = 5.0


class PollingAdmin:
    """After a broker is lost, librdkafka can go on asking that one for minutes. A new client doesn't."""

    def __init__(self, clients: Clients) -> None:
        self._clients = clients
        self.client = clients.unconnected_admin()
        self._waiting_since: float | None = None

    def note_asked(self) -> None:
        self._waiting_since = self._waiting_since or time.monotonic()

    def note_answered(self) -> None:
        self._waiting_since = None

    def renew_if_silent(self) -> bool:
        """True if the client was replaced, so that no answer should be awaited from the old one."""
        if not self._waiting_since or time.monotonic() < self._waiting_since + _PATIENCE_SECONDS:
            return False
        old, self.client, self._waiting_since = [self.client], self._clients.unconnected_admin(), None
        # It is destroyed once its requests have timed out, and elsewhere, as that can block.
        disposal = threading.Timer(3 * _PATIENCE_SECONDS, old.clear)
        disposal.daemon = True
        disposal.start()
        return True
