"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path


def replace_file(target: Path, data: bytes, *, like: Path) -> None:
    """The target keeps its owner and permissions. If it is new, it takes those of `like`."""
    if target.exists():
        target.open("r+b").close()  # A rename alone would get round a file that is read-only.
        like = target
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".gatekeeper-") as folder:
        draft, owner = Path(folder, target.name), like.stat()
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError, AttributeError):  # Only root may give a file away, and Windows has no owners.
            os.chown(draft, owner.st_uid, owner.st_gid)
        shutil.copymode(like, draft)
        if like != target:  # Or a copy of a read-only file could be written only once.
            draft.chmod(draft.stat().st_mode | 0o200)
        draft.replace(target)
