"""Tools for coding tasks. A verdict on one counts as an approval."""

from __future__ import annotations

from agentpark.core.park import Park
from agentpark.mcp_server.replies import DEFAULT_WAIT, EXCERPT, PAGE, Awaited, Json, Wait, cut
from agentpark.service import coding
from agentpark.service.mcp_access import require
from agentpark.service.wakeups import wake


def list_tasks(park: Park, run: str | None = None) -> Json:
    """List coding tasks, newest first."""
    return {"tasks": [task | {"summary": cut(task["summary"], EXCERPT)} for task in coding.list_tasks(park, run=run)]}


def get_task(park: Park, task: str) -> Json:
    """Get a coding task's branch, summary and diff, and the end of its log."""
    found = coding.get_task(park, task)
    return found | {"summary": cut(found["summary"]), "log": found["log"][-PAGE // 2 :], "diff": cut(found["diff"])}


def follow_up_task(park: Park, task: str, note: str, wait: Wait = DEFAULT_WAIT) -> Awaited:
    """Send a finished coding task a note, in its session. The nodes after it run again."""
    require(park, "Following up a task", "answer_approvals")  # it would not pass the approvals before the task
    run = coding.follow_up(park, task, note, own=False)
    wake(park)
    return Awaited(run, wait)


def merge_task(park: Park, task: str, into: str | None = None) -> Json:
    """Merge a coding task's work into a branch; the one that it began on if `into` is unset."""
    require(park, "Merging a task", "answer_approvals")
    return coding.merge_task(park, task, into)


def discard_task(park: Park, task: str) -> Json:
    """Give a coding task's work up. Its branch stays until the owner cleans up."""
    require(park, "Discarding a task", "answer_approvals")
    coding.discard_task(park, task)
    return {"discarded": task}


READING = (list_tasks, get_task)
ACTING = (follow_up_task, merge_task, discard_task)
