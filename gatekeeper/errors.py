"""Faults of the machinery. A bad contract or record is ordinary input, and is returned as a finding."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal


class UsageError(Exception):
    """The command or its settings are wrong: change them. Exit code 2."""


class UnavailableError(Exception):
    """Kafka or the registry could not be used: try again later. Exit code 3."""


@contextmanager
def file_errors(verb: Literal["read", "write"], path: object) -> Iterator[None]:
    """A file that an argument names, and that can't be read or written, is a usage error."""
    try:
        yield
    except OSError as error:
        raise UsageError(f"can't {verb} {path}: {error.strerror}") from None
