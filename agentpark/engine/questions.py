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


class Questions:
    """Belongs to the engine's loop."""

    __slots__ = ("_execution", "_futures", "open")

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._futures: dict[str, asyncio.Future[None]] = {}
        self.open: dict[str, Request] = {}

    async def answer_to(self, request: Request, waiter: Scope) -> Request:
        """Wait until the request is answered or has expired."""
        execution, requests = self._execution, self._execution.store.requests
        future = self._futures[request.id] = engine.loop.create_future()
        self.open[request.id] = request
        expiry = request.expires and engine.loop.call_later(request.expires - time.time(), resolve, future)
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

    def take_answers(self) -> None:
        for id in self.decided():
            resolve(self._futures[id])
