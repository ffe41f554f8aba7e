"""How much more memory the process can have. It asks first, as polars and the kernel end it without a message."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_KIB = 1024
# For cgroup v2 and v1: the controller, its folder, the file with the limit, and what can't be reclaimed.
_CGROUPS = (
    ("", "", "memory.max", ("anon", "shmem")),
    (r"(?:\w+,)*memory(?:,\w+)*", "memory", "memory.limit_in_bytes", ("total_rss", "total_shmem")),
)


def require_free(size: int) -> None:
    """Raises MemoryError."""
    if (free := free_bytes()) is not None and free < size:
        raise MemoryError


def free_bytes(root: Path = Path("/")) -> int | None:
    """Under the machine's, a container's and `ulimit`'s limits. None outside Linux."""
    return min(_rooms(root), default=None)


def _rooms(root: Path) -> Iterator[int]:
    machine, process = root / "proc/meminfo", root / "proc/self"
    if (available := _number(machine, "MemAvailable:")) is not None:
        yield (available + (_number(machine, "SwapFree:") or 0)) * _KIB
    for name, used in (("Max address space", "VmSize:"), ("Max data size", "VmData:")):
        if limit := _number(process / "limits", name):
            yield limit - (_number(process / "status", used) or 0) * _KIB
    for controller, mount, name, counts in _CGROUPS:
        for own in re.findall(rf"^\d+:{controller}:/(.*)$", _text(process / "cgroup"), re.MULTILINE):
            for group in (PurePosixPath(own), *PurePosixPath(own).parents):
                folder = root / "sys/fs/cgroup" / mount / group
                if limit := _number(folder / name, ""):
                    yield limit - sum(_number(folder / "memory.stat", f"{each} ") or 0 for each in counts)


def _number(file: Path, label: str) -> int | None:
    """None also for `max` and `unlimited`."""
    found = re.search(rf"^{label}\s*(\d+)", _text(file), re.MULTILINE)
    return int(found[1]) if found else None


def _text(file: Path) -> str:
    try:
        return file.read_text(errors="replace")
    except OSError:
        return ""
