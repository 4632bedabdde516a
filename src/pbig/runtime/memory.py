"""How much memory this process may use, and how much it does."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

MIB, GIB = 1 << 20, 1 << 30
_M_ARENA_MAX = -8


def amount(nbytes: float) -> str:
    return f"{nbytes / GIB:.1f} GiB" if nbytes >= GIB else f"{max(nbytes, 0) / MIB:.0f} MiB"


def memory_limit() -> int:
    """The container's limit. Without one, three quarters of the machine's memory."""
    return container_limit() or int(3 * psutil.virtual_memory().total // 4)


def container_limit(root: Path = Path("/")) -> int | None:
    machine = psutil.virtual_memory().total
    return min((limit for limit in _cgroup_limits(root) if limit < machine), default=None)


def private_bytes(process: psutil.Process | None = None) -> int:
    """What a process holds, less the pages of mapped files, which the system can take back."""
    held = (process or psutil.Process()).memory_info()
    return int(held.rss - getattr(held, "shared", 0))


def share_one_heap() -> None:
    """By default glibc gives each thread a heap, whose free end it can't be made to hand back."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """Hands back what the allocator has kept."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _cgroup_limits(root: Path) -> Iterator[int]:
    """The limit of this process's group and of each group above it, in cgroups v1 and v2."""
    if not (membership := root / "proc/self/cgroup").exists():
        return
    for line in membership.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # A group without a limit says "max".
                    yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
