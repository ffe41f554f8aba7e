"""Keeping Python's cycle collector out of the way."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

RARE_THRESHOLD = 200_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """For work that makes many objects and few cycles, of whose time the collector would take up to half."""
    before = gc.get_threshold()
    gc.set_threshold(RARE_THRESHOLD)
    try:
        yield
    finally:
        if before[0] != RARE_THRESHOLD:  # Or the later of two threads would make it last.
            gc.set_threshold(*before)
