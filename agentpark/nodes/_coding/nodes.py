"""CodingTask and MergeBranch."""

from __future__ import annotations

from typing import Any

from pydantic import Field

from agentpark.coding.log import tail
from agentpark.coding.merging import combine
from agentpark.coding.tasks import work_in
from agentpark.core import contract
from agentpark.core.errors import Skipped, UsageError
from agentpark.core.files import read_text
from agentpark.core.message import Data, Message, Meta, Text
from agentpark.engine.budgets import check_budgets
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.nodes._coding.conflicts import Conflicts
from agentpark.nodes._coding.desk import Desk
from agentpark.nodes._coding.judge import judge
from agentpark.nodes._coding.opening import open_task
from agentpark.nodes._coding.prompt import first_prompt
from agentpark.nodes._coding.settings import CodingSettings
from agentpark.nodes._coding.turns import see_request_through, take_turn

LONGEST_DIFF = 200_000  # in `.data`; the file has all of it


class CodingTask(Node):
    """Has a coding agent work on a branch of its own, which starts from the commits of the tasks that feed it.

    Its text is the agent's summary. Its data has `task`, `summary`, `branch`, `commit`, `worktree`, `diff` and `cost`.
    """

    idempotent = True  # it takes up its session, in its worktree
    keeps_time = True
    inputs = (0, None)
    produces = ("text", "data", "document")
    Settings = CodingSettings

    async def run(self, ctx: Context[CodingSettings]) -> Message:
        desk = Desk(ctx, await open_task(ctx))
        task = desk.task
        try:
            while task.phase != "done" and task.status != "discarded":
                await _advance(desk)
        finally:
            desk.give_slot()
        if task.status in ("rejected", "discarded"):
            raise Skipped
        result = await _result(desk)
        if task.status == "working":
            task.status = "ready"
            desk.save()
        return result


class MergeBranch(Node):
    """Merges the commits of the coding tasks that feed it into a branch. Uncommitted work is left as it is."""

    idempotent = True
    inputs = (1, None)
    produces = ("text", "data")

    class Settings(contract.Settings):
        into: str | None = Field(None, description="The branch; the one that the first task began on if unset.")

    async def run(self, ctx: Context[Settings]) -> Message:
        if not (work := work_in(ctx.store, ctx.inputs)):
            raise UsageError("There is nothing to merge. Pass a CodingTask, or its approval, and not just its text.")
        into, commit = await Conflicts(ctx, work[0][0], is_final=True).merge(work, ctx.settings.into)
        said = f"Merged {', '.join(task.branch for task, _ in work)} into {into} at {commit[:10]}."
        return Message(Text(said), Data.of({"branch": into, "commit": commit}))


async def _advance(desk: Desk) -> None:
    task = desk.task
    if task.asking:
        await see_request_through(desk)
    elif task.phase == "start":
        await _start(desk)
    elif task.phase == "review":
        await _review(desk)
    elif not desk.worktree.folder.is_dir():
        raise UsageError(f"The task's worktree {desk.worktree.folder} is gone. Start a new run.")
    elif task.phase == "judge":
        await desk.take_slot()
        await judge(desk)
        desk.give_slot()
    else:
        await check_budgets(desk.ctx)
        await desk.take_slot()
        await take_turn(desk)


async def _start(desk: Desk) -> None:
    """The upstream commits, the worktree and the prompt are recorded together, or not at all."""
    ctx, task, worktree = desk.ctx, desk.task, desk.worktree
    inputs = ctx.inputs
    if ctx.settings.approval == "manual":
        question = f"Start {task.agent} on this? {ctx.settings.prompt}".strip()
        answer = await ctx.ask(question, kind="approval", choices=("approve", "reject"), message=ctx.input, key="start")
        if answer is None or answer.choice == "reject":
            task.phase, task.status = "done", "discarded"
            desk.save()
            return
        inputs = inputs if answer.text is None else [ctx.input.with_text(answer.text)]
        inputs = [*inputs, Message.of(answer.comment)]
    if not task.base:
        commits = [commit for _, commit in work_in(ctx.store, ctx.inputs)]
        resolve = Conflicts(ctx, task, is_final=False).resolve
        task.base = await combine(worktree.repo, commits, f"Merge the work before {task.path}", resolve) or ""
    await check_budgets(ctx)
    await desk.take_slot()
    task.git_dir, task.commit = await worktree.create(), task.base
    task.prompt, task.phase = first_prompt(ctx, inputs, worktree.folder), "turn"
    desk.save()


async def _review(desk: Desk) -> None:
    ctx, task = desk.ctx, desk.task
    refused = f"It was refused: {'; '.join(task.refused)}. " if task.refused else ""
    merges = f" Merge also puts it into {task.target}." if task.target else ""
    answer = await desk.ask(
        f"{refused}Pass this work on? To follow up, write a comment.{merges}",
        kind="approval",
        choices=("approve", "follow-up", *(["merge"] if task.target else []), "reject", "discard"),
        message=await _result(desk),
    )
    assert answer
    if answer.choice == "follow-up":
        if note := answer.comment.strip():
            task.phase, task.note, task.refused = "turn", note, []
            desk.log.line(f"[Follow-up: {note}]")
    else:
        if answer.choice == "merge":
            task.merged_into, _ = await Conflicts(ctx, task, is_final=True).merge([(task, task.commit)], None)
        statuses: dict[str, Any] = {"merge": "merged", "reject": "rejected", "discard": "discarded"}
        task.phase, task.status = "done", statuses.get(answer.choice, "working")
        task.summary = task.summary if answer.text is None else answer.text
    desk.save()


async def _result(desk: Desk) -> Message:
    ctx, task = desk.ctx, desk.task
    diff, whole = await desk.worktree.diff_file(), await desk.worktree.diffs_with_earlier_work()
    await ctx.committed()  # what it has spent
    data = {
        "task": task.id,
        "summary": task.summary,
        "branch": task.branch,
        "commit": task.commit,
        "worktree": str(desk.worktree.folder),
        "diff": read_text(diff.path)[:LONGEST_DIFF],
        "cost": None if task.command else ctx.step.usage.cost,
    }
    return Message(Text(task.summary), Data.of(data), diff, *whole, Meta({"log": tail(desk.log.file)}, private=True))
