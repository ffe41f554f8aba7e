"""Finding repeated keys among one partition's records.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from typing import Final

from xxhash import xxh3_128_digest

from gatekeeper.checks.timeline import REJECTED, UNKNOWN, VALID, Timeline

Sightings = dict[bytes, int]
"""By a key's hash: the offset and the time of the record that holds it, as one integer to save memory."""

TIME_BITS: Final = 48
TIME_MASK: Final = (1 << 48) - 1


class KeyColumn:
    """One key's values by row, with what is remembered of it and what these records add."""

    def __init__(
        self, values: list[bytes | None], horizon: int, blocks: bool, known: Sightings, new: Sightings
    ) -> None:
        self.values = values
        self.horizon = horizon
        self.blocks = blocks
        self.known = known
        self.new = new
        # By row: the offset of the record that it repeats.
        self.repeats: dict[int, int] = {}
        self.unseen: bytes | None = None


def find_repeats(
    columns: list[KeyColumn],
    offsets: list[int],
    timeline: Timeline,
    outcomes: list[int],
    reread: int,
    now: int,
) -> None:
    """Rejects blocked repeats in `outcomes`. Only a valid record is remembered, so a corrected resend passes."""
    for row, offset in enumerate(offsets):
        time = timeline.times[row]
        if timeline.progresses[row] > time:
            time = timeline.progresses[row]
        for column in columns:
            column.unseen = None
            value = column.values[row]
            if value is None:
                continue
            digest: bytes = xxh3_128_digest(value)
            seen = column.new.get(digest)
            if seen is None:
                seen = column.known.get(digest)
            if seen is None or time - (seen & TIME_MASK) > column.horizon:
                column.unseen = digest
            elif seen >> TIME_BITS < offset:
                column.repeats[row] = seen >> TIME_BITS
                if column.blocks:
                    outcomes[row] = REJECTED
        if outcomes[row] == VALID and row >= reread:
            for column in columns:
                unseen = column.unseen
                if unseen is not None:
                    column.new[unseen] = offset << TIME_BITS | (time if time != UNKNOWN else now)


def forget(known: Sightings, digests: list[bytes], last_offset: int) -> None:
    """Drops the keys, except those that a later record has renewed."""
    renewed = (last_offset + 1) << TIME_BITS
    for digest in digests:
        seen = known.pop(digest, None)
        if seen is not None and seen >= renewed:
            known[digest] = seen
