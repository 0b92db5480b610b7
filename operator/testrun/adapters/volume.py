"""Keeps artifacts and logs from taking the last of the volume, which the database needs for any run to end."""

import shutil
from pathlib import Path

RESERVE_BYTES = 256 * 1024**2


class VolumeFullError(OSError):
    pass


def capacity(folder: Path, claimed: int) -> int:
    total = shutil.disk_usage(folder).total
    return min(total, claimed or total)


def room(folder: Path) -> int:
    return shutil.disk_usage(folder).free - RESERVE_BYTES


def require_room(folder: Path, size: int) -> None:
    if size > room(folder):
        raise VolumeFullError("the operator's volume is full; raise storage.size")
