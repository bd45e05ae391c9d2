"""Puts runs in the store's queue, for the service's workers."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from hashlib import blake2b

from agentpark.core.jsonio import dumps
from agentpark.core.limits import Limits, QueueFull
from agentpark.core.message import Message
from agentpark.notebook.graph import GraphRun, start_plan
from agentpark.notebook.plan import Plan
from agentpark.store import Store
from agentpark.store.queue import Cause
from agentpark.store.triggers import ArmedTrigger, StartedGraph


def enqueue(
    store: Store, plan: Plan, *, id: str | None = None, conversation: str | None = None, cause: Cause | None = None
) -> tuple[GraphRun, bool]:
    """Record a queued run, synced to disk, and say if it is new. A known id gives that run, even when full."""
    graph, most = store.park.graph_id(plan.notebook.path), Limits.of(store.park).max_queued

    def record() -> tuple[GraphRun, bool]:
        for known in (id, f"{graph}:{id}") if id else ():
            if (found := store.runs.find(known)) and found.graph == graph and found.plan:
                return GraphRun.of(store, found), False
        if store.queue.length(graph) >= most:
            raise QueueFull(
                f"{graph} has {most:,} queued runs, its limit. Try again later, "
                "or raise max_queued under [service] in agentpark.toml."
            )
        run = start_plan(store.park, plan, id=id, conversation=conversation, own=False)
        if cause:
            store.queue.set_cause(run.key, cause)
        return run, True

    return store.write(record, sync=True)


def last_good(store: Store, started: StartedGraph) -> Plan:
    return replace(_load(store, started.plan))


_load = lru_cache(maxsize=256)(Plan.load)


def plan_for(store: Store, trigger: ArmedTrigger, input: Message | None = None) -> Plan | None:
    """What a firing of this trigger would run. None if its graph has been stopped."""
    started = store.triggers.find_started(trigger.graph)
    return replace(last_good(store, started), start=trigger.node, input=input) if started else None


def firing_id(kind: str, trigger: ArmedTrigger, *occasion: object) -> str:
    """The same in every process, so that one occasion makes one run."""
    named = ascii(dumps([trigger.graph, trigger.node, *occasion]))
    return f"{kind}-{blake2b(named.encode(), digest_size=10).hexdigest()}"
