"""The wall clock, read only by the shell: decisions take the time as an argument."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
