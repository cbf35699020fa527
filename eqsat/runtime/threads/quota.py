"""The CPU quota of the process's control groups, which is how a container is limited."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

# The files that hold a quota and its period, by the type of the file system: version 1 and 2.
_QUOTA_FILES = {"cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us"), "cgroup2": ("cpu.max",)}


@cache
def cpu_quota(process: Path = Path("/proc/self")) -> int | None:
    """The tightest quota of the process's groups and their ancestors, in cores, rounded up."""
    quotas = []
    with suppress(OSError, ValueError):  # a system without control groups
        for folder, names in _groups(process):
            with suppress(OSError, ValueError):  # no such controller here, or a quota of "max"
                words = (word for name in names for word in (folder / name).read_bytes().split())
                quota, period = map(int, words)
                if quota > 0 and period > 0:
                    quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _groups(process: Path) -> Iterator[tuple[Path, tuple[str, ...]]]:
    """The folder of each visible group that the process is within, and its quota's files."""
    groups = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = Path(path)
    for line in _lines(process / "mountinfo"):
        mount, _, system = line.partition(" - ")
        kind = system.partition(" ")[0]
        # A container may mount only its own part of the hierarchy, from `root` down.
        root, mount_point = map(_unescaped, mount.split(" ")[3:5])
        if kind in groups and groups[kind].is_relative_to(root) and ".." not in groups[kind].parts:
            group = groups[kind].relative_to(root)
            yield from (
                (mount_point / each, _QUOTA_FILES[kind]) for each in (group, *group.parents)
            )


def _lines(path: Path) -> list[str]:
    return list(map(os.fsdecode, path.read_bytes().splitlines()))


def _unescaped(path: str) -> Path:
    """A path of mountinfo, which writes white space and backslashes in octal."""
    return Path(re.sub(r"\\([0-7]{3})", lambda digits: chr(int(digits[1], 8)), path))
