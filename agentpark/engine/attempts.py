"""Runs one step: journals its start, asks about an unknown outcome, tries and retries it, and settles it."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING, Any

from agentpark.core.contract import EFFECTS, RESULT, Ports, Settings
from agentpark.core.errors import Skipped, StoreError, UsageError
from agentpark.core.failure import Failure
from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.fingerprint import Fingerprint
from agentpark.engine.loop import engine
from agentpark.engine.scope import Unsettled, current_scope
from agentpark.engine.streams import Streams
from agentpark.engine.tasks import kill_children_awaited_by
from agentpark.engine.threads import Interrupt

if TYPE_CHECKING:
    from agentpark.engine.step import Step

FIRST_RETRY_SECONDS = 0.25
LONGEST_RETRY_SECONDS = 30
GRACE_SECONDS = 3  # for code that catches its cancellation


class Attempts:
    __slots__ = (
        *("_began", "_cancelled", "_fingerprint", "_task"),
        *("context", "inputs", "settings", "step", "streams", "waits"),
    )

    def __init__(self, step: Step) -> None:
        self.step = step
        self.waits: list[Any] = []
        self.streams: Streams | None = None
        self.context: Context[Any] | None = None
        self._began = self._cancelled = False
        self.settings: Settings
        self.inputs: list[Message | None]
        self._journal_arguments()
        execution = step.execution
        if execution.ceiling != "external" and (
            EFFECTS.index(step.node.effect_with(self.settings)) > EFFECTS.index(execution.ceiling)
        ):
            execution.cancel_as = "stale"
            engine.loop.call_soon(execution.stop)
            self._cancelled = True
        execution.strands[id(self.waits)] = self.waits
        self._task = asyncio.Task(self._run(), loop=engine.loop, context=step.contextvars)

    def _journal_arguments(self) -> None:
        """Resolve the inputs and settings. Those that the journal already holds win."""
        step, record, arguments = self.step, self.step.record, self.step.arguments
        self.inputs, self.settings = arguments.resolve_inputs(), arguments.resolve_settings()
        if record.settings_ref:
            self.settings = arguments.with_recorded(self.settings, record.settings(reveal=True))
        else:
            record.settings_ref = record.payloads.put(arguments.recordable(self.settings)) if arguments.given else "{}"
        tracked = step.execution.tracks_staleness and not step.scope.depth
        self._fingerprint = Fingerprint(record.payloads, arguments, self.inputs, self.settings) if tracked else None
        if step.replaced_input is not None:
            self.inputs = [step.replaced_input]
        if record.inputs_ref:
            first = iter(record.inputs(reveal=True))
            self.inputs = [message and next(first, None) for message in self.inputs] + list(first)
        else:
            record.inputs_ref = record.payloads.put_messages([message for message in self.inputs if message])

    async def _run(self) -> None:
        outputs, error, self._began = None, None, True
        try:
            if not self._cancelled:
                outputs = await self._try_until_done()
        except BaseException as raised:
            error = raised
        self._finish(outputs, error)

    def _finish(self, outputs: dict[str, Message] | None, error: BaseException | None) -> None:
        step = self.step
        if step.execution.strands.pop(id(self.waits), None) is None:
            return  # it was given up on
        try:
            streamed = self.streams.close(None if self._cancelled else outputs) if self.streams else ""
            if self._fingerprint:
                step.record.fingerprint = self._fingerprint.value()
            if self._cancelled:
                step.settle(step.execution.cancel_as)
            elif isinstance(error, Skipped):
                step.settle("skipped")
            elif error is None:
                step.settle("done", outputs, streamed)
            else:
                step.fail(_explained(error))
        except StoreError as unrecorded:
            step.execution.abort(unrecorded)
            step.settle("cancelled")
        except Exception as unrecordable:
            step.fail(unrecordable)
        self.context = None
        step.execution.check_idle_soon()

    async def _try_until_done(self) -> dict[str, Message]:
        step, record, settings = self.step, self.step.record, self.settings
        was_cut_short = record.risky and record.status != "queued"
        record.risky = step.node.effect == "external" and not (step.node.idempotent or settings.idempotent)
        if was_cut_short and record.risky:
            await self._ask_about_unknown()
        tries = 0
        while True:
            if step.execution.questions.pause:
                await step.execution.questions.while_paused(Context(self))
            record.started = record.started or time.time()
            record.ended = None
            record.attempts += 1
            step.set_status("running")
            if step.node.effect == "external":
                await step.execution.committed(sync=True)
            try:
                return await self._try(again=tries > 0)
            except Exception as error:
                tries += 1
                if tries > settings.retries or self._cancelled or not getattr(error, "retryable", True):
                    raise
                await self._pause_before_retry(error, tries)

    async def _ask_about_unknown(self) -> None:
        step = self.step
        answer = await Context(self).ask(
            f"{step.path} started but did not finish, so it may or may not have taken effect. Retry or skip it?",
            kind="unknown",
            choices=("retry", "skip"),
            message=Message.join(filter(None, self.inputs), "\n"),
            key=f"unknown {step.record.attempts}",
        )
        if answer is None or answer.choice == "skip":
            raise Skipped

    async def _try(self, again: bool) -> dict[str, Message]:
        step, seconds = self.step, self.settings.timeout
        context = self.context = Context(self)
        if again:
            context.replaying, context.retry_before = True, step.execution.failure_time()
        current_scope.set(context)
        try:
            if seconds is None or step.node.keeps_time:
                result = await context.finish(step.node.run(context))
            else:
                result = await self._within(seconds, context)
        finally:
            if context.open or context.inner:
                await context.abandon()
            context.closed = True
            if context in (progress := step.execution.journal.progress):
                progress.remove(context)
                context.remember()
        return result.fired if type(result) is Ports else {RESULT: Message.of(result)}

    async def _within(self, seconds: float, context: Context[Any]) -> object:
        expired = False
        timer: asyncio.TimerHandle

        def expire() -> None:
            nonlocal expired, timer
            expired, timer = True, engine.loop.call_later(GRACE_SECONDS, expire)
            self._interrupt()

        timer = engine.loop.call_later(seconds, expire)
        try:
            result = await context.finish(self.step.node.run(context))
        except (Exception, asyncio.CancelledError, Interrupt):
            if not expired or self._cancelled:
                raise
        finally:
            timer.cancel()
        if expired:
            while self._task.uncancel():
                pass
            raise TimeoutError(f"It timed out after {seconds:g} s. Raise its `timeout` if it needs longer.")
        return result

    async def _pause_before_retry(self, error: Exception, tries: int) -> None:
        backoff = min(FIRST_RETRY_SECONDS * 2 ** (tries - 1), LONGEST_RETRY_SECONDS)
        seconds = getattr(error, "retry_after", None) or backoff
        if self.streams:
            self.streams.restart()
        notice = f"Retry {tries} of {self.settings.retries} in {seconds:g} s, after: {Failure.of(error).message}"
        self.step.execution.emit("notice", self.step.path, "", notice)
        self.step.set_status("queued")  # this try's outcome is known, so a crash now leaves nothing unknown
        await asyncio.sleep(seconds)

    def cancel(self) -> None:
        if self._cancelled or self._task.done():
            return
        self._cancelled = True
        if self._began:  # else it will see the flag
            self._interrupt()
            engine.loop.call_later(GRACE_SECONDS, self._finish, None, None)

    def _interrupt(self) -> None:
        kill_children_awaited_by(self._task)
        if self.context:
            self.context.cancel()
        self._task.cancel()


def _explained(error: BaseException) -> BaseException:
    if isinstance(error, Unsettled):
        advice = f"{error.step.path} has not finished, and async code must not block. Write `await` before reading it."
        return UsageError(advice).with_traceback(error.__traceback__)
    return error
