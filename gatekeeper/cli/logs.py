"""The service's log: one line an event, on standard error, and bounded under a flood."""

import json
import logging
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from cachetools import LRUCache
from confluent_kafka import KafkaException

from gatekeeper.cli.render.output import printable
from gatekeeper.contract.model.literals import rfc3339
from gatekeeper.errors import UnavailableError, UsageError

_PERIOD_SECONDS = 10.0
_BURST = 3
_MAX_KINDS = 10_000


class RateLimit(logging.Filter):
    """Lets through a few lines of each kind and subject in each period, and counts the rest."""

    def __init__(self) -> None:
        super().__init__()
        self._lock = threading.Lock()
        self._periods: LRUCache[tuple[str, str], tuple[float, int]] = LRUCache(_MAX_KINDS)

    def filter(self, record: logging.LogRecord) -> bool:
        subject = record.args[0] if isinstance(record.args, tuple) and record.args else ""
        kind = (str(record.msg), str(subject)[:60])
        with self._lock:
            start, count = self._periods.get(kind, (record.created, 0))
            if record.created - start > _PERIOD_SECONDS:
                record.__dict__["suppressed"] = max(0, count - _BURST)
                start, count = record.created, 0
            self._periods[kind] = start, count + 1
        return count < _BURST


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(record.created))
        more = f" ({count} more like this were not logged)" if (count := record.__dict__.get("suppressed")) else ""
        return f"{moment} {record.levelname.lower():7} {printable(record.getMessage())}{more}"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": rfc3339(int(record.created * 1000)),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if count := record.__dict__.get("suppressed"):
            line["suppressed"] = count
        return json.dumps(line)


def start_logging(log_format: Literal["text", "json"] = "text") -> None:
    handler = logging.StreamHandler()
    handler.addFilter(RateLimit())
    handler.setFormatter(JsonFormatter() if log_format == "json" else TextFormatter())
    logger = logging.getLogger("gatekeeper")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


@contextmanager
def without_exception_text() -> Iterator[None]:
    """A bug ends the process with its type and its stack alone, as a library's message may quote a record."""
    try:
        yield
    except (UsageError, UnavailableError, KafkaException, OSError):
        raise
    except BaseException as fault:  # A panic in polars is no Exception.
        stack = "".join(traceback.format_tb(fault.__traceback__))
        name = type(fault).__name__
        sys.exit(f"Traceback (most recent call last):\n{stack}{name}: (its text is left out, as it may quote a record)")
