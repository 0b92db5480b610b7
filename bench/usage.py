"""CPU and memory, from /proc. The cluster's processes must be on this machine."""

import os
import re
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

_TICKS = os.sysconf("SC_CLK_TCK")
_PARTS = {
    "kube-apiserver": "API server",
    "etcd": "etcd",
    "kube-controller-manager": "controllers",
    "kube-scheduler": "controllers",
    "kubelet": "node",
    "containerd": "node",
}


def _processes():
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            yield folder, (folder / "cmdline").read_text().rstrip("\0").split("\0"), (folder / "cgroup").read_text()


def operator():
    """Its folder in /proc."""
    (found,) = (folder for folder, words, group in _processes() if words[-1] == "operator" and "kubepods" in group)
    return found


def megabytes(process, field="VmRSS"):
    """VmHWM is the peak."""
    return int(re.search(rf"{field}:\s*(\d+)", (process / "status").read_text())[1]) * 1024 / 1e6


def _seconds(processes):
    seconds = Counter()
    for folder, part in processes.items():
        with suppress(OSError):
            user, system = (folder / "stat").read_text().rpartition(")")[2].split()[11:13]
            seconds[part] += (int(user) + int(system)) / _TICKS
    user, nice, system, _, _, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    seconds["all else"] = (user + nice + system + hard + soft) / _TICKS - seconds.total()
    return seconds


@contextmanager
def cpu(what, process=None):
    """Prints who took the CPU meanwhile. `process` stands in the operator's place."""
    parts = {folder: part for folder, words, _ in _processes() if (part := _PARTS.get(Path(words[0]).name))}
    parts = {process or operator(): "operator", Path("/proc/self"): "load"} | parts
    began, before = time.monotonic(), _seconds(parts)
    yield
    took = ", ".join(f"{part} {seconds - before[part]:.1f}" for part, seconds in _seconds(parts).items())
    print(f"  CPU seconds in {time.monotonic() - began:.1f} s of {what}: {took}", flush=True)
