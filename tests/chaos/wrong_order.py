"""Imported into a worker to break it on purpose: offsets are committed first, and once it dies in between."""

import os
import signal
from pathlib import Path

from gatekeeper.kafka.commit import CommitContents, ExactlyOnce

_commit = ExactlyOnce.commit


def _offsets_first(self, contents, group_metadata):
    _commit(self, CommitContents(offsets=contents.offsets), group_metadata)
    if any(each.records for each in contents.forwards) and not Path("died").exists():
        Path("died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    _commit(self, contents, group_metadata)


ExactlyOnce.commit = _offsets_first
