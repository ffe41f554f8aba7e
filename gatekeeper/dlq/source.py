"""A source topic's records judged now, as the letters that they would be. In `observe` mode none is written."""

from gatekeeper.clock import now_ms
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.dlq.selection import DeadLetter, own_headers, replay_of
from gatekeeper.engine.judge import Run, judge
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.windows.stored import Checkpoint
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.errors import UsageError
from gatekeeper.registry.lookup import ContractLookup


def judged_from_source(
    mailbox: DeadLetterReader, terms: ContractLookup, partition: int, offsets: range, limit: int
) -> list[DeadLetter]:
    """Each record alone, so none is found to repeat a key. One that passes has no violations and no version."""
    if partition not in mailbox.partitions(mailbox.topic):
        raise UsageError(f"{mailbox.topic} doesn't exist, or has no partition {partition}")
    rulebook, now, letters = Rulebook(terms.live_majors(), compacted=False), now_ms(), []
    for records in mailbox.source_records(partition, offsets, limit):
        writers = terms.writers(records.schemas)
        for row, offset in enumerate(records.offsets):
            cursor = Checkpoint(next_offset=offset, started_ms=now, partitions=1)
            (outcome,) = judge(rulebook, [Run(records.part(row, row + 1), offset + 1, cursor)], writers, now).outcomes
            _, violations, version = outcome.rejections[0] if outcome.rejections else (0, [], "")
            letters.append(
                DeadLetter(
                    mailbox.topic,
                    partition,
                    offset,
                    records.timestamps[row],
                    UNKNOWN,
                    version,
                    violations,
                    records.keys[row],
                    records.values[row],
                    own_headers(records.headers[row]),
                    replay_of(records.headers[row]),
                    is_pointer=False,
                    is_audit_copy=False,
                )
            )
    return letters
