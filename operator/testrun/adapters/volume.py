"""Keeps artifacts and logs from taking the last of the volume, which the database needs for any run to end."""

import shutil
from pathlib import Path

RESERVE_BYTES = 256 * 1024**2


class VolumeFullError(OSError):
    pass


def require_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free - size < RESERVE_BYTES:
        raise VolumeFullError("the operator's volume is full; raise storage.size, or lower storage.retention")
