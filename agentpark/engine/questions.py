"""The requests for a person that one execution is waiting on."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from agentpark.engine.loop import engine, resolve
from agentpark.store.requests import Request

if TYPE_CHECKING:
    from agentpark.engine.execution import Execution
    from agentpark.engine.scope import Scope


async def _resolve_at(moment: float, future: asyncio.Future[None]) -> None:
    while (left := moment - time.time()) > 0:
        await asyncio.sleep(min(left, 1))  # in short spells, since the machine may sleep and its clock may be set
    resolve(future)


class Questions:
    """Belongs to the engine's loop."""

    __slots__ = ("_execution", "_futures", "_held", "open", "pause")

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._futures: dict[str, asyncio.Future[None]] = {}
        self._held: set[asyncio.Future[None]] = set()  # what waits for a pause to end
        self.open: dict[str, Request] = {}
        self.pause = execution.store.requests.pauses().get(execution.record.key) if execution.resumed else None

    async def while_paused(self, waiter: Scope) -> None:
        while id := self.pause:
            if id not in self.open:
                self.open[id] = self._execution.store.requests.get(id)
            self._held.add(future := engine.loop.create_future())
            try:
                await waiter.wait_for(future)
            finally:
                self._held.discard(future)
                if not self._held or self.pause != id:
                    self.open.pop(id, None)
                self._execution.leave_waiting()

    async def answer_to(self, request: Request, waiter: Scope) -> Request:
        """Wait until the request is answered or has expired."""
        execution, requests = self._execution, self._execution.store.requests
        future = self._futures[request.id] = engine.loop.create_future()
        self.open[request.id] = request
        expiry = request.expires and engine.loop.create_task(_resolve_at(request.expires, future))
        try:
            await waiter.wait_for(future)
        except asyncio.CancelledError:
            if not execution.frozen:
                requests.withdraw(execution.record.key, request.id)
            raise
        finally:
            del self._futures[request.id], self.open[request.id]
            if expiry:
                expiry.cancel()
            execution.leave_waiting()
        requests.expire(request.id)  # unless it has an answer
        return requests.get(request.id, reveal=True)

    def decided(self) -> set[str]:
        """The ids of those that the store no longer holds as pending."""
        execution = self._execution
        return self.open.keys() - execution.store.requests.pending_ids(execution.record.key) if self.open else set()

    def take_answers(self, pause: str | None) -> None:
        if pause != self.pause:
            self.pause = pause
            for future in self._held:
                resolve(future)
        for id in self.decided() & self._futures.keys():
            resolve(self._futures[id])
