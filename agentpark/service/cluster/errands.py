"""What Temporal asks of a worker: the activities of a run's workflow. Each says whether the run has ended."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from agentpark.core.limits import Limits
from agentpark.engine.run import Run
from agentpark.service.cluster.pool import Pool
from agentpark.service.cluster.temporal import cluster_of
from agentpark.service.recovery import needs_passwords
from agentpark.store import Store


class Errands:
    """The store is used from threads, since a wait for it must not hold up a heartbeat."""

    def __init__(self, store: Store, pool: Pool) -> None:
        self._store = store
        self._pool = pool
        self._cluster = cluster_of(store)

    @activity.defn
    async def execute(self, key: int) -> bool:
        """Execute a run until it ends, or has only a person to wait for."""
        info = activity.info()
        errand, replaces = info.current_attempt_scheduled_time.timestamp(), info.attempt > 1
        async with _heartbeats():
            await self._pool.until_done_with(key)
            while not isinstance(work := await asyncio.to_thread(self._look, key, errand, replaces), bool):
                if self._pool.is_closing:
                    raise ApplicationError(
                        "The worker is shutting down.",
                        next_retry_delay=timedelta(seconds=0.1),
                        category=ApplicationErrorCategory.BENIGN,
                    )
                self._pool.give(key, *work)
                await self._pool.until_done_with(key)
            return work

    def _look(self, key: int, errand: float, replaces: bool) -> tuple[str, int] | bool:
        """The run's graph and crashes if it is to be executed now; else whether it has ended."""
        store, handovers, owners = self._store, self._cluster.handovers, self._cluster.owners
        record = store.runs.by_key(key)
        if record.ended is not None and handovers.forget_if_ended(key):
            return True
        if not handovers.take(key, errand):
            return False
        if replaces and record.owner and owners.is_worker(record.owner):
            owners.evict(record.owner)
            return self._look(key, errand, replaces)
        if record.owner or record.status == "waiting" or needs_passwords(store, record):
            handovers.rest(key, errand)
            return False
        return record.graph, store.queue.crashes(key)

    @activity.defn
    async def stop(self, key: int, ask: bool) -> bool:
        """See a stop through. An owner that does not act on it in time loses the run."""
        async with _heartbeats():
            if ask:
                await asyncio.to_thread(self._store.runs.ask_to_stop, key)
            deadline = time.monotonic() + Limits.of(self._store.park).stop_seconds + 1
            while (has_ended := await asyncio.to_thread(self._press, key, time.monotonic() > deadline)) is None:
                await asyncio.sleep(0.1)
            return has_ended

    def _press(self, key: int, is_late: bool) -> bool | None:
        """None while the stop is under way."""
        if self._cluster.handovers.forget_if_ended(key):
            return True
        record, owners = self._store.runs.by_key(key), self._cluster.owners
        if record.ended is None and not record.stop:
            return False  # it has been resumed since
        if record.owner is None:
            Run.of(self._store, record).stop()
        elif is_late and owners.is_worker(record.owner):
            owners.evict(record.owner)
        return None


@asynccontextmanager
async def _heartbeats() -> AsyncIterator[None]:
    async def beat(seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            activity.heartbeat()

    task = asyncio.create_task(beat((activity.info().heartbeat_timeout or timedelta(seconds=30)).total_seconds() / 5))
    try:
        yield
    finally:
        task.cancel()
