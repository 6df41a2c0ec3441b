"""The cores and the memory that this process may use, within a container's or a job's quota."""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that it may run on, or its quota of them, rounded up, if that is less."""
    cores = os.process_cpu_count() or 1
    for group in _groups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                cores = min(cores, math.ceil(quota / period))
    return cores


def usable_memory() -> int:
    """The machine's memory in bytes, or the quota if that is less."""
    quotas = [psutil.virtual_memory().total]
    for group in _groups("memory"):
        quotas += _numbers(group, "memory.max", "memory.limit_in_bytes")
    return min(quotas)


def _groups(controller: str) -> Iterator[Path]:
    """Its Linux control groups, of version 1 or 2, and those above them, whose quotas bind too."""
    for line in _text(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top = _CONTROL_GROUPS / controller if controllers else _CONTROL_GROUPS
            group = PurePosixPath(path.lstrip("/"))
            yield from (top / place for place in (group, *group.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """The numbers in those of `files` that exist. No quota is written `max` or `-1`."""
    return [int(word) for name in files for word in _text(group / name).split() if word.isdigit()]


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
