"""Reading a topic's partitions in step, so that of two copies in a backlog the earlier is met first.

Compiled by mypyc where a compiler exists: this runs once for every record.
"""

from bisect import bisect_right
from typing import Final

LOOKAHEAD: Final = 1_000
"""How many records beyond a batch are looked at, to tell a stray date from a true one."""

_UNTRUSTED_TAIL: Final = 32
_NEVER: Final = 2**62


def written_times(timestamps: list[int]) -> list[int]:
    """When each of a partition's records was probably written. A log is written in order, so these never go back.

    The longest run of timestamps that is in order is believed. Each other record is moved between its neighbours.
    """
    if _is_in_order(timestamps):
        return timestamps
    tails: list[int] = []
    lengths: list[int] = []
    for timestamp in timestamps:
        length = len(tails) if not tails or timestamp >= tails[-1] else bisect_right(tails, timestamp)
        if length == len(tails):
            tails.append(timestamp)
        else:
            tails[length] = timestamp
        lengths.append(length)
    times = timestamps.copy()
    wanted, later = len(tails) - 1, _NEVER
    for row in range(len(times) - 1, -1, -1):
        if lengths[row] == wanted:
            wanted, later = wanted - 1, times[row]
        elif times[row] > later:
            times[row] = later
    for row in range(1, len(times)):
        if times[row] < times[row - 1]:
            times[row] = times[row - 1]
    return times


def _is_in_order(timestamps: list[int]) -> bool:
    previous = -_NEVER
    for timestamp in timestamps:
        if timestamp < previous:
            return False
        previous = timestamp
    return True


def counts_in_step(times: dict[int, list[int]], ready: dict[int, int], ended: set[int], limit: int) -> dict[int, int]:
    """How many records of each partition were written before any record that can't be judged yet.

    `times` is of the records that have been read, of which the first `ready` can be judged. Only the partitions in
    `ended` are known to hold no more. One millisecond's records stay together, unless there is nothing else to take.
    """
    until = _NEVER
    for number, own in times.items():
        if ready[number] < len(own):
            until = min(until, own[ready[number]])
        if number not in ended:
            if not own:
                return dict.fromkeys(times, 0)
            # Stray dates at the very end have nothing after them yet to give them away.
            until = min(until, own[-1 - min(_UNTRUSTED_TAIL, len(own) // 4)])
    counts = {number: min(ready[number], limit + 1, bisect_right(own, until - 1)) for number, own in times.items()}
    if not any(counts.values()):
        counts = {number: min(ready[number], limit, bisect_right(own, until)) for number, own in times.items()}
    if sum(counts.values()) <= limit:
        return counts
    low, high = min(own[0] for own in times.values() if own), until
    while low < high:
        middle = (low + high) // 2
        if sum([bisect_right(own, middle, 0, counts[number]) for number, own in times.items()]) <= limit:
            low = middle + 1
        else:
            high = middle
    taken = {number: bisect_right(own, low - 1, 0, counts[number]) for number, own in times.items()}
    if not any(taken.values()):
        for number, own in times.items():
            taken[number] = min(bisect_right(own, low, 0, counts[number]), limit - sum(taken.values()))
    return taken
