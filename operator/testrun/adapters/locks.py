"""A lock for each key, kept only while someone holds or awaits it."""

import asyncio
from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager, nullcontext
from weakref import WeakValueDictionary


class Locks:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def hold(self, key: Hashable | None) -> AbstractAsyncContextManager[None]:
        """None holds nothing."""
        return nullcontext() if key is None else self._locks.setdefault(key, asyncio.Lock())
