"""Hands queued runs to worker processes on this machine, fairly between graphs."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections import deque
from collections.abc import Callable, Container
from functools import partial
from typing import Protocol

from agentpark.core.limits import Limits
from agentpark.service.recovery import adopt_abandoned, note_crash
from agentpark.service.workers import WorkerProcess
from agentpark.store import Store
from agentpark.store.queue import Queued


class Dispatcher(Protocol):
    """What a host needs of whatever gets queued runs executed. It is made with the store and a `changed(key)`."""

    def dispatch(self) -> None:
        """The queue may have changed."""

    async def sweep(self) -> None:
        """Called at the start and about once a second."""

    async def close(self) -> None:
        """Lose no run."""


class LocalDispatcher:
    """Belongs to the host's loop. `changed` is told of a run that may have come to rest."""

    module = "agentpark.service.worker"

    def __init__(self, store: Store, changed: Callable[[int | None], None]) -> None:
        self._store = store
        self._changed = changed
        self._limits = self._read_limits()
        # By graph. A run that was in a crash has one to itself, by its key, so that blame falls where it belongs.
        self.workers: dict[str | int, WorkerProcess] = {}
        self._spare: WorkerProcess | None = None
        self._living: set[WorkerProcess] = set()
        self._dead: list[WorkerProcess] = []
        self._served: dict[str, int] = {}
        self._turns = itertools.count(1)
        self._stop_seen: dict[int, float] = {}
        self._unfit: set[int] = set()
        self._yielding: WorkerProcess | None = None  # takes no more runs, to make room for another graph

    def dispatch(self) -> None:
        graphs = sorted(self._graphs(), key=lambda graph: self._served.get(graph, 0))
        free = self._limits.max_runs - sum(map(len, map(_lanes, self._living)))
        turns = deque((graph, deque(self._ready(graph))) for graph in graphs if free > 0)
        self._yielding = None
        while turns and free > 0:
            graph, ready = turns.popleft()
            if ready and (worker := self._worker_for(graph, ready[0])):
                run = ready.popleft()
                worker.give(run.key, run.lane)
                self._served[graph] = next(self._turns)
                free -= 1
                turns.append((graph, ready))

    def _graphs(self) -> list[str]:
        return self._store.queue.graphs()

    def _heads(self, graph: str, limit: int) -> list[Queued]:
        """A chat's next message waits for one in another process, which may die and have to be adopted first."""
        heads = self._store.queue.heads(graph, limit)
        has_chats = any(run.lane.startswith("chat ") for run in heads)
        begun = self._store.queue.begun_in_chats(graph) if has_chats else []
        ahead = {lane: key for key, lane in sorted(begun, reverse=True) if key not in self._unfit}
        return [run for run in heads if ahead.get(run.lane, run.key) >= run.key]

    def _read_limits(self) -> Limits:
        return Limits.of(self._store.park)

    def _ready(self, graph: str) -> list[Queued]:
        mine = [worker for worker in self._living if worker.graph == graph]
        if any(worker.dismissed and worker.runs for worker in mine) or any(w.graph == graph for w in self._dead):
            return []  # their runs go back to the queue first, to keep the order
        lanes = [lane for worker in mine for lane in _lanes(worker)]
        if (room := self._limits.max_runs_per_graph - len(lanes)) <= 0:
            return []
        heads = self._heads(graph, room + sum(len(worker.runs) for worker in mine))
        return [run for run in heads if run.lane not in lanes and not any(run.key in w.runs for w in mine)][:room]

    def _worker_for(self, graph: str, run: Queued) -> WorkerProcess | None:
        name = run.key if run.crashes else graph
        if worker := self.workers.get(name):
            return None if worker is self._yielding else worker
        if len(self.workers) >= self._limits.max_workers and not self._make_room():
            return None
        worker = self.workers[name] = self._spare or self._spawn()
        worker.graph, self._spare = graph, None
        return worker

    def _make_room(self) -> bool:
        idle = [worker for worker in self.workers.values() if not worker.runs]
        if idle:
            self._retire(min(idle, key=lambda worker: worker.rested))
        else:
            self._yielding = max(self.workers.values(), key=lambda worker: worker.rested)
        return bool(idle)

    def _spawn(self) -> WorkerProcess:
        worker = WorkerProcess(self._store, self.module, self._on_report)
        self._living.add(worker)
        worker.ended.add_done_callback(partial(self._on_end, worker))
        return worker

    def _retire(self, worker: WorkerProcess) -> None:
        self._forget(worker)
        worker.retire()

    def _forget(self, worker: WorkerProcess) -> None:
        self.workers = {name: other for name, other in self.workers.items() if other is not worker}
        if self._spare is worker:
            self._spare = None

    def _on_report(self, worker: WorkerProcess, word: str, key: int) -> None:
        if word != "waiting":
            worker.runs.pop(key, None)
        elif key in worker.runs:
            worker.runs[key] = None
        if word == "unfit":
            self._unfit.add(key)
        worker.rested = time.monotonic()
        if not worker.runs and self.workers.get(key) is worker:
            self._retire(worker)
        self._changed(key)

    def _on_end(self, worker: WorkerProcess, _: object) -> None:
        self._forget(worker)
        self._living.discard(worker)
        if worker.runs:
            self._dead.append(worker)
            self._changed(None)

    async def sweep(self) -> None:
        await self._kill_stuck()
        for worker in list(self.workers.values()):
            if not worker.runs and time.monotonic() - worker.rested >= self._limits.idle_seconds:
                self._retire(worker)
        dead = list(self._dead)
        await asyncio.to_thread(self._recover, dead)
        self._dead = [worker for worker in self._dead if worker not in dead]
        self._spare = self._spare or self._spawn()
        self._limits = self._read_limits()

    def _recover(self, dead: list[WorkerProcess]) -> None:
        for worker in dead:
            for key in () if worker.dismissed else worker.runs:
                note_crash(self._store, key, worker.ended.result())
        # A worker that has only just died is dealt with next time, when its crash can be counted.
        watched = {key for worker in (*self._living, *self._dead) if worker not in dead for key in list(worker.runs)}
        self._adopt(self._unfit | watched)

    def _adopt(self, watched: Container[int]) -> None:
        adopt_abandoned(self._store, watched)

    async def _kill_stuck(self) -> None:
        holders = {key: worker for worker in self.workers.values() for key in worker.runs}
        stopped = await asyncio.to_thread(self._store.queue.stopped_among, list(holders)) if holders else ()
        now = time.monotonic()
        self._stop_seen = {key: self._stop_seen.get(key, now) for key in stopped}
        for key, since in self._stop_seen.items():
            if now - since >= self._limits.stop_seconds and key in holders[key].runs:
                self._forget(holders[key])
                holders[key].kill()

    async def close(self) -> None:
        workers = list(self._living)
        for worker in workers:
            worker.kill() if worker is self._spare else worker.retire(self._limits.shutdown_seconds)
        try:
            if workers:
                await asyncio.wait([worker.ended for worker in workers])
        finally:
            for worker in workers:
                worker.kill()


def _lanes(worker: WorkerProcess) -> list[str]:
    return [lane for lane in worker.runs.values() if lane is not None]
