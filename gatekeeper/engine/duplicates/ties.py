"""On a changelog, one row may give up a value and another take it in the same millisecond, in two partitions."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby

from gatekeeper.engine.duplicates.detect import KeyColumn, Positions


def holders_first(order: Iterable[int], positions: Positions, columns: list[KeyColumn]) -> Iterator[int]:
    """Within a millisecond, a record that would be a duplicate waits for the partition that has its value.

    Each row must be judged before the next is asked for.
    """
    for _, tied in groupby(order, positions.written.__getitem__):
        queues = {partition: deque(rows) for partition, rows in groupby(tied, positions.partitions.__getitem__)}
        while len(queues) > 1:
            unblocked = (
                partition
                for partition, rows in queues.items()
                if not any(column.other_holder(rows[0], positions) in queues for column in columns)
            )
            partition = next(unblocked, min(queues))
            yield queues[partition].popleft()
            if not queues[partition]:
                del queues[partition]
        for rows in queues.values():
            yield from rows
