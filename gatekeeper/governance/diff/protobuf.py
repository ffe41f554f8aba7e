"""Changes that only Protobuf's own rules show."""

from collections.abc import Iterator

from gatekeeper.contract.model.contract import Topic
from gatekeeper.governance.changes import Change


def protobuf_changes(old: Topic, new: Topic) -> Iterator[Change]:
    """For two versions of one object, both in Protobuf."""
    yield from ()
