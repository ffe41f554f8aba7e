"""Runs the differential trials on fresh seeds: python -m tests.formats.avro.fuzz SECONDS [FIRST_SEED]."""

import faulthandler
import random
import sys
import time

from tests.formats.avro.reference import trial

_HANG_SECONDS = 60


def fuzz(seconds, first_seed=None):
    seed = first_seed = random.getrandbits(48) if first_seed is None else first_seed
    deadline, tried, passed = time.monotonic() + seconds, 0, 0
    print(f"starting at seed {seed}", flush=True)
    faulthandler.enable()
    while time.monotonic() < deadline:
        faulthandler.dump_traceback_later(_HANG_SECONDS, exit=True)
        try:
            bodies, accepted = trial(seed)
        except BaseException as fault:  # A panic in polars is no Exception.
            fault.add_note(f"to repeat it: python -m tests.formats.avro.fuzz 1 {seed}")
            raise
        seed, tried, passed = seed + 1, tried + bodies, passed + accepted
    faulthandler.cancel_dump_traceback_later()
    print(f"no fault in {seed - first_seed:,} schemas and {tried:,} records, of which {passed:,} were well-formed")


if __name__ == "__main__":
    fuzz(*map(int, sys.argv[1:]))
