"""`Host`: keeps a park's started graphs firing and its queue moving. No user code runs in its process."""

from __future__ import annotations

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, Self, TypeVar

from agentpark.core.errors import AgentParkError
from agentpark.core.files import stamp_of
from agentpark.core.park import Park
from agentpark.engine.loop import resolve
from agentpark.engine.run import Run
from agentpark.service import wakeups
from agentpark.service.dispatcher import Dispatcher, LocalDispatcher
from agentpark.service.listening import listen, notify
from agentpark.service.recovery import needs_passwords
from agentpark.service.schedule import fire_due, rewind
from agentpark.service.telemetry import export_traces
from agentpark.service.triggers import reload_graph
from agentpark.service.wakeups import until_set
from agentpark.service.webhooks import deliver_webhook
from agentpark.store import Store

R = TypeVar("R", bound=Run)
Part = Callable[["Host"], Awaitable[None]]
LOOK_SECONDS = 0.1  # between looks for what other processes wrote
SWEEP_SECONDS = 1.0
log = logging.getLogger("agentpark.service")


class Host:
    """Use it with `async with`. Of several on one park, one leads, and the others stand by to take over.

    A `part` is an async function of the host, such as a channel's receiver. It runs while this host leads, is
    started again if it fails, and is cancelled at shutdown.
    """

    def __init__(
        self,
        park: Park,
        *,
        parts: Iterable[Part] = (),
        clock: Callable[[], float] = time.time,
        dispatcher: Callable[[Store, Callable[[int | None], None]], Dispatcher] | None = None,
    ) -> None:
        self.park = park
        self.store = Store.of(park)
        self.clock = clock
        self.dispatcher = (dispatcher or _dispatcher_for)(self.store, self._on_change)
        self._parts: list[Part] = [listen, notify, export_traces, *parts]
        self._lock = self.store.lead()
        self._leading: asyncio.Task[None] | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._waiters: dict[asyncio.Future[None], int] = {}
        self._work, self._sweep_now = asyncio.Event(), asyncio.Event()
        self._stamps: dict[str, object] = {}
        self._reloads: dict[str, asyncio.Task[None]] = {}

    async def __aenter__(self) -> Self:
        self._wake = partial(asyncio.get_running_loop().call_soon_threadsafe, self._work.set)
        wakeups.listeners[self.park].append(self._wake)
        self._try_to_lead()
        self._tasks.append(asyncio.create_task(self._stand_by()))
        return self

    async def __aexit__(self, *error: object) -> None:
        wakeups.listeners[self.park].remove(self._wake)
        tasks = [*self._tasks, *self._reloads.values()]
        for task in tasks:
            task.cancel()
        try:
            await asyncio.gather(*tasks, return_exceptions=True)
            await self.dispatcher.close()
        finally:
            self._leading = None
            self._lock.release()

    async def at_rest(self, run: R, timeout: float | None = None) -> R:
        """Return when the run has ended or waits for a person, or when `timeout` seconds have passed."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while self._is_moving(run) and (left := deadline - time.monotonic()) > 0:
            told = asyncio.get_running_loop().create_future()
            self._waiters[told] = run.key
            try:  # only our own workers tell us
                await asyncio.wait([told], timeout=min(left, 2 * LOOK_SECONDS))
            finally:
                del self._waiters[told]
        return run

    async def webhook(
        self, graph: str, node: str, *, token: str = "", headers: dict[str, str], body: bytes
    ) -> dict[str, Any]:
        """Take a delivery as `deliver_webhook` does, wait if the node says so, and give the sender's reply."""
        take = partial(deliver_webhook, self.park, graph, node, token=token, headers=headers, body=body)
        delivery = await asyncio.to_thread(take)
        await self.at_rest(delivery.run, delivery.wait)
        return delivery.to_json()

    def _is_moving(self, run: Run) -> bool:
        record = run.record
        if record.status == "interrupted":  # it will be adopted, if it can be
            return record.kind == "notebook" and not needs_passwords(self.store, record)
        return record.status in ("queued", "running")

    def _on_change(self, key: int | None) -> None:
        for told in [told for told, awaited in self._waiters.items() if awaited == key]:
            resolve(told)
        (self._work if key else self._sweep_now).set()

    def _try_to_lead(self) -> None:
        is_held = self._lock.take()
        if is_held and not self._leading:
            self._leading = asyncio.create_task(self._lead())
            self._tasks.append(self._leading)
        elif self._leading and not is_held:
            self._leading.cancel()
            self._leading = None

    async def _stand_by(self) -> None:
        while not self._leading or self.store.cluster:  # there, the lead lapses unless it is taken again and again
            await asyncio.sleep(SWEEP_SECONDS / 2)
            self._try_to_lead()

    async def _lead(self) -> None:
        # First, so that interrupted runs go before those queued behind them, and edits before missed times.
        await logged(self._sweep)
        if self._reloads:
            await asyncio.wait(self._reloads.values(), timeout=SWEEP_SECONDS)
        jobs: list[Callable[[], Awaitable[None]]] = [self._dispatch, self._schedule, self._keep_sweeping]
        jobs += [partial(part, self) for part in self._parts]
        async with asyncio.TaskGroup() as group:
            for job in jobs:
                group.create_task(_supervised(job))

    async def _dispatch(self) -> None:
        seen = None
        while True:
            if (revision := self.store.revision()) != seen or self._work.is_set():
                seen = revision
                self._work.clear()
                self.dispatcher.dispatch()
            await until_set(self._work, LOOK_SECONDS)

    async def _schedule(self) -> None:
        seen, due, before = None, None, float("inf")
        while True:
            if (now := self.clock()) < before:
                await asyncio.to_thread(rewind, self.store, now)
            before = now
            if (revision := self.store.revision()) != seen:
                seen, due = revision, self.store.triggers.next_time()
            left = float("inf") if due is None else due - self.clock()
            if left <= 0:
                await asyncio.to_thread(fire_due, self.store, self.clock())
                self._work.set()
            # In short spells, since the machine may sleep and its clock may be set.
            await asyncio.sleep(min(max(left, 0.001), 2.5 * LOOK_SECONDS))

    async def _keep_sweeping(self) -> None:
        while True:
            await until_set(self._sweep_now, SWEEP_SECONDS)
            self._sweep_now.clear()
            await self._sweep()

    async def _sweep(self) -> None:
        self._reload_changed()
        try:
            await self.dispatcher.sweep()
        finally:
            self.store.requests.expire_due()
            self._work.set()

    def _reload_changed(self) -> None:
        self._reloads = {graph: task for graph, task in self._reloads.items() if not task.done()}
        for started in self.store.triggers.started():
            graph, stamp = started.graph, (stamp_of(os.path.join(self.park.root, started.path)), started.digest)
            if stamp != self._stamps.get(graph) and graph not in self._reloads:
                self._stamps[graph] = stamp
                self._reloads[graph] = asyncio.create_task(self._reload(graph))

    async def _reload(self, graph: str) -> None:
        if not await logged(lambda: asyncio.to_thread(reload_graph, self.park, graph, now=self.clock())):
            del self._stamps[graph]


def is_hosted(park: Park) -> bool:
    """Whether some process runs this park's triggers and queue."""
    lead = Store.of(park).lead()
    try:
        return not lead.take()
    finally:
        lead.release()


def _dispatcher_for(store: Store, changed: Callable[[int | None], None]) -> Dispatcher:
    if store.cluster is None:
        return LocalDispatcher(store, changed)
    from agentpark.service.cluster.dispatcher import TemporalDispatcher

    return TemporalDispatcher(store, changed)


async def logged(job: Callable[[], Awaitable[None]]) -> bool:
    try:
        await job()
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, AgentParkError))
        return False
    return True


async def _supervised(job: Callable[[], Awaitable[None]]) -> None:
    while not await logged(job):
        await asyncio.sleep(SWEEP_SECONDS)
