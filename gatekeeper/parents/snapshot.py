"""The parents as they are now, for a command that judges records once."""

import time
from collections.abc import Callable, Iterable, Iterator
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
            grace_ms = max(key.grace_ms for key in keys if key.target == target) * blames
            with bar(target.topic) as progress:
                snapshot.parents[target] = _read(
                    source, store.database, seen_at, grace_ms, blames, progress, snapshot.notes.append
                )
        yield snapshot


def _read(
    source: ParentSource,
    database: Database,
    seen_at: float,
    grace_ms: int,
    blames: bool,
    progress: Progress,
    note: Callable[[str], None],
) -> Parents:
    """A long grace is not waited out. The children whose grace has yet to end are unverified instead."""
    topic, waited_ms = source.target.topic, min(grace_ms, DEFAULT_REFERENCE_GRACE_MS)
    due_at, before, moved_at = seen_at + waited_ms / 1000, (0, 0), time.monotonic()
    with reporting_faults(topic), closing(ParentReader(source, database)) as reader:
        while (reader.standing.complete_at if blames else reader.standing.current_at) < due_at:
            try:
                reader.step(is_awaited=True)
            except OutdatedError:
                raise UnavailableError(f"{topic} was truncated or recreated while it was read; try again") from None
            progress(*reader.progress)
            if reader.progress[0] != before[0]:
                before, moved_at = reader.progress, time.monotonic()
            if reader.blocked and reader.standing.current_at >= max(due_at, moved_at) + REQUEST_SECONDS:
                note(f"an open transaction hides the newest records of {topic}")
                return Parents(reader.standing.parents.values)
            if time.monotonic() > moved_at + _PATIENCE_SECONDS:
                raise UnavailableError(f"Kafka sent no record of {topic} for {_PATIENCE_SECONDS} s")
        if reader.doubt:
            note(reader.doubt)
        parents = reader.standing.parents
    if grace_ms == waited_ms:
        return parents
    note(f"the newest children may still be within their grace for {source.target}")
    return parents._replace(unprovable_from_ms=now_ms() - grace_ms)
