"""What a person can do with a task once its step has ended."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from agentpark.coding.git import GitFailed
from agentpark.coding.merging import Clash, merge
from agentpark.coding.worktree import DIFF, Worktree
from agentpark.core.errors import Conflict, UsageError
from agentpark.core.jsonio import loads
from agentpark.core.message import Data, Message
from agentpark.engine.loop import engine
from agentpark.store import Store
from agentpark.store.coding import Task

T = TypeVar("T")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run one of these operations from plain code."""
    return asyncio.run_coroutine_threadsafe(work, engine.loop).result()


def work_in(store: Store, messages: Iterable[Message]) -> list[tuple[Task, str]]:
    """The tasks whose results these messages carry, each with the commit that it had then."""
    named: list[tuple[str, str]] = []
    for message in messages:
        # The diff outlasts an approval's edit, and the data a Map.
        named += [
            (file.path.parent.name, file.path.stem) for file in message.files if file.mime == DIFF and file.is_local
        ]
        values = [loads(part.json) for part in message.parts if isinstance(part, Data)]
        for value in values:
            if isinstance(value, list):
                values += value
            elif isinstance(value, dict) and {"task", "commit"} <= value.keys():
                named.append((str(value["task"]), str(value["commit"])))
    work = [
        (task, commit)
        for id, commit in dict.fromkeys(named)
        for task in store.coding.find(id=id)
        if re.fullmatch("[0-9a-f]+", commit) and (Worktree(store.park, task).records / f"{commit}.diff").exists()
    ]
    if len({task.repo for task, _ in work}) > 1:
        raise UsageError("The tasks that feed this are in different repositories. Pass `.text` of all but one's.")
    return work


def require_at_rest(store: Store, task: Task) -> None:
    if task.status == "removed":
        raise UsageError(f"Task {task.id} has been cleaned up. Run it again.")
    run, step = store.runs.by_key(task.run), store.steps.get(task.run, task.path)
    if task.status == "working" and run.ended is None and not (step and step.ended):
        raise Conflict(f"Task {task.id} is under way. Answer what it asks, or `agentpark stop {run.id}`.")


def actions_on(store: Store, task: Task) -> list[str]:
    try:
        require_at_rest(store, task)
    except (Conflict, UsageError):
        return []
    offered = {"ready": ["merge", "discard"], "rejected": ["merge", "discard"], "working": ["discard"]}
    return ["follow_up"] * bool(task.git_dir) + offered.get(task.status, [])


async def merge_task(store: Store, task: Task, into: str | None = None) -> tuple[str, str]:
    async def refuse(clash: Clash) -> str:
        raise Conflict(f"{clash} Nothing was merged. A MergeBranch node can hand the conflict to a fixer.")

    require_at_rest(store, task)
    if task.status == "working":
        raise UsageError(f"Task {task.id} did not finish. Resume its run, or follow it up.")
    return await merge(store, [(task, task.commit)], into, refuse)


def discard_task(store: Store, task: Task) -> None:
    """Mark it for the next clean-up. Until then its branch and files stay."""
    require_at_rest(store, task)
    store.coding.replace(task, replace(task, status="discarded"))


async def clean_up(store: Store) -> dict[str, str]:
    """Remove the worktrees and branches of merged and discarded tasks, and say what became of each such task."""
    outcomes = {}
    for task in store.coding.find():
        if task.status not in ("ready", "merged", "discarded") or not Path(task.repo).is_dir():
            continue
        worktree, into = Worktree(store.park, task), task.merged_into or task.target
        try:
            if task.status != "discarded":
                is_in = into and await worktree.repo.contains(f"refs/heads/{into}", f"refs/heads/{task.branch}")
                # A task that changed nothing is in every branch, and may still be followed up.
                if task.status == "ready" and (not is_in or task.commit == task.base):
                    continue
                if not (is_in and await worktree.is_clean()):
                    outcomes[task.id] = f"kept: it has changes that {into} lacks"
                    continue
                task_now = replace(task, status="removed", merged_into=into)
            else:
                task_now = replace(task, status="removed", merged_into="")
            store.coding.replace(task, task_now)  # first, so that no follow-up begins in it
            await worktree.remove()
            outcomes[task.id] = "removed"
        except GitFailed as error:
            store.coding.save(task)
            outcomes[task.id] = f"kept: {error}"
    return outcomes
