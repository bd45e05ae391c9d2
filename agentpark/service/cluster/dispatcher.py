"""Hands a park's queued runs to Temporal, and tells it of answers and stops. The store is the outbox for all three."""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial
from itertools import zip_longest

from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from agentpark.core.errors import AgentParkError
from agentpark.core.limits import Limits
from agentpark.service.cluster.temporal import cluster_of, connect, task_queue, unreachable, workflow_id
from agentpark.service.cluster.workflow import Job, RunWorkflow
from agentpark.service.recovery import adopt_abandoned, needs_passwords
from agentpark.store import Store
from agentpark.store.cluster.handovers import Handover
from agentpark.store.cluster.settings import ClusterSettings
from agentpark.store.queue import Queued

REMIND_SECONDS = 300  # in case Temporal has lost a workflow, or a person has terminated it
RPC_TIMEOUT = timedelta(seconds=10)
Signal = tuple[str, str]  # a workflow, and the turn to wake it for, or "stop"


class TemporalDispatcher:
    """Belongs to the host's loop. It keeps order and the park's limits; which worker takes a run is up to Temporal."""

    def __init__(self, store: Store, changed: Callable[[int | None], None]) -> None:
        self._store = store
        self._changed = changed
        self._cluster = cluster_of(store)
        self._settings = self._cluster.settings
        self._limits = Limits.of(store.park)
        self._client: Client | None = None
        self._connecting = asyncio.Lock()
        self._active: list[Handover] = []
        self._left_behind: list[tuple[int, str]] = []
        self._sent: dict[Signal, float] = {}
        self._sending: set[asyncio.Task[None]] = set()
        self._failures: list[Signal] = []
        self._error: AgentParkError | None = None
        self._swept: object = None

    def dispatch(self) -> None:
        handovers, were_at_work = self._cluster.handovers, self._at_work()
        self._active = handovers.active()
        for key in were_at_work.keys() - self._at_work().keys():
            self._changed(key)
        if due := self._due():
            named = [(run.key, workflow_id(self._store, self._store.runs.by_key(run.key).id), run.lane) for run in due]
            handovers.begin(named)
            self._active = handovers.active()
        self._signal()

    def _at_work(self) -> dict[int, Handover]:
        return {handover.run: handover for handover in self._active if handover.is_at_work}

    def _due(self) -> list[Queued]:
        """The next run of each free lane, as far as the limits allow, the least busy graphs first."""
        at_work = self._at_work().values()
        taken, lanes = {handover.run for handover in self._active}, {(one.graph, one.lane) for one in at_work}
        load, free = Counter(handover.graph for handover in at_work), self._limits.max_runs - len(at_work)
        ready = []
        for graph in sorted(self._store.queue.graphs(), key=load.__getitem__) if free > 0 else ():
            if (room := self._limits.max_runs_per_graph - load[graph]) > 0:
                heads = self._store.queue.heads(graph, room + len(taken))
                ready.append([run for run in heads if run.key not in taken and (graph, run.lane) not in lanes][:room])
        return [run for turn in zip_longest(*ready) for run in turn if run][:free]

    def _signal(self) -> None:
        wanted: dict[Signal, Callable[[Client], Awaitable[None]]] = {}
        for handover in self._active:
            wanted[handover.workflow, handover.turn] = partial(self._wake, handover)
        stopped = [(handover.run, handover.workflow) for handover in self._active if handover.is_to_stop]
        for key, workflow in (*stopped, *self._left_behind):
            wanted[workflow, "stop"] = partial(self._stop, key, workflow)
        now = time.monotonic()
        self._sent = {one: at for one, at in self._sent.items() if one in wanted and now - at < REMIND_SECONDS}
        for signal, send in wanted.items():
            if signal not in self._sent:
                self._sent[signal] = now
                self._sending.add(task := asyncio.create_task(self._send(signal, send)))
                task.add_done_callback(self._sending.discard)

    async def _send(self, signal: Signal, send: Callable[[Client], Awaitable[None]]) -> None:
        try:
            async with self._connecting:
                self._client = self._client or await connect(self._store)
            await send(self._client)
        except (AgentParkError, RPCError) as error:
            self._failures.append(signal)
            self._error = error if isinstance(error, AgentParkError) else unreachable(self._store, error)

    async def _wake(self, handover: Handover, client: Client) -> None:
        queue, seconds = self._settings.queue_of(handover.graph), self._settings.heartbeat_seconds
        job = Job(handover.run, task_queue(self._store, queue), seconds)
        await client.start_workflow(
            RunWorkflow.run,
            job,
            id=handover.workflow,
            task_queue=task_queue(self._store),
            task_timeout=timedelta(seconds=min(seconds, 10)),
            start_signal="wake",
            start_signal_args=[job],
            static_summary=handover.graph,
            rpc_timeout=RPC_TIMEOUT,
        )

    async def _stop(self, key: int, workflow: str, client: Client) -> None:
        try:
            await client.get_workflow_handle(workflow).signal("stop", rpc_timeout=RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            if not self._cluster.handovers.forget_if_ended(key):
                self._failures.append((workflow, "stop"))  # it is being started

    async def sweep(self) -> None:
        await asyncio.to_thread(self._recover)
        while self._failures:
            self._sent.pop(self._failures.pop(), None)
        self._signal()
        self._limits, self._settings = Limits.of(self._store.park), ClusterSettings.of(self._store.park)
        error, self._error = self._error, None
        if error:
            raise error

    def _recover(self) -> None:
        """Temporal replaces workers. What is adopted here was cut short elsewhere, as in a terminal or an editor."""
        store, handovers = self._store, self._cluster.handovers
        watched = {handover.run for handover in handovers.active()}
        others = [key for key, _ in store.queue.abandoned() if key not in watched]
        if others:
            adopt_abandoned(store, watched | {key for key in others if needs_passwords(store, store.runs.by_key(key))})
        if (revision := store.revision()) != self._swept:
            self._left_behind, self._swept = handovers.left_behind(), revision

    async def close(self) -> None:
        """What was not sent is in the store, for the next host."""
        for task in self._sending:
            task.cancel()
        await asyncio.gather(*self._sending, return_exceptions=True)
