"""A live topic to a draft: its schema, and rules proposed from its newest records."""

from gatekeeper.importers.draft import Draft
from gatekeeper.registry.client import Registry
from gatekeeper.stream.clients import Clients
from gatekeeper.stream.config import ServiceSettings
from gatekeeper.stream.scan import Progress

DEFAULT_LIMIT = 10_000


def topic_draft(
    clients: Clients,
    settings: ServiceSettings,
    registry: Registry,
    topic: str,
    *,
    limit: int | None = None,
    progress: Progress = lambda *_: None,
) -> Draft:
    """Samples the newest `limit` records, or DEFAULT_LIMIT. Raises UsageError or UnavailableError."""
    raise NotImplementedError
