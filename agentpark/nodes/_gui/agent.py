"""The loop: look, plan, act; and when the planner says that it is done, look again and verify."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from agentpark.core.contract import Effect, explain_invalid
from agentpark.core.errors import AgentParkError, Skipped, UsageError
from agentpark.core.message import Data, Message, Meta, Resource, Text
from agentpark.desktop.actions import Action
from agentpark.desktop.pictures import marked
from agentpark.desktop.screen import Screen, hold_screen
from agentpark.engine.budgets import check_budgets
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.nodes._agent.agent import SECOND_CHANCES, read_json
from agentpark.nodes._agent.model import paid_reply, show_in, take_turn
from agentpark.nodes._agent.steps import InnerStep
from agentpark.nodes._gui.settings import PLAN_FORMAT, PLANNER, VERDICT_FORMAT, VERIFIER, GuiSettings
from agentpark.providers import ChatRequest, Provider, Turn, choose_provider

M = TypeVar("M", bound=BaseModel)
MOST_RECALLED = 50  # earlier steps that the planner is told of


class GuiAgent(Node):
    """Does a task on the desktop: a vision model looks, clicks and types until a second look confirms it is done."""

    idempotent = True  # each action is a step of its own, which a resume never repeats
    produces = ("text", "data", "image")
    Settings = GuiSettings

    @classmethod
    def effect_with(cls, settings: Any) -> Effect:
        return "paid" if settings.dry_run else "external"

    async def run(self, ctx: Context[GuiSettings]) -> Message:
        settings = ctx.settings
        task = "\n\n".join(filter(None, [settings.instruction.strip(), ctx.input.text.strip()]))
        if not (task or settings.mock_actions):
            raise UsageError("The GuiAgent has no task. Give it an input, or an `instruction`.")
        async with hold_screen(ctx, settings.capture_region, settings.max_image_side) as screen:
            return await _Loop(ctx, screen, task).finish()


class NotDone(AgentParkError):
    retryable = False


class Verdict(BaseModel):
    done: bool
    reason: str = ""


class _Look(InnerStep):
    type_id = "screenshot"
    effect = "pure"


class _Act(InnerStep):
    type_id = "gui_action"


class _Loop:
    def __init__(self, ctx: Context[GuiSettings], screen: Screen, task: str) -> None:
        self._ctx, self._screen, self._task = ctx, screen, task
        settings = self._settings = ctx.settings
        self._grid = (1000, 1000) if settings.coordinates == "thousandths" else screen.size
        self._planner = None if settings.mock_actions else self._choose(settings.provider, settings.mode)
        verifier = settings.verify_provider or settings.provider
        self._verifier = self._choose(verifier, settings.verify_mode) if settings.verifies else None
        self._log: list[str] = []
        self._calls = 0

    def _choose(self, name: str | None, mode: str) -> Provider:
        return choose_provider(self._ctx.park, name, mode=mode, features=["image"]).provider

    async def finish(self) -> Message:
        mocks = self._settings.mock_actions
        for number in range(1, len(mocks) + 2 if mocks else self._settings.max_steps + 1):
            seen = await self._look()
            action = await self._plan(seen, number)
            if action.action == "fail":
                raise NotDone(f"The model gave up: {action.text or action.thought} Check the screen and the task.")
            if action.action != "done":
                self._log.append(
                    f"{number}. {action}: {await self._act(action, seen, number)} {action.thought}".strip()
                )
                if self._settings.dry_run and not mocks:
                    return self._result(f"Dry run: it would {action}.", [], verified=False)
                continue
            answer = (
                action.text or action.thought or ("Dry run: nothing was done." if self._settings.dry_run else "Done.")
            )
            if not self._verifier:
                return self._result(answer, seen.files, verified=False)
            seen = await self._look()
            verdict = await self._verify(self._verifier, seen, answer)
            if verdict.done:
                return self._result(answer, seen.files, verified=True)
            self._log.append(f"{number}. done: The verifier disagrees. {verdict.reason}")
        advice = "Change `mock_actions`" if mocks else "Raise `max_steps`, or make the task smaller"
        raise NotDone(f"The task is not done after {len(self._log)} steps. {advice}. The last was {self._log[-1]}")

    def _result(self, text: str, shots: list[Resource], *, verified: bool) -> Message:
        return Message(Text(text), Data.of({"verified": verified, "steps": self._log}), *shots)

    async def _look(self) -> Message:
        async def look(ctx: Context[Any]) -> Message:
            if self._planner:
                await check_budgets(ctx)  # first, or the picture would grow old while the owner is asked
            return Message(await self._screen.look(), Meta({"hold": self._screen.hold}, private=True))

        return (await _Look(self._ctx, "look", look)).message

    async def _plan(self, seen: Message, number: int) -> Action:
        settings = self._settings
        if not self._planner:
            return [*settings.mock_actions, Action(action="done")][number - 1]
        so_far = "\n".join(line[:500] for line in self._log[-MOST_RECALLED:]) or "None."
        grid = f"In this screenshot, x runs from 0 at the left to {self._grid[0]}, and y down to {self._grid[1]}."
        question = Message(Text(f"Task: {self._task}\n\nSteps so far:\n{so_far}\n\n{grid}"), *seen.files)
        system = f"{settings.system_prompt or PLANNER}\n\n{PLAN_FORMAT}"
        return await self._ask("plan", self._planner, system, question, Action, settings.planner_timeout_seconds)

    async def _verify(self, provider: Provider, seen: Message, answer: str) -> Verdict:
        settings = self._settings
        question = Message(Text(f"Task: {self._task}\n\nThey say: {answer}"), *seen.files)
        system = f"{settings.verify_prompt or VERIFIER}\n\n{VERDICT_FORMAT}"
        return await self._ask("verify", provider, system, question, Verdict, settings.verify_timeout_seconds)

    async def _ask(self, name: str, by: Provider, system: str, question: Message, shape: type[M], seconds: float) -> M:
        turns = [Turn("user", question)]

        async def reply(ctx: Context[Any]) -> Message:
            request = ChatRequest(list(turns), system=system)
            return (await paid_reply(ctx, partial(by.complete, request, show_in(ctx)))).message

        while True:
            self._calls += 1
            said = await take_turn(self._ctx, name, reply, timeout=seconds)
            try:
                return read_json(said, shape)
            except ValidationError as error:
                problem = explain_invalid(error)
            # A resume replays the mistakes that it gave up on, and must get past them to try again.
            if len(turns) > 2 * SECOND_CHANCES and self._calls > self._ctx.state.get("gave_up", 0):
                self._ctx.remember(gave_up=self._calls)
                raise NotDone(f"The model's answer to '{name}' cannot be used. {problem} Use another model.")
            turns += [
                Turn("assistant", said),
                Turn("user", Message.of(f"{problem} Answer again, with the JSON alone.")),
            ]

    async def _act(self, action: Action, seen: Message, number: int) -> str:
        async def act(ctx: Context[Any]) -> Message:
            if self._planner and seen.meta["hold"] != self._screen.hold:
                return Message.of("Not carried out now: the run was interrupted, and the screen may have changed.")
            try:
                if not self._settings.dry_run:
                    await self._screen.perform(action, self._grid)
                caption = ctx.park.secrets.mask(f"{number}. {action}")[:80]
                picture = await asyncio.to_thread(marked, seen.files[0], action, self._grid, caption)
            except ValueError as error:  # a point or a key that does not exist
                if not self._planner:
                    raise UsageError(f"Mock action {number} is wrong. {error}") from None
                return Message.of(f"Refused. {error}")
            return Message(Text("Not carried out." if self._settings.dry_run else "Carried out."), picture)

        harmless = self._settings.dry_run or self._settings.idempotent or action.action in ("wait", "move")
        try:
            return (await _Act(self._ctx, action.action, act, Message.of(str(action)), idempotent=harmless)).text
        except Skipped:
            return "Interrupted, so it may or may not have happened."
