"""A file that can't be read or written is a usage error."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from gatekeeper.errors import UsageError


@contextmanager
def file_errors(verb: Literal["read", "write"], path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"can't {verb} {path}: {error.strerror}") from None
