"""The places that limit how many coding agents a park runs at once, in all its processes."""

from __future__ import annotations

import asyncio
from functools import cache

from agentpark.coding.options import Options
from agentpark.core.errors import AgentParkError
from agentpark.engine.loop import engine, resolve
from agentpark.store import Store
from agentpark.store.coding import Task

GATHER_SECONDS = 0.02  # tasks that become ready together compete by priority, not by a hair's lead
POLL_SECONDS = 0.25  # for places that other processes free


class Pool:
    """Belongs to the engine's loop."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[str, asyncio.Future[None]] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def enter(self, task: Task, priority: int) -> None:
        self._store.coding.queue_for_slot(task, priority)
        self._waiting[task.id] = engine.loop.create_future()
        self._look_in(GATHER_SECONDS)
        try:
            await self._waiting[task.id]
        finally:
            del self._waiting[task.id]

    def leave(self, task: Task) -> None:
        self._store.coding.leave_pool(task.id)
        self._look_in(GATHER_SECONDS)

    def _look_in(self, seconds: float) -> None:
        if self._waiting and (self._timer is None or self._timer.when() > engine.loop.time() + seconds):
            if self._timer:
                self._timer.cancel()
            self._timer = engine.loop.call_later(seconds, self._look)

    def _look(self) -> None:
        self._timer = None
        if not (waiting := {id: future for id, future in self._waiting.items() if not future.done()}):
            return
        try:
            for id in self._store.coding.grant_slots(Options.of(self._store.park).max_tasks) & waiting.keys():
                resolve(waiting[id])
        except AgentParkError as error:
            for future in waiting.values():
                future.set_exception(error)
        self._look_in(POLL_SECONDS)


pool_of = cache(Pool)
