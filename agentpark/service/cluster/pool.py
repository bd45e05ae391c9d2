"""The processes in which one `agentpark worker` executes the runs that Temporal gives it."""

from __future__ import annotations

import asyncio
import sys
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress

import psutil

from agentpark.core.limits import Limits
from agentpark.service.cluster.temporal import cluster_of
from agentpark.service.dispatcher import LocalDispatcher
from agentpark.service.workers import SILENT_SECONDS, WorkerProcess
from agentpark.store import Store
from agentpark.store.queue import Queued


class Pool(LocalDispatcher):
    """One machine's dispatcher, with a queue that holds only what Temporal sent."""

    module = "agentpark.service.cluster.child"

    def __init__(self, store: Store) -> None:
        super().__init__(store, self._on_change)
        self._wanted: dict[int, tuple[str, int]] = {}  # each run's graph and crashes, until a process has it
        self._news: dict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._cpu: dict[WorkerProcess, float] = {}
        self.is_closing = False

    def give(self, key: int, graph: str, crashes: int) -> None:
        self._wanted[key] = (graph, crashes)
        self.dispatch()

    async def until_done_with(self, key: int) -> None:
        try:
            while key in self._wanted or self._has(key):
                await self._news[key].wait()
                self._news.pop(key, None)
        finally:
            self._wanted.pop(key, None)

    def _has(self, key: int) -> bool:
        return any(key in worker.runs for worker in (*self._living, *self._dead))

    def _on_change(self, key: int | None) -> None:
        if self._wanted:
            self.dispatch()
        if key in self._news:
            self._news[key].set()

    def dispatch(self) -> None:
        if not self.is_closing:
            super().dispatch()
        self._wanted = {key: run for key, run in self._wanted.items() if not (self.is_closing or self._has(key))}

    def _graphs(self) -> list[str]:
        return list({graph for graph, _ in self._wanted.values()})

    def _heads(self, graph: str, limit: int) -> list[Queued]:
        return [Queued(key, str(key), crashes) for key, (its, crashes) in self._wanted.items() if its == graph]

    def _read_limits(self) -> Limits:
        """The host has counted runs for the whole park, and Temporal counts this worker's."""
        return super()._read_limits().model_copy(update=dict.fromkeys(("max_runs", "max_runs_per_graph"), sys.maxsize))

    def _adopt(self, watched: Container[int]) -> None:
        """That is Temporal's job."""

    async def sweep(self) -> None:
        try:
            self._kill_frozen()
            await super().sweep()
        finally:
            self._tell_all()

    def _tell_all(self) -> None:
        self.dispatch()
        for news in self._news.values():
            news.set()

    def _kill_frozen(self) -> None:
        """This process's heartbeats would keep their runs for ever. One that is silent but computes is not frozen."""
        seconds = max(cluster_of(self._store).settings.heartbeat_seconds, SILENT_SECONDS)
        before, self._cpu = self._cpu, {}
        for worker in [worker for worker in self._living if worker.silence > seconds]:
            with suppress(psutil.Error):
                self._cpu[worker] = sum(psutil.Process(worker.pid).cpu_times()[:2])
                if self._cpu[worker] == before.get(worker):
                    worker.kill(blame="killed, because it was frozen")

    async def close(self) -> None:
        self.is_closing = True
        try:
            await super().close()
        finally:
            self._dead.clear()
            self._tell_all()
