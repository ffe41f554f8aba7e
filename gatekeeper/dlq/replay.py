"""Sends the dead letters that now pass through the gate again."""

from collections import Counter
from collections.abc import Collection

from gatekeeper.clock import now_ms
from gatekeeper.config import Guarantee
from gatekeeper.dlq.display import as_records
from gatekeeper.dlq.policy import ReplayPolicy, ReplayResult, receipt_key
from gatekeeper.dlq.producer import ReplayProducer
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.receipts import prepare_receipts, read_receipts, receipts_topic
from gatekeeper.dlq.selection import DeadLetter, Filter
from gatekeeper.errors import UsageError
from gatekeeper.kafka.scan import Progress, cleanup_policy
from gatekeeper.registry.lookup import ContractLookup


class Replay:
    def __init__(
        self, mailbox: DeadLetterReader, terms: ContractLookup, included: Collection[ReplayResult], *, dry_run: bool
    ) -> None:
        self.fates: Counter[ReplayResult] = Counter()
        self._mailbox = mailbox
        self._terms = terms
        self._partitions = mailbox.partitions(mailbox.topic)
        if not self._partitions:
            raise UsageError(f"the topic {mailbox.topic} doesn't exist")
        mailbox.require_dlq()
        compacted = "compact" in (cleanup_policy(mailbox.admin, mailbox.settings, mailbox.topic) or "")
        self._triage = ReplayPolicy(terms.rulebook(compacted=compacted), terms.versions(), compacted, included)
        self._sender = None
        if not dry_run:
            prepare_receipts(mailbox)
            transactional = mailbox.settings.guarantee is Guarantee.EXACTLY_ONCE
            self._sender = ReplayProducer(mailbox.clients, receipts_topic(mailbox), transactional=transactional)
        self._receipts = read_receipts(mailbox)  # Only now: until it was fenced, another replay could add to them.

    def run(self, wanted: Filter, progress: Progress) -> None:
        for letters in self._mailbox.batches(wanted, progress):
            candidates = [whole for letter in letters if (whole := self._candidate(letter))]
            passing = self._triage.passing(candidates, self._terms.writers(as_records(candidates, 0).schemas), now_ms())
            self.fates[ReplayResult.STILL_INVALID] += len(candidates) - len(passing)
            self._send(passing)

    def _candidate(self, letter: DeadLetter) -> DeadLetter | None:
        fate = self._triage.reason_to_skip(letter, self._receipts)
        if not fate and letter.is_pointer:
            letter = self._mailbox.fetched(letter)
            # Only the record's own headers say whether it was a replay.
            fate = ReplayResult.EXPIRED if letter.is_pointer else self._triage.reason_to_skip(letter, self._receipts)
        if not fate and letter.partition not in self._partitions:
            fate = ReplayResult.REFUSED
        if fate:
            self.fates[fate] += 1
        return None if fate else letter

    def _send(self, letters: list[DeadLetter]) -> None:
        # A record that the service read twice has two letters.
        distinct = {receipt_key(letter): letter for letter in letters}
        refused = self._sender.send(list(distinct.values())) if self._sender else []
        self._receipts |= distinct.keys() - set(map(receipt_key, refused))
        self.fates[ReplayResult.SENT] += len(distinct) - len(refused)
        self.fates[ReplayResult.SENT_BEFORE] += len(letters) - len(distinct)
        self.fates[ReplayResult.REFUSED] += len(refused)
