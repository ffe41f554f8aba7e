"""The parents as they are now, for a command that judges records once."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from gatekeeper.clock import now_ms
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.findings import NotEnforceableError
from gatekeeper.contract.model.rules import DEFAULT_REFERENCE_GRACE_MS, Rule, Target
from gatekeeper.engine.references.orphans import Parents
from gatekeeper.errors import UnavailableError
from gatekeeper.kafka.clients import REQUEST_SECONDS
from gatekeeper.kafka.reader import TopicReader, reporting_faults
from gatekeeper.kafka.scan import Progress, ProgressBar
from gatekeeper.keystore.database import Database
from gatekeeper.keystore.store import temporary_store
from gatekeeper.parents.reader import OutdatedError, ParentReader, ParentSource
from gatekeeper.registry.lookup import ContractLookup
from gatekeeper.registry.references import target_versions

_PATIENCE_SECONDS = 30


class Snapshot(NamedTuple):
    parents: dict[Target, Parents]
    notes: list[str]
    """Why some children can't be verified."""


@contextmanager
def read_parents(
    reader: TopicReader,
    lookup: ContractLookup,
    rules: Iterable[Rule],
    bar: ProgressBar,
    *,
    candidate: DataContract | None = None,
    blames: bool = True,
) -> Iterator[Snapshot]:
    """Raises UnavailableError. If the caller `blames` the records that it has seen, they get their grace first."""
    keys = [key for rule in rules if (key := rule.foreign_key) and key.target]
    snapshot, seen_at = Snapshot({}, []), time.monotonic()
    if not keys:
        yield snapshot
        return
    with temporary_store(0) as store:
        for target in dict.fromkeys(key.target for key in keys if key.target):
            try:
                versions = target_versions(lookup.history(target.contract_id), target, now_ms(), candidate)
            except NotEnforceableError as reason:
                snapshot.notes.append(str(reason))
                continue
            own = lookup.of_topic(target.topic)
            source = ParentSource(reader.clients, reader.settings, target, versions, own.value_writers, now_ms)
            grace_ms = max(key.grace_ms for key in keys if key.target == target) if blames else None
            with bar(target.topic) as progress:
                snapshot.parents[target], note = _read(source, store.database, seen_at, grace_ms, progress)
            snapshot.notes.extend(filter(None, [note]))
        yield snapshot


def _read(
    source: ParentSource, database: Database, seen_at: float, grace_ms: int | None, progress: Progress
) -> tuple[Parents, str]:
    """With why some children can't be verified. A long grace is not waited out. With none, no proof is needed."""
    topic, waited_ms = source.target.topic, min(grace_ms or 0, DEFAULT_REFERENCE_GRACE_MS)
    due_at, offsets_read, moved_at = seen_at + waited_ms / 1000, 0, time.monotonic()
    with reporting_faults(topic), closing(ParentReader(source, database)) as reader:
        while (reader.standing.current_at if grace_ms is None else reader.standing.complete_at) < due_at:
            try:
                reader.step(is_awaited=True)
            except OutdatedError:
                raise UnavailableError(f"{topic} was truncated or recreated while it was read; try again") from None
            progress(*reader.progress)
            if reader.progress[0] != offsets_read:
                offsets_read, moved_at = reader.progress[0], time.monotonic()
            if reader.blocked and reader.standing.current_at >= max(due_at, moved_at) + REQUEST_SECONDS:
                return Parents(reader.standing.parents.values), f"an open transaction hides the end of {topic}"
            if time.monotonic() > moved_at + _PATIENCE_SECONDS:
                raise UnavailableError(f"Kafka sent no record of {topic} for {_PATIENCE_SECONDS} s")
        parents, doubt = reader.standing.parents, reader.doubt
    if doubt or not grace_ms or grace_ms == waited_ms:
        return parents, doubt
    unripe = f"the newest children may still be within their grace for {source.target}"
    return parents._replace(unprovable_from_ms=now_ms() - grace_ms), unripe
