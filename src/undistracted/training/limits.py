"""The memory and cores that this process may use. A container's or a Slurm job's limits count."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

MEMBERSHIP, CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
MEMORY_SHARE = "UNDISTRACTED_MEMORY_SHARE"  # bytes, which `launch` gives to each of the runs that it starts
PROCESS_BYTES = 2 * 10**9  # what a run takes beside its model and replay: libraries, compiler and environments


def _groups(controller: str) -> Iterator[Path]:
    """This process's control groups, of version 1 or 2, and those above them."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(name.lstrip("/"))
            yield from (CGROUPS / controllers / group for group in (own, *own.parents))


def _words(group: Path, *names: str) -> list[str]:
    return [word for name in names if (group / name).exists() for word in (group / name).read_text().split()]


def free_memory() -> int:
    """In bytes. A group's file cache counts as free, since the kernel gives it up."""
    free = [psutil.virtual_memory().available]
    for group in _groups("memory"):
        if (limit := _words(group, "memory.max", "memory.limit_in_bytes")) and limit != ["max"]:
            words = _words(group, "memory.stat")
            used = dict(zip(words[::2], words[1::2]))
            free.append(int(limit[0]) - int(used.get("anon") or used.get("total_rss", "0")))
    return min(free)


def room_for_replay() -> float:
    """Half of what is free, and no more than this run's share, since memory is taken only as replay fills."""
    return min(free_memory() / 2, float(os.environ.get(MEMORY_SHARE, "inf")) - PROCESS_BYTES)


def cores(present: int) -> int:
    """Of so many, as many as the quota of CPU time keeps busy."""
    quotas = (_words(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us") for group in _groups("cpu"))
    return min([present, *(math.ceil(int(x[0]) / int(x[1])) for x in quotas if x and x[0].isdigit())])
