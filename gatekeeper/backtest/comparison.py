"""A candidate contract and the registered one, over the same records of one topic."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from gatekeeper.backtest.run import Backtest
from gatekeeper.contract.model.classification import Versions, classified
from gatekeeper.contract.model.contract import DataContract
from gatekeeper.contract.model.major import Major
from gatekeeper.engine.partition import PartitionBatch
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.timeline import REJECTED, TOMBSTONE, UNKNOWN
from gatekeeper.formats.protocol import Writers
from gatekeeper.kafka.sample import Sample
from gatekeeper.keystore.store import KeyStore
from gatekeeper.parents.snapshot import Snapshot


class Comparison:
    def __init__(
        self,
        sample: Sample,
        contract: DataContract,
        candidate: Sequence[Major],
        live: Sequence[Major],
        versions: Versions,
        store: KeyStore,
        parents: Snapshot,
        *,
        may_be_topic_wide: bool = True,
    ) -> None:
        """`candidate` holds the majors that would be live with the contract among them, and `live` those of today.

        `versions` includes the candidate, so neither side quotes what the other classifies.
        """

        def backtest(side: str, majors: Sequence[Major]) -> Backtest:
            hiding = [replace(major, topic=classified(major.topic, versions)) for major in majors]
            rulebook = Rulebook(hiding, compacted=sample.compacted, retention_ms=sample.retention_ms)
            # Records that stay with an older major are the candidate's once their producers move.
            previewed = [index for index, each in enumerate(majors) if index and each.contract is contract]
            keys = store.open(side)
            return Backtest(
                rulebook, sample, keys, parents.parents, may_be_topic_wide=may_be_topic_wide, previewed=previewed
            )

        self.sample = sample
        self.contract = contract
        self.parent_notes = parents.notes
        self._store = store
        self.candidate = backtest("candidate", candidate)
        self.registered = backtest("registered", live) if live else None
        self.records = 0
        self.tombstones = 0
        self.newly_rejected = 0
        self.newly_accepted = 0
        self.first_ms = UNKNOWN
        self.last_ms = UNKNOWN

    def add(self, batches: Sequence[PartitionBatch], writers: Writers, now_ms: int) -> None:
        outcomes = self.candidate.add(batches, writers, now_ms)
        self.records += len(outcomes)
        self.tombstones += outcomes.count(TOMBSTONE)
        if self.registered:
            changes = Counter(zip(self.registered.add(batches, writers, now_ms), outcomes, strict=True))
            self.newly_rejected += sum(count for (old, new), count in changes.items() if old != new == REJECTED)
            self.newly_accepted += sum(count for (old, new), count in changes.items() if new != old == REJECTED)
        while excess := self._store.excess():
            self._store.open(excess[0]).move_some(excess[1])
        times = [self.first_ms, self.last_ms, *(time for each in batches for time in each.records.timestamps)]
        if known := [time for time in times if time >= 0]:
            self.first_ms, self.last_ms = min(known), max(known)

    def finish(self) -> None:
        for backtest in filter(None, (self.candidate, self.registered)):
            backtest.emit_windows()
