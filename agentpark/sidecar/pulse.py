"""One watcher of the store for all who wait on it, so that a quiet store costs the same for 1 client as for 200."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncGenerator

from agentpark.service.wakeups import until_set
from agentpark.store import Store

FASTEST_SECONDS = 0.002
SLOWEST_SECONDS = 0.1


class Pulse:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._next = asyncio.Event()
        self._listeners = 0
        self._watcher: asyncio.Task[None] | None = None
        self._sleep = asyncio.Event()
        self._active = 0.0
        self.is_closed = False

    async def beats(self, at_least_every: float, *, at_most_every: float = 0) -> AsyncGenerator[bool, None]:
        """Yields at once, then when the store changes or time is up, whether it changed. Close it after use."""
        self._listeners += 1
        self._active = time.monotonic()
        self._sleep.set()
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch(self._store.revision()))
        try:
            changed = asyncio.Event()
            while not self.is_closed:
                has_changed, changed = changed.is_set(), self._next
                yield has_changed
                await asyncio.sleep(at_most_every)
                await until_set(changed, at_least_every)
        finally:
            self._listeners -= 1

    def close(self) -> None:
        self.is_closed = True
        self._next.set()

    async def _watch(self, seen: object) -> None:
        while self._listeners and not self.is_closed:
            # It looks often just after a change, when another is likely.
            self._sleep.clear()
            quiet_for = time.monotonic() - self._active
            await until_set(self._sleep, min(max(quiet_for / 20, FASTEST_SECONDS), SLOWEST_SECONDS))
            if (revision := self._store.revision()) != seen:
                seen, self._active = revision, time.monotonic()
                changed, self._next = self._next, asyncio.Event()
                changed.set()
