"""How much of the volume finished runs may take."""

from collections.abc import Sequence
from typing import NamedTuple

_MOST_HEADROOM = 5 * 1024**3


class Volume(NamedTuple):
    capacity: int
    free: int  # beyond the database's reserve
    database: int
    cache: int  # the most that cached dependencies may take
    uploads: int = 0  # those that no finished run can take with it


def database_limit(capacity: int) -> int:
    return capacity // 5


def unused_uploads_limit(capacity: int) -> int:
    """For each namespace."""
    return capacity // 10


def runs_to_expire(volume: Volume, oldest_first: Sequence[int]) -> int:
    """Of how many runs, given their sizes, the files must go. The newest stays: someone may be reading it.

    Both bounds are needed. Some volumes are a folder of the node's disk, and report its free space.
    """
    headroom = min(volume.capacity // 6, _MOST_HEADROOM)  # for the runs under way
    share = max(volume.capacity - headroom - volume.database - volume.cache - volume.uploads, volume.capacity // 4)
    excess = max(sum(oldest_first) - share, headroom - volume.free)
    for number, size in enumerate(oldest_first):
        if excess <= 0:
            return number
        excess -= size
    return max(0, len(oldest_first) - 1)
