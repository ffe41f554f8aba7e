"""How many of a topic's dead letters are open, and when they came."""

from collections import Counter
from typing import NamedTuple

from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.receipts import read_receipts
from gatekeeper.dlq.selection import Filter, by_rule
from gatekeeper.dlq.states import LetterState
from gatekeeper.errors import UnavailableError, UsageError
from gatekeeper.garbage import rare_collections
from gatekeeper.kafka.scan import Progress


class LetterCounts(NamedTuple):
    open: int
    replayed: int
    dismissed: int


def letter_counts(reader: DeadLetterReader, progress: Progress) -> LetterCounts | None:
    """None if there is no dead-letter topic. Raises KafkaException or UnavailableError."""
    if not reader.partitions(reader.dlq):
        return None
    try:
        receipts = read_receipts(reader, progress)
    except UsageError as fault:  # A later version's receipt is no mistake of the caller's.
        raise UnavailableError(str(fault)) from None
    with rare_collections():
        total, _ = by_rule(reader.outlines(Filter(), progress), receipts)
    return LetterCounts(total[LetterState.OPEN], total[LetterState.REPLAYED], total[LetterState.DISMISSED])


def letters_over_time(reader: DeadLetterReader, starts: range, progress: Progress) -> list[int] | None:
    """How many were rejected in each span, which `starts` begins. None if there is no dead-letter topic."""
    if not reader.partitions(reader.dlq):
        return None
    batches = reader.outlines(Filter(since_ms=starts.start, until_ms=starts.stop), progress)
    found = Counter((each.rejected_ms - starts.start) // starts.step for letters in batches for each in letters)
    return [found[index] for index in range(len(starts))]
