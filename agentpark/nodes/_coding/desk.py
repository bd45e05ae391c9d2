"""A task's dealings with people and with the pool: it holds no place there while it waits for someone."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from agentpark.capabilities.approval import allows
from agentpark.coding.drivers.turn import Spent, ToolUse
from agentpark.coding.log import Log
from agentpark.coding.pool import pool_of
from agentpark.coding.worktree import Worktree
from agentpark.core.errors import AgentParkError
from agentpark.core.message import Message, Meta, Text
from agentpark.core.safety import Blocked, Safety, mask
from agentpark.core.usage import Usage
from agentpark.engine.context import Context
from agentpark.engine.loop import engine
from agentpark.nodes._coding.prices import list_price
from agentpark.nodes._coding.settings import DEFAULT_SECONDS, CodingSettings
from agentpark.store.coding import Task
from agentpark.store.requests import Answer


class Desk:
    """It is also the `Host` that drivers report to."""

    def __init__(self, ctx: Context[CodingSettings], task: Task) -> None:
        self.ctx = ctx
        self.task = task
        self.worktree = Worktree(ctx.park, task)
        self.log = Log(ctx, self.worktree.records / "log.txt")
        self.has_session = False
        self._has_slot = False
        self._clock: asyncio.Timeout | None = None

    def save(self) -> None:
        self.ctx.store.coding.save(self.task)

    def tell(self, text: str) -> None:
        self.ctx.notice(mask(self.ctx.park, text))
        self.log.line(f"[{text}]")

    # The pool and the clock

    async def take_slot(self) -> None:
        questions = self.ctx.execution.questions
        while not self._has_slot:
            if self._clock is None:  # a turn that has begun finishes
                await questions.while_paused(self.ctx)
            self._has_slot = True
            await pool_of(self.ctx.store).enter(self.task, self.ctx.settings.priority)
            if questions.pause and self._clock is None:
                self.give_slot()

    def give_slot(self) -> None:
        if self._has_slot:
            self._has_slot = False
            pool_of(self.ctx.store).leave(self.task)

    @asynccontextmanager
    async def timed(self, what: str) -> AsyncIterator[None]:
        seconds = self.ctx.settings.timeout or DEFAULT_SECONDS
        try:
            async with asyncio.timeout(seconds) as self._clock:
                yield
        except TimeoutError:
            raise AgentParkError(
                f"{what} timed out after {seconds:g} s. Raise `timeout`, and resume the run."
            ) from None
        finally:
            self._clock = None

    # People

    async def ask(self, question: str, *, stays: bool = False, **options: Any) -> Answer | None:
        """Save the task after acting on the answer; until then a restart gets the same answer.

        With `stays`, this process keeps the run meanwhile.
        """
        self.give_slot()
        record, key = self.ctx.step.record, f"{self.task.id} {self.task.asked}"
        record.risky = stays
        try:
            answer = await self.ctx.ask(mask(self.ctx.park, question), key=key, **options)
        finally:
            record.risky = False
        self.task.asked += 1
        return answer

    async def ask_again(self) -> Answer | None:
        """Wait for the request in `task.asking`, which outlives the CLI's process."""
        asking = self.task.asking
        assert asking
        self.save()
        answer = await self.ask(
            asking["question"],
            stays=self._clock is not None or asking["kind"] == "limit",
            kind=asking["kind"],
            choices=tuple(asking.get("choices", ())),
            message=Message(Text(asking.get("detail", "")), Meta({"plain": True}, private=True)),
            expires=asking.get("seconds"),
        )
        self.task.asking = None
        return answer

    async def _ask_within_turn(self, **asking: Any) -> Answer:
        clock, self.task.asking = self._clock, asking
        assert clock
        left = (clock.when() or 0) - engine.loop.time()
        clock.reschedule(None)
        answer = await self.ask_again()
        await self.take_slot()
        self.save()
        clock.reschedule(engine.loop.time() + left)
        return answer or Answer()

    # What drivers report and ask

    def began(self, session: str) -> None:
        self.has_session, self.task.session = True, session
        self.save()

    async def spent(self, spent: Spent) -> None:
        if spent.input_tokens or spent.output_tokens or spent.cost:
            cost = spent.cost or await asyncio.to_thread(list_price, self.task.agent, spent)
            self.ctx.spend(Usage(1, spent.input_tokens, spent.output_tokens, cost), self.task.agent, spent.model)
            self.save()

    def growth(self, index: int, total: float) -> float:
        before, self.task.totals[index] = self.task.totals[index], total
        return total - before if total >= before else total

    def refused(self, what: str) -> None:
        self.task.refused.append(mask(self.ctx.park, what)[:300])
        self.log.line(f"! Refused: {what}")
        self.save()

    async def answer(self, question: str, options: list[str]) -> str:
        detail = mask(self.ctx.park, "\n".join(f"- {option}" for option in options))
        return (await self._ask_within_turn(kind="question", question=question, detail=detail)).text or ""

    async def refusal(self, use: ToolUse) -> str | None:
        if why := await self._judge(use):
            self.refused(f"{use.command or use.name} ({why})")
        return why

    async def _judge(self, use: ToolUse) -> str | None:
        settings, folder, task = self.ctx.settings, self.worktree.folder.resolve(), self.task
        paths = [(folder / path).resolve() for path in use.paths]
        inside = [path.relative_to(folder) if path.is_relative_to(folder) else path for path in paths]
        try:
            warnings = Safety(self.ctx.park).enforce(command=use.command, files=[(str(path), "") for path in inside])
        except Blocked as blocked:
            return str(blocked)
        for warning in warnings:
            self.tell(warning)
        detail = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in use.detail)
        detail = mask(self.ctx.park, detail)
        if detail in task.granted:
            task.granted.remove(detail)
            return None
        is_plain = use.command and use.command == use.detail  # it asks for nothing beyond the command
        if (
            (use.is_edit and inside and not any(path.is_absolute() for path in inside))
            or detail in task.always
            or (is_plain and any(allows(f"c({rule})", "c", use.command, is_command=True) for rule in settings.allow))
            or (is_plain and use.command == settings.check)
        ):
            return None
        question = " ".join([*warnings, f"May {task.agent} use {use.name}, as shown? Always holds for this task."])
        choices = ["approve", "always", "reject"]
        answer = await self._ask_within_turn(kind="approval", question=question, detail=detail, choices=choices)
        return self.take_verdict(answer, detail)

    def take_verdict(self, answer: Answer, detail: str) -> str | None:
        if answer.choice not in ("approve", "always"):
            return f"The owner refused. {answer.comment}".strip()
        if answer.text not in (None, detail):
            return f"The owner wants this instead: {answer.text}"
        if answer.choice == "always":
            self.task.always.append(detail)
        return None
