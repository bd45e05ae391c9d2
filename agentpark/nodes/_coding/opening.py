"""Finds the task that a step is to work on: its own from before a restart, one to follow up, or a new one."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from agentpark.coding.git import Git, find_repository
from agentpark.coding.options import worktrees_folder
from agentpark.coding.tasks import require_at_rest, work_in
from agentpark.coding.worktree import Worktree
from agentpark.core.errors import UsageError
from agentpark.engine.context import Context
from agentpark.nodes._coding.prompt import attach
from agentpark.nodes._coding.settings import CodingSettings
from agentpark.store.coding import Task


async def open_task(ctx: Context[CodingSettings]) -> Task:
    coding, settings = ctx.store.coding, ctx.settings
    task = next(iter(coding.find(run=ctx.run.key, path=ctx.path)), None)
    if task and task.status == "removed":
        coding.save(replace(task, path=f"{task.path} ({task.id})"))  # make way for a new one
        task = None
    if task and task.phase == "start":  # nothing rests on its settings yet
        task = await _new(ctx, task.id)
    elif task and task.wanted != settings.prompt:  # mended, before the run was resumed
        task.note = f"{task.note or task.prompt}\n\nYour task has changed to: {settings.prompt}"
    task = task or _followed(ctx) or await _new(ctx, os.urandom(4).hex())
    agent = "command" if settings.command else settings.agent
    if agent != task.agent:
        task.session, task.totals = "", [0, 0, 0]
    task.agent, task.command, task.wanted = agent, settings.command, settings.prompt
    coding.save(task)
    return task


def _followed(ctx: Context[CodingSettings]) -> Task | None:
    """A message sent to the node itself follows up its last task."""
    coding, note = ctx.store.coding, ctx.step.replaced_input
    if ctx.settings.follows:
        was, note = coding.get(ctx.settings.follows), ctx.input
    elif note is None:
        return None
    elif "follows" in note.meta:
        was = coding.get(str(note.meta["follows"]))
    elif last := coding.newest(ctx.run.graph, ctx.run.conversation, ctx.path):
        was = last
    else:
        return None
    require_at_rest(ctx.store, was)
    if not was.git_dir:
        raise UsageError(f"Task {was.id} never began, so it cannot be followed up. Run it again.")
    text = "\n".join([note.text or ctx.settings.prompt, *attach(ctx, [note], Worktree(ctx.park, was).folder, [])])
    task = replace(was, run=ctx.run.key, path=ctx.path, status="working", phase="turn", note=text, asking=None)
    task.refused, task.repairs, task.is_midway = [], 0, False
    coding.replace(was, task)
    shared = ctx.store.context(task.run)
    for key, value in ctx.store.context(was.run, reveal=True).items():
        shared.setdefault(key, value)
    return task


async def _new(ctx: Context[CodingSettings], id: str) -> Task:
    settings, upstream = ctx.settings, work_in(ctx.store, ctx.inputs)
    if not (settings.prompt.strip() or ctx.input.text.strip()):
        raise UsageError("The task has nothing to do. Give it `prompt=`, or an input.")
    if settings.repo is None and not upstream:
        raise UsageError("The task has no repository. Give it `repo=`, or another task as its input.")
    branch = f"agentpark/{re.sub(r'[^a-z0-9]+', '-', ctx.path.lower()).strip('-')[:40] or 'task'}-{id}"
    task = Task(id, ctx.run.key, ctx.path, "working", "", branch, "", "")
    task.folder = str(worktrees_folder(ctx.park) / id)
    if settings.repo is None:
        task.repo = upstream[0][0].repo
    else:
        git = Git(ctx.working_path / settings.repo.expanduser())
        task.repo = str(await find_repository(git.folder))
    if upstream and upstream[0][0].repo == task.repo:
        task.target = upstream[0][0].target
    else:
        start = settings.base or "HEAD"
        task.base = await git.commit_of(start)
        name = await git("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", start)
        task.target = name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else ""
    return task
