"""Holding the screen: one holder at a time, among all of a user's processes and parks."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from agentpark.core.errors import UsageError
from agentpark.core.message import Resource
from agentpark.desktop import pictures
from agentpark.desktop.actions import LONGEST_SIDE, Action, Point, Region, place, shrunk
from agentpark.desktop.devices import Devices, devices, display_name
from agentpark.engine.context import Context

T = TypeVar("T")
_thread = ThreadPoolExecutor(1, "agentpark-screen")
_queue = asyncio.Lock()  # keeps this process's holders in order


class Screen:
    """An area of the screen, and the size of its screenshots."""

    def __init__(self, ctx: Context[Any], held: Devices, area: Region, longest_side: int) -> None:
        self.hold = os.urandom(8).hex()  # between two holds, anything may have happened on the screen
        self.size = shrunk(area, longest_side)
        self._devices, self._area = held, area
        self._folder = ctx.park.memories / "generated" / "screenshots" / str(ctx.run.key)

    async def look(self, name: str = "screenshot.jpg") -> Resource:
        return await self._do(lambda: pictures.save(self._devices.look(self._area, self.size), self._folder, name))

    async def perform(self, action: Action, grid: Point | None = None) -> None:
        """Its points are pixels of a screenshot, unless they count `grid` units across one."""
        try:
            points = place(action, grid or self.size, self._area)
        except ValueError as error:
            raise UsageError(str(error)) from None
        await self._do(lambda: self._devices.perform(action, points))

    async def _do(self, work: Callable[[], T]) -> T:
        self._devices.stop.clear()
        job = asyncio.wrap_future(_thread.submit(work))
        try:
            return await asyncio.shield(job)
        except asyncio.CancelledError:
            self._devices.stop.set()
            await asyncio.gather(job, return_exceptions=True)  # until keys and buttons are up
            raise


@asynccontextmanager
async def hold_screen(
    ctx: Context[Any], region: Region | None = None, longest_side: int = LONGEST_SIDE
) -> AsyncIterator[Screen]:
    name = re.sub(r"\W", "_", display_name())
    lock = FileLock(user_cache_path("agentpark", False, ensure_exists=True) / f"screen{name}.lock", thread_local=False)
    told = _queue.locked()
    if told:
        ctx.notice(_WAITING)
    async with _queue:
        while not _take(lock):
            if not told:
                ctx.notice(_WAITING)
            told = True
            await asyncio.sleep(0.05)
        try:
            held = await asyncio.wrap_future(_thread.submit(devices))
            yield Screen(ctx, held, await asyncio.wrap_future(_thread.submit(held.area, region)), longest_side)
        finally:
            lock.release()


_WAITING = "Waiting for the screen, which another agent holds."


def _take(lock: Any) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
