"""Sends the dead letters that now pass back to their source topic, where the service judges them again."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import chain

from confluent_kafka import KafkaException

from gatekeeper.clock import now_ms
from gatekeeper.config import Guarantee
from gatekeeper.dlq.display import as_records
from gatekeeper.dlq.history import LetterPosition, position_of
from gatekeeper.dlq.newer import ChangelogSearch, count_behind_newer
from gatekeeper.dlq.policy import ReplayPolicy, ReplayResult
from gatekeeper.dlq.producer import ReplayProducer
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.receipts import prepare_receipts, read_receipts, receipts_topic
from gatekeeper.dlq.selection import Filter
from gatekeeper.dlq.states import receipt_key
from gatekeeper.engine.references.orphans import ParentsByTarget
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.kafka.clients import describe
from gatekeeper.kafka.dead_letters import DeadLetter
from gatekeeper.kafka.scan import ProgressBar
from gatekeeper.parents.snapshot import read_parents
from gatekeeper.registry.lookup import ContractLookup


class Replay:
    def __init__(
        self,
        reader: DeadLetterReader,
        lookup: ContractLookup,
        included: Collection[ReplayResult],
        waived: Collection[str] = (),
        *,
        dry_run: bool,
    ) -> None:
        self.results: Counter[ReplayResult] = Counter()
        self.behind_newer: int | None = 0
        """How many of those sent arrive behind a newer record with their key. None if they couldn't be counted."""
        self.why_uncounted = ""
        self._started_ms = now_ms()  # One time for the run, so that two readings of a letter agree.
        self._reader = reader
        self._lookup = lookup
        self._partitions = reader.partitions(reader.topic)
        if not self._partitions:
            raise UsageError(f"the topic {reader.topic} doesn't exist")
        reader.require_dlq()
        compacted = reader.is_compacted(reader.topic)
        if not (majors := lookup.live_majors()):
            raise UsageError(f"{reader.topic} has no live contract, so its dead letters would pass unchecked")
        rulebook = Rulebook(majors, compacted=compacted, waived=waived)
        self._policy = ReplayPolicy(rulebook, lookup.versions(), compacted, included)
        self._parents: ParentsByTarget = {}
        self._producer = None
        if not dry_run:
            prepare_receipts(reader)
            transactional = reader.settings.guarantee is Guarantee.EXACTLY_ONCE
            self._producer = ReplayProducer(reader.clients, receipts_topic(reader), transactional=transactional)
        self._receipts = read_receipts(reader)  # Only now: until it was fenced, another replay could add to them.

    def run(self, wanted: Filter, bar: ProgressBar) -> None:
        blocking = (rule for rules in self._policy.rulebook.rules for rule in rules if rule.blocks)
        with read_parents(self._reader, self._lookup, blocking, bar, blames=False) as (self._parents, _):
            if self._policy.is_changelog:
                self._run_on_changelog(wanted, bar)
            else:
                self._run_and_count(wanted, bar)

    def _run_on_changelog(self, wanted: Filter, bar: ProgressBar) -> None:
        """Reads the letters twice, for their keys and then to send them, since they may not fit in memory."""
        reader = self._reader
        with reader.consumer() as consumer:
            spans = reader.letter_spans(consumer, wanted)
        with bar(reader.dlq) as progress:
            batches = (self._passing(letters, Counter()) for letters in reader.batches(wanted, progress, spans))
            positions = _positions(chain.from_iterable(batches))
        with bar(reader.topic) as progress:
            search = ChangelogSearch(reader, positions, progress, has_truncates=self._policy.rulebook.has_truncates)
        with bar("replay") as progress:
            for letters in reader.batches(wanted, progress, spans):
                if passing := self._passing(letters, self.results):
                    search.refresh()
                judged = [(letter, search.reason_to_skip(letter)) for letter in passing]
                self.results.update(reason for _, reason in judged if reason)
                self._send([search.stamped(letter) for letter, reason in judged if not reason])

    def _run_and_count(self, wanted: Filter, bar: ProgressBar) -> None:
        """The count comes last, so that its trouble holds up no record."""
        reader, positions = self._reader, []
        held = reader.committed_spans(reader.topic)  # Before it has this run's own records.
        with bar(reader.dlq) as progress:
            for letters in reader.batches(wanted, progress):
                positions += _positions(self._send(self._passing(letters, self.results)))
        if positions:
            try:
                with bar(reader.topic) as progress:
                    self.behind_newer = count_behind_newer(reader, positions, held, progress)
            except (KafkaException, UnavailableError) as fault:
                self.behind_newer, self.why_uncounted = None, describe(fault)

    def _passing(self, letters: list[DeadLetter], results: Counter[ReplayResult]) -> list[DeadLetter]:
        """The others are counted in `results`."""
        candidates = [whole for letter in letters if (whole := self._candidate(letter, results))]
        writers = self._lookup.writers_for([as_records(candidates, 0)])
        passing = self._policy.passing(candidates, writers, self._parents, self._started_ms)
        results[ReplayResult.STILL_INVALID] += len(candidates) - len(passing)
        return passing

    def _candidate(self, letter: DeadLetter, results: Counter[ReplayResult]) -> DeadLetter | None:
        result = self._policy.reason_to_skip(letter, self._receipts)
        if not result and letter.is_pointer:
            letter = self._reader.fetched(letter)
            # Only the record's own headers say whether it was a replay.
            result = ReplayResult.EXPIRED if letter.is_pointer else self._policy.reason_to_skip(letter, self._receipts)
        if not result and letter.partition not in self._partitions:
            result = ReplayResult.REFUSED
        if result:
            results[result] += 1
        return None if result else letter

    def _send(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        """Returns those that were sent."""
        # A record that the service read twice has two letters.
        distinct = {receipt_key(letter): letter for letter in letters}
        refused = self._producer.send(list(distinct.values())) if self._producer else []
        sent = distinct.keys() - set(map(receipt_key, refused))
        self._receipts |= dict.fromkeys(sent)
        self.results[ReplayResult.SENT] += len(distinct) - len(refused)
        self.results[ReplayResult.SENT_BEFORE] += len(letters) - len(distinct)
        self.results[ReplayResult.REFUSED] += len(refused)
        return [letter for key, letter in distinct.items() if key in sent]


def _positions(letters: Iterable[DeadLetter]) -> list[LetterPosition]:
    return [position_of(letter) for letter in letters if letter.key is not None]
