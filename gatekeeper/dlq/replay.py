"""Sends the dead letters that now pass through the gate again."""

from collections import Counter
from collections.abc import Collection

from gatekeeper.clock import now_ms
from gatekeeper.dlq.display import as_records
from gatekeeper.dlq.letter import Filter, Letter
from gatekeeper.dlq.mailbox import Mailbox
from gatekeeper.dlq.receipts import prepare_receipts, read_receipts, receipts_topic
from gatekeeper.dlq.sender import Sender
from gatekeeper.dlq.terms import Terms
from gatekeeper.dlq.triage import Fate, Triage, receipt_key
from gatekeeper.errors import UsageError
from gatekeeper.stream.config import Guarantee
from gatekeeper.stream.scan import Progress, cleanup_policy


class Replay:
    def __init__(self, mailbox: Mailbox, terms: Terms, included: Collection[Fate], *, dry_run: bool) -> None:
        self.fates: Counter[Fate] = Counter()
        self._mailbox = mailbox
        self._terms = terms
        self._partitions = mailbox.partitions(mailbox.topic)
        if not self._partitions:
            raise UsageError(f"the topic {mailbox.topic} doesn't exist")
        mailbox.require_dlq()
        compacted = "compact" in (cleanup_policy(mailbox.admin, mailbox.settings, mailbox.topic) or "")
        self._triage = Triage(terms.rulebook(compacted=compacted), terms.versions(), compacted, included)
        self._sender = None
        if not dry_run:
            prepare_receipts(mailbox)
            transactional = mailbox.settings.guarantee is Guarantee.EXACTLY_ONCE
            self._sender = Sender(mailbox.clients, receipts_topic(mailbox), transactional=transactional)
        self._receipts = read_receipts(mailbox)  # Only now: until it was fenced, another replay could add to them.

    def run(self, wanted: Filter, progress: Progress) -> None:
        for letters in self._mailbox.batches(wanted, progress):
            candidates = [whole for letter in letters if (whole := self._candidate(letter))]
            passing = self._triage.passing(candidates, self._terms.writers(as_records(candidates, 0).schemas), now_ms())
            self.fates[Fate.STILL_INVALID] += len(candidates) - len(passing)
            self._send(passing)

    def _candidate(self, letter: Letter) -> Letter | None:
        fate = self._triage.reason_to_skip(letter, self._receipts)
        if not fate and letter.is_pointer:
            letter = self._mailbox.fetched(letter)
            # Only the record's own headers say whether it was a replay.
            fate = Fate.EXPIRED if letter.is_pointer else self._triage.reason_to_skip(letter, self._receipts)
        if not fate and letter.partition not in self._partitions:
            fate = Fate.REFUSED
        if fate:
            self.fates[fate] += 1
        return None if fate else letter

    def _send(self, letters: list[Letter]) -> None:
        # A record that the service read twice has two letters.
        distinct = {receipt_key(letter): letter for letter in letters}
        refused = self._sender.send(list(distinct.values())) if self._sender else []
        self._receipts |= distinct.keys() - set(map(receipt_key, refused))
        self.fates[Fate.SENT] += len(distinct) - len(refused)
        self.fates[Fate.SENT_BEFORE] += len(letters) - len(distinct)
        self.fates[Fate.REFUSED] += len(refused)
