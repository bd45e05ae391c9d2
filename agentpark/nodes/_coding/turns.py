"""One turn of a coding agent: taking it up again after a crash, and parking it at a limit."""

from __future__ import annotations

import time

from agentpark.coding.drivers import DRIVERS
from agentpark.coding.drivers.turn import LoggedOut, RateLimited, Turn
from agentpark.coding.environment import environment
from agentpark.coding.wire import Hangup, RpcError
from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.safety import mask
from agentpark.nodes._coding.desk import Desk
from agentpark.nodes._coding.prompt import shared_in
from agentpark.nodes._console import command_of

FIRST_WAIT_SECONDS = 60  # when a rate limit does not say when it ends
LONGEST_WAIT_SECONDS = 3600
_INTERRUPTED = "You were interrupted. See what is already done, repeat none of it, and finish this:"


async def take_turn(desk: Desk) -> None:
    """Leaves the task to be judged, or parked."""
    ctx, task = desk.ctx, desk.task
    try:
        said = await _drive(desk)
    except RateLimited as limit:
        backoff = min(FIRST_WAIT_SECONDS * 2**task.limits, LONGEST_WAIT_SECONDS)
        seconds = limit.until - time.time() + 1 if limit.until and limit.until > time.time() else backoff
        when = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(time.time() + seconds))
        question = f"{task.agent} has reached a rate limit, and goes on by itself at {when}. Try now?"
        task.asking = {"kind": "limit", "question": question, "choices": ["retry"], "seconds": seconds}
        task.asking["detail"], task.limits = mask(ctx.park, str(limit)), task.limits + 1
    except LoggedOut as error:
        question = f"{task.agent} is not logged in. {DRIVERS[task.agent].login} Then retry."
        task.asking = {"kind": "login", "question": question, "choices": ["retry", "reject"]}
        task.asking["detail"] = mask(ctx.park, str(error))
    except UsageError:
        raise
    except AgentParkError as error:
        raise AgentParkError(mask(ctx.park, f"{task.agent} failed. {error}")) from None
    else:
        task.summary = mask(ctx.park, said.strip())
        ctx.store.context(ctx.run.key).update(shared_in(task.summary))
        task.phase, task.is_midway, task.limits, task.tree, task.granted = "judge", False, 0, "", []
    finally:
        desk.log.line()
    desk.save()


async def _drive(desk: Desk) -> str:
    ctx, task, driver = desk.ctx, desk.task, DRIVERS[desk.task.agent]
    told = [task.note or task.prompt] if task.session else [task.prompt, task.note]
    prompt = "\n\n".join(filter(None, [_INTERRUPTED * task.is_midway, *told]))
    env = environment(ctx.park, ctx.settings.env, driver.prefixes)
    command = task.command and command_of(task.command, shell=False)
    turn = Turn(desk, desk.log, prompt, task.session, desk.worktree.folder, env, ctx.settings.model, command)
    task.is_midway, desk.has_session = True, False
    desk.save()
    try:
        async with desk.timed("Its turn"):
            return await driver.run(turn)
    except AgentParkError as error:
        if desk.has_session or not task.session or type(error) not in (AgentParkError, Hangup, RpcError):
            raise
    desk.tell("Its session could not be opened, so a new one begins in the same worktree.")
    task.session, task.totals = "", [0, 0, 0]
    return await _drive(desk)


async def see_request_through(desk: Desk) -> None:
    """Wait out a limit or a login; or take the answer to what a CLI asked whose process has gone since."""
    task = desk.task
    asking = task.asking or {}
    answer = await desk.ask_again()
    outcome = ""
    if answer and asking["kind"] == "question":
        outcome = f"You asked: {asking['question']}\nThe answer: {answer.text}"
    elif answer and asking["kind"] == "approval":
        if why := desk.take_verdict(answer, asking["detail"]):
            desk.refused(f"{asking['detail']} ({why})")
        else:
            task.granted.append(asking["detail"])
        outcome = f"You asked to use this, and it has not run:\n{asking['detail']}\n{why or 'The owner approved it.'}"
    if outcome:
        task.note = f"{task.note or task.prompt}\n\n{outcome}"
    desk.save()
    if answer and asking["kind"] == "login" and answer.choice == "reject":
        raise UsageError(f"{task.agent} is not logged in. {DRIVERS[task.agent].login} Then resume the run.")
