"""Closes dead letters that nobody is going to replay."""

from collections import Counter
from itertools import chain, islice

from gatekeeper.config import Guarantee
from gatekeeper.dlq.producer import ReplayProducer
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.receipts import (
    RECEIPT,
    dismissal_receipt,
    prepare_receipts,
    read_receipts,
    receipts_topic,
    replayed_since,
)
from gatekeeper.dlq.selection import Filter
from gatekeeper.dlq.states import Dismissal, LetterState, receipt_key, state_of
from gatekeeper.kafka.scan import ProgressBar

TRANSACTION_LETTERS = 10_000


class Dismisser:
    def __init__(self, reader: DeadLetterReader, dismissal: Dismissal, *, dry_run: bool) -> None:
        self.found: Counter[LetterState] = Counter()
        """The letters dealt with so far, by the state that they were in."""
        self._reader = reader
        self._receipt = dismissal_receipt(dismissal)
        self._dismissed: set[bytes] = set()
        self._producer = None
        reader.require_dlq()
        if not dry_run:
            prepare_receipts(reader)
            transactional = reader.settings.guarantee is Guarantee.EXACTLY_ONCE
            self._producer = ReplayProducer(reader.clients, receipts_topic(reader), transactional=transactional)

    def run(self, wanted: Filter, bar: ProgressBar) -> None:
        reader = self._reader
        known = reader.committed_spans(receipts_topic(reader))  # Only now that a running replay is fenced.
        with bar(receipts_topic(reader)) as progress:
            receipts = read_receipts(reader, progress, known)
        with bar(reader.dlq) as progress:
            matching = chain.from_iterable(reader.outlines(wanted, progress))
            while letters := list(islice(matching, TRANSACTION_LETTERS)):
                if self._producer:
                    keys = {key for key in map(receipt_key, letters) if key not in receipts}
                    self._producer.send_receipts(keys - self._dismissed, self._receipt)
                    self._dismissed |= keys
                self.found.update(state_of(letter, receipts) for letter in letters)
        if self._producer and self._dismissed:
            # A replay without transactions can't be fenced. Its receipts must be the last that compaction sees.
            raced = (key for key in replayed_since(reader, known[0].stop) if key in self._dismissed)
            while keys := set(islice(raced, TRANSACTION_LETTERS)):
                self._producer.send_receipts(keys, RECEIPT)
