"""Operations on coding tasks, the same for every surface. A task is named by its id."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agentpark.coding import tasks
from agentpark.coding.log import tail
from agentpark.coding.worktree import Worktree
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.message import Message, Meta, Text
from agentpark.core.park import Park
from agentpark.engine.results import status_in
from agentpark.store import Store
from agentpark.store.coding import Task

if TYPE_CHECKING:
    from agentpark.notebook.graph import GraphRun


def list_tasks(park: Park, *, run: str | None = None) -> list[dict[str, Any]]:
    """Newest first, without those that were cleaned up."""
    store = Store.of(park)
    found = store.coding.find(run=None if run is None else store.runs.get(run).key)
    return [_described(store, task) for task in reversed(found) if task.status != "removed"]


def get_task(park: Park, id: str) -> dict[str, Any]:
    """With the end of its log, and the diff of its last commit."""
    store = Store.of(park)
    task = store.coding.get(id)
    records = Worktree(park, task).records
    diff = records / f"{task.commit}.diff"
    return _described(store, task) | {
        "log": tail(records / "log.txt"),
        "diff": read_text(diff) if diff.exists() else "",
    }


def _described(store: Store, task: Task) -> dict[str, Any]:
    run, step = store.runs.by_key(task.run), store.steps.get(task.run, task.path)
    return {
        "id": task.id,
        "run": run.id,
        "node": task.path,
        "status": status_in(run, step) if step and task.status == "working" else task.status,
        "agent": task.agent,
        "branch": task.branch,
        "commit": task.commit,
        "worktree": str(Worktree(store.park, task).folder),
        "summary": store.payloads.clean(task.summary),
        "actions": tasks.actions_on(store, task),
    }


def follow_up(park: Park, id: str, note: str, *, own: bool = True) -> GraphRun:
    """Start a run in which the task takes the note, and the nodes after it run again. It returns at once.

    Without `own`, the run is queued for the service.
    """
    from agentpark.notebook.graph import may_run_here, start_plan
    from agentpark.notebook.plan import Plan

    store = Store.of(park)
    task = store.coding.get(id)
    tasks.require_at_rest(store, task)
    if not note.strip():
        raise UsageError("The note is empty. Say what the agent is to do next.")
    run = store.runs.by_key(task.run)
    plan = Plan.load(store, run.plan) if run.plan else None
    if plan is None or task.path not in plan.notebook.outline.nodes:
        raise UsageError(f"Task {id} is not a notebook's own node. In Python, write CodingTask(note, follows='{id}').")
    # The other nodes give their results from the task's own run, which may not be the newest.
    again, edges = {task.path}, plan.notebook.outline.edges
    while fed := {edge.target for edge in edges if edge.source in again} - again:
        again |= fed
    done = {step.path for step in store.steps.top(run.key) if step.status == "done"}
    plan.reuse = dict.fromkeys(done & plan.notebook.outline.nodes.keys() - again, run.key)
    plan.start, plan.input, plan.only = task.path, Message(Text(note), Meta({"follows": id}, private=True)), False
    return start_plan(park, plan, conversation=run.conversation, own=own and may_run_here(store, plan))


def merge_task(park: Park, id: str, into: str | None = None) -> dict[str, str]:
    """Merge it into `into`, or into the branch that it began on."""
    store = Store.of(park)
    branch, commit = tasks.wait_for(tasks.merge_task(store, store.coding.get(id), into))
    return {"branch": branch, "commit": commit}


def discard_task(park: Park, id: str) -> None:
    store = Store.of(park)
    tasks.discard_task(store, store.coding.get(id))


def clean_up(park: Park) -> dict[str, str]:
    """For each merged or discarded task, "removed" or why it was kept."""
    return tasks.wait_for(tasks.clean_up(Store.of(park)))
