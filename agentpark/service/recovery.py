"""What becomes of runs whose process is gone."""

from __future__ import annotations

from collections.abc import Container
from contextlib import suppress

from agentpark.core.errors import AgentParkError, Conflict
from agentpark.engine.execution import Execution
from agentpark.engine.loop import block_on
from agentpark.engine.scope import Scope
from agentpark.store import Store
from agentpark.store.runs import RunRecord

MOST_CRASHES = 3


def adopt_abandoned(store: Store, unfit: Container[int] = ()) -> None:
    """Queue the notebooks' runs that were cut short. They keep their keys, and so their places."""
    for key, owner in store.queue.abandoned():
        if key not in unfit:
            store.queue.requeue(key, owner)


def needs_passwords(store: Store, record: RunRecord) -> bool:
    """They are never stored, so only a person can resume such a run."""
    return bool(store.payloads.get(record.plan or "{}").get("passwords"))


def note_crash(store: Store, key: int, cause: str) -> None:
    if store.runs.by_key(key).ended is None and store.queue.count_crash(key) >= MOST_CRASHES:
        store.queue.forget_crashes(key)
        advice = "Look for a cell that exits, crashes or fills the memory, then resume the run."
        fail_run(store, key, AgentParkError(f"Its worker ended {MOST_CRASHES} times, last {cause}. {advice}"))


def fail_run(store: Store, key: int, error: AgentParkError) -> None:
    """End a run that has no owner as failed, without running any of it."""

    async def fail(root: Scope) -> None:
        for path in store.write(lambda: store.steps.close_unfinished(key)):
            root.execution.emit("step", path, "cancelled")
        raise error

    with suppress(Conflict):
        record = store.runs.claim(key, only_unfinished=True)
        record.ordered = False  # it need not wait for its turn in a chat
        execution = Execution(store, record, resumed=True)
        execution.start(fail)
        block_on(execution.over)
