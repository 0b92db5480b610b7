"""Notices the kernel killing one of the container's processes for want of memory."""

import contextlib
import re
from pathlib import Path

from testrun.runner.protocol import Problem

OOM_KILLED = Problem(
    "OOMKilled", "A process was killed because the pod ran out of memory. Raise the memory limit in spec.podTemplate."
)


def counter_files(mount: Path, membership: str) -> list[Path]:
    """Where the counter may be, best first, given /proc/self/cgroup. Most containers see their cgroup as the root."""
    v1, v2 = [""], [""]
    for controllers, path in re.findall(r"^\d+:([^:\n]*):/(.*)$", membership, re.MULTILINE):
        if "memory" in controllers.split(","):
            v1.insert(0, path.lstrip("/"))
        elif not controllers:
            v2.insert(0, path.lstrip("/"))
    return [mount / "memory" / path / "memory.oom_control" for path in v1] + [
        mount / path / "memory.events" for path in v2
    ]


def oom_kills(mount: Path) -> int:
    """The kills so far, or 0 where the kernel does not say."""
    with contextlib.suppress(OSError):
        for file in counter_files(mount, Path("/proc/self/cgroup").read_text()):
            if file.exists() and (match := re.search(r"^oom_kill (\d+)$", file.read_text(), re.MULTILINE)):
                return int(match[1])
    return 0
