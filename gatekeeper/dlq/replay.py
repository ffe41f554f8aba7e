"""Sends the dead letters that now pass back to their source topic, where the service judges them again."""

from collections import Counter
from collections.abc import Collection

from gatekeeper.clock import now_ms
from gatekeeper.config import Guarantee
from gatekeeper.dlq.display import as_records
from gatekeeper.dlq.policy import ReplayPolicy, ReplayResult, receipt_key
from gatekeeper.dlq.producer import ReplayProducer
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.receipts import prepare_receipts, read_receipts, receipts_topic
from gatekeeper.dlq.selection import Filter
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.errors import UsageError
from gatekeeper.kafka.dead_letters import DeadLetter
from gatekeeper.kafka.scan import Progress
from gatekeeper.registry.lookup import ContractLookup


class Replay:
    def __init__(
        self, reader: DeadLetterReader, lookup: ContractLookup, included: Collection[ReplayResult], *, dry_run: bool
    ) -> None:
        self.results: Counter[ReplayResult] = Counter()
        self._reader = reader
        self._lookup = lookup
        self._partitions = reader.partitions(reader.topic)
        if not self._partitions:
            raise UsageError(f"the topic {reader.topic} doesn't exist")
        reader.require_dlq()
        compacted = reader.is_compacted(reader.topic)
        if not (majors := lookup.live_majors()):
            raise UsageError(f"{reader.topic} has no live contract, so its dead letters would pass unchecked")
        self._policy = ReplayPolicy(Rulebook(majors, compacted=compacted), lookup.versions(), compacted, included)
        self._producer = None
        if not dry_run:
            prepare_receipts(reader)
            transactional = reader.settings.guarantee is Guarantee.EXACTLY_ONCE
            self._producer = ReplayProducer(reader.clients, receipts_topic(reader), transactional=transactional)
        self._receipts = read_receipts(reader)  # Only now: until it was fenced, another replay could add to them.

    def run(self, wanted: Filter, progress: Progress) -> None:
        for letters in self._reader.batches(wanted, progress):
            candidates = [whole for letter in letters if (whole := self._candidate(letter))]
            passing = self._policy.passing(
                candidates, self._lookup.writers(as_records(candidates, 0).schemas), now_ms()
            )
            self.results[ReplayResult.STILL_INVALID] += len(candidates) - len(passing)
            self._send(passing)

    def _candidate(self, letter: DeadLetter) -> DeadLetter | None:
        result = self._policy.reason_to_skip(letter, self._receipts)
        if not result and letter.is_pointer:
            letter = self._reader.fetched(letter)
            # Only the record's own headers say whether it was a replay.
            result = ReplayResult.EXPIRED if letter.is_pointer else self._policy.reason_to_skip(letter, self._receipts)
        if not result and letter.partition not in self._partitions:
            result = ReplayResult.REFUSED
        if result:
            self.results[result] += 1
        return None if result else letter

    def _send(self, letters: list[DeadLetter]) -> None:
        # A record that the service read twice has two letters.
        distinct = {receipt_key(letter): letter for letter in letters}
        refused = self._producer.send(list(distinct.values())) if self._producer else []
        self._receipts |= distinct.keys() - set(map(receipt_key, refused))
        self.results[ReplayResult.SENT] += len(distinct) - len(refused)
        self.results[ReplayResult.SENT_BEFORE] += len(letters) - len(distinct)
        self.results[ReplayResult.REFUSED] += len(refused)
