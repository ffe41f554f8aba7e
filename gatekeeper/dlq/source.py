"""A source topic's records judged now, as the letters that they would be. In `observe` mode none is written."""

from collections.abc import Collection

from gatekeeper.clock import now_ms
from gatekeeper.dlq.reader import DeadLetterReader
from gatekeeper.engine.rulebook import Rulebook
from gatekeeper.engine.screening import screen
from gatekeeper.engine.windows.timeline import UNKNOWN
from gatekeeper.errors import UsageError
from gatekeeper.kafka.dead_letters import DeadLetter, own_headers, replay_of
from gatekeeper.registry.lookup import ContractLookup


def judged_from_source(
    reader: DeadLetterReader,
    lookup: ContractLookup,
    partition: int,
    offsets: range,
    limit: int,
    waived: Collection[str],
) -> list[DeadLetter]:
    """Duplicates are not found, as the keys are the service's. One that passes has no violations and no version."""
    if partition not in reader.partitions(reader.topic):
        raise UsageError(f"{reader.topic} doesn't exist, or has no partition {partition}")
    rulebook, now, letters = Rulebook(lookup.live_majors(), compacted=False, waived=waived), now_ms(), []
    for records in reader.source_records(partition, offsets, limit):
        screening = screen(rulebook, records, lookup.writers_for([records]), now)
        screening.explain()
        rejections = {each.row: each for each in screening.violations_in(slice(0, len(records)))}
        for row, offset in enumerate(records.offsets):
            _, violations, version = rejections.get(row, (row, [], ""))
            letters.append(
                DeadLetter(
                    reader.topic,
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
