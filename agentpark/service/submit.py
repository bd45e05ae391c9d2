"""Operations that hand work to the service's workers. None of them runs a user's code in this process."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agentpark.core.errors import UsageError
from agentpark.core.park import Park, PathLike
from agentpark.engine.run import Run
from agentpark.notebook.graph import GraphRun
from agentpark.notebook.plan import Plan
from agentpark.notebook.queueing import enqueue
from agentpark.service.runs import find_request, get_run, resumable
from agentpark.service.triggers import runnable_graph
from agentpark.service.wakeups import wake
from agentpark.store import Store
from agentpark.store.runs import RunRecord


def submit(
    park: Park,
    graph: PathLike,
    input: object = None,
    *,
    node: str | None = None,
    id: str | None = None,
    conversation: str | None = None,
    set: Mapping[str, Any] | None = None,
    only: bool = False,
) -> GraphRun:
    """Queue a run, as `Graph.start` would begin it. It is on disk on return, and an `id` sent twice makes one run.

    With `only`, nothing downstream of `node` runs. Raises `QueueFull` at the graph's limit.
    """
    plan = runnable_graph(park, graph).plan(input, node=node, set=set)
    plan.only = only
    refuse_passwords(plan.passwords)
    run, _ = enqueue(Store.of(park), plan, id=id, conversation=conversation)
    wake(park)
    return run


def queue_answer(park: Park, id: str, reply: str | bool, *, text: str | None = None, comment: str = "") -> Run:
    """Answer a request, named as for `find_request`. Its run goes on with its owner, or in a worker."""
    request = find_request(park, id)
    run = get_run(park, request.run).answer_request(request, reply, text=text, comment=comment)
    wake(park)
    return run


def queue_resume(park: Park, id: str, *, edited: bool = False, set: Mapping[str, Any] | None = None) -> GraphRun:
    """Like `resume_run`, but the run goes on in a worker."""
    store = Store.of(park)
    record = resumable(store, id)
    run = _Requeued.of(store, record)
    refuse_passwords(run.plan.passwords)
    run.resume(set=set, source=edited)
    wake(park)
    return GraphRun.of(store, record)


class _Requeued(GraphRun):
    def _execute(self, record: RunRecord, plan: Plan, *, resumed: bool) -> None:
        self.store.write(lambda: self.store.runs.release(record.key, "queued"), sync=True)


def refuse_passwords(passwords: Mapping[str, Any]) -> None:
    for name in passwords:
        raise UsageError(
            f"`{name}` is a password, which is never stored, so the run cannot be queued. "
            "Use the command line with --set, or put the secret in .env."
        )
