"""Ruling out parts of a dead-letter topic from a few of its letters.

The service writes a source partition's letters to the partition of the same number, in order of offset and of time.
Kafka has no index that could prove it, so nothing is ruled out where the letters looked at say otherwise.
"""

from collections.abc import Mapping, Sequence

from gatekeeper.kafka.dead_letters import LetterOutline

STRIDE = 10_000
"""The most letters that one commit writes to a partition, and so the most that a restarted worker writes again."""
SPOT_OFFSETS = 20
_MAX_SPOTS = 100

Spots = Mapping[int, Sequence[LetterOutline]]
"""By partition, the letters looked at, in the order of the log."""


def spots_in(span: range) -> list[range]:
    """Evenly spread, from its very start to its very end."""
    last = span[-SPOT_OFFSETS:]
    starts = range(span.start, last.start, max(STRIDE, len(span) // _MAX_SPOTS))
    return [*(range(start, min(start + SPOT_OFFSETS, last.start)) for start in starts), last]


def around_offsets(spans: Mapping[int, range], spots: Spots, partition: int, offsets: range) -> Mapping[int, range]:
    """Where the letters of these source offsets are."""
    if partition not in spans or not all(_is_in_order(letters, number) for number, letters in spots.items()):
        return spans
    span, letters = spans[partition], spots.get(partition, ())
    start = max((each.position - STRIDE for each in letters if each.offset < offsets.start), default=span.start)
    stop = min((each.position + STRIDE for each in letters if each.offset >= offsets.stop), default=span.stop)
    unknown = {number: each for number, each in spans.items() if not spots.get(number)}
    return unknown | {partition: range(max(span.start, start), min(span.stop, stop))}


def before_time(spans: Mapping[int, range], late: Mapping[int, range], spots: Spots, until_ms: int) -> dict[int, range]:
    """Where the letters from before this time are. The spots lie in `late`, the ends that should have none."""
    confirmed = {
        number for number, letters in spots.items() if letters and all(each.rejected_ms >= until_ms for each in letters)
    }
    return {**spans, **{number: range(spans[number].start, late[number].start) for number in confirmed}}


def _is_in_order(letters: Sequence[LetterOutline], partition: int) -> bool:
    offsets = [each.offset for each in letters]
    return all(each.partition == partition for each in letters) and offsets == sorted(set(offsets))
