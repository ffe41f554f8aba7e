"""What the pages read from: the folder, and the registry and the cluster where they are set."""

import math
import time
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import NamedTuple, TypeVar

from flask import current_app, g

from gatekeeper.console.background import BackgroundReads, Outcome
from gatekeeper.console.catalogue import Catalogue, current_release
from gatekeeper.console.folder import ContractFolder
from gatekeeper.contract.model.classification import Versions, only_classified
from gatekeeper.contract.model.findings import RefusalError
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.scan import Progress, ProgressBar
from gatekeeper.registry.entries import ContractHistory
from gatekeeper.registry.store import ContractStore
from gatekeeper.settings import Settings
from gatekeeper.status.fleet import Fleet, read_fleet

T = TypeVar("T")

PATIENCE_SECONDS = 0.6
"""How long a request waits for all of its reads together."""
_REGISTRY_FRESH_SECONDS = 10


class CatalogueView(NamedTuple):
    catalogue: Catalogue
    unread_files: int
    registry: Outcome[list[ContractHistory]] | None
    """None if no registry is set."""

    @property
    def is_loading(self) -> bool:
        return bool(self.unread_files or (self.registry and self.registry.is_loading))


class Sources:
    def __init__(self, folder: ContractFolder, settings: Settings) -> None:
        """Raises UsageError for a registry's settings that are wrong. It connects to nothing."""
        self.folder, self.settings = folder, settings
        self.reads = BackgroundReads()
        self._histories = BackgroundReads()  # Other reads wait for it, so it must never wait for a place among them.
        self._store = ContractStore(settings.connect_registry()) if settings.registry_url else None

    @property
    def is_live(self) -> bool:
        return bool(self.settings.registry_url and self.settings.bootstrap_servers)

    def ask(self, key: Hashable, read: Callable[[Progress], T], *, fresh: float = 15, usable: float = 60) -> Outcome[T]:
        """Within a request. A page that meets an outcome which is still loading asks the browser to come again."""
        outcome = self.reads.ask(key, read, fresh=fresh, usable=usable, patience=_patience())
        g.is_loading = g.get("is_loading") or outcome.is_loading
        g.is_being_renewed = g.get("is_being_renewed") or (outcome.is_being_renewed and not outcome.problem)
        return outcome

    def catalogue(self) -> CatalogueView:
        registry = self.ask("registered", self._registered, fresh=5, usable=300) if self._store else None
        files, unread = self.folder.contents(max(_patience(), PATIENCE_SECONDS / 2))
        g.is_loading = g.get("is_loading") or bool(unread)
        return CatalogueView(Catalogue(files, (registry and registry.value) or ()), unread, registry)

    def fleet(self) -> Outcome[Fleet]:
        """One that is older than a worker's report may be is never shown."""
        settings = self.settings
        return self.ask(
            "fleet", lambda _: read_fleet(settings.connect_kafka(), self.histories, settings), fresh=3, usable=15
        )

    def histories(self) -> list[ContractHistory]:
        """It blocks, so only a background read calls it. Raises UnavailableError."""
        store = self._store
        assert store
        age = _REGISTRY_FRESH_SECONDS
        found = self._histories.ask("histories", lambda _: [*store.histories()], fresh=age, usable=age, patience=None)
        if found.value is None:
            raise UnavailableError(found.problem)
        return found.value

    def classified_in_files(self, topic: str) -> Versions:
        """A file can hide a field before it is registered, and can reveal none. It blocks until the folder is read."""
        contracts = (each.contract for each in self.folder.contents(math.inf).files.values())
        found = (contract.topic(topic) for contract in contracts if contract)
        return [("", only_classified(each)) for each in found if each]

    def _registered(self, progress: Progress) -> list[ContractHistory]:
        """Each contract is parsed here, and once, so that no request has to."""
        histories = [each for each in self.histories() if each.releases]
        for done, history in enumerate(histories):
            progress(done, len(histories))
            with suppress(RefusalError):
                _ = current_release(history).contract
        return histories


def sources() -> Sources:
    found: Sources = current_app.extensions["gatekeeper"]
    return found


def as_bar(progress: Progress = lambda *_: None) -> ProgressBar:
    """For code that would draw a bar for each of its steps."""

    def bar(_: str) -> AbstractContextManager[Progress]:
        return nullcontext(progress)

    return bar


def _patience() -> float:
    deadline: float = g.setdefault("deadline", time.monotonic() + PATIENCE_SECONDS)
    return max(0.0, deadline - time.monotonic())
