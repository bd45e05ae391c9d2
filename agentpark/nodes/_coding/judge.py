"""Decides whether a turn's work is committed, goes back to the agent, or fails the task."""

from __future__ import annotations

from textwrap import shorten

from agentpark.coding.drivers.template import run_logged
from agentpark.coding.environment import environment
from agentpark.core.errors import AgentParkError
from agentpark.core.safety import Blocked, Safety, mask
from agentpark.nodes._coding.desk import Desk

_QUOTED_OUTPUT = 8000


async def judge(desk: Desk) -> None:
    task, worktree, settings = desk.task, desk.worktree, desk.ctx.settings
    if task.tree:
        await worktree.restore(task.tree)  # a check was cut short
    else:
        task.tree = await worktree.snapshot()
        desk.save()
    changes = await worktree.changes(task.commit, task.tree)
    complaint = _unsafe(desk, changes) or await _unresolved(desk) or await _failed_check(desk)
    has_changed = bool(changes) or task.tree != await worktree.git("rev-parse", f"{task.commit}^{{tree}}")
    is_futile = bool(task.refused) and not has_changed
    if complaint or is_futile:
        refused = f"It changed nothing, and was refused: {'; '.join(task.refused)}"
        task.phase, task.note, task.repairs = "turn", complaint or task.note, task.repairs + 1
        if is_over := is_futile or task.repairs > settings.repairs:
            task.repairs, task.refused = 0, []  # for when the run is resumed
        desk.save()
        if is_over:
            advice = f"Its files are in {worktree.folder}. Resume the run to let it try again."
            raise AgentParkError(f"{refused if is_futile else (complaint or '')[-3000:]}\n{advice}")
        desk.tell(f"It goes back to the agent ({task.repairs} of {settings.repairs}).")
        return
    title = shorten((settings.prompt.strip() or task.summary).partition("\n")[0][:500], 60, placeholder="…")
    message = mask(desk.ctx.park, f"{task.path}: {title}\n\n{task.summary[:4000]}\n")
    task.commit = await worktree.commit(message if has_changed else None)
    task.repairs, task.tree = 0, ""
    task.phase = "review" if settings.review or (task.refused and not settings.check) else "done"
    desk.save()


def _unsafe(desk: Desk, changes: list[tuple[str, str]]) -> str | None:
    try:
        for warning in Safety(desk.ctx.park).enforce(files=changes):
            desk.tell(warning)
    except Blocked as blocked:
        return f"The work was not committed. {blocked}"
    return None


async def _unresolved(desk: Desk) -> str | None:
    if not desk.ctx.input.meta.get("conflict"):
        return None
    code, files = await desk.worktree.git.attempt("grep", "-lE", "^(<{7}|>{7}) [0-9a-f]{40}", desk.task.tree)
    return None if code else f"Conflict markers are left in: {files.replace(f'{desk.task.tree}:', '')}"


async def _failed_check(desk: Desk) -> str | None:
    ctx, worktree = desk.ctx, desk.worktree
    if not (check := ctx.settings.check):
        return None
    desk.log.line(f"> {check}")
    try:
        async with desk.timed("The check"):
            code, out, err = await run_logged(check, worktree.folder, environment(ctx.park, ctx.settings.env), desk.log)
    except AgentParkError as error:
        code, out, err = 1, "", str(error)
    await worktree.restore(desk.task.tree)
    output = mask(ctx.park, f"{out}\n{err}".strip())[-_QUOTED_OUTPUT:]
    verdict = f"The check `{check}` failed with code {code} and {'that' if output else 'no'} output. Mend the cause."
    return f"{output}\n\n{verdict}".strip() if code else None
