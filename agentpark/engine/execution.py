"""An execution: one process's time as the owner of a run, until the run ends or has only a person to wait for."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import itertools
import math
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any

from agentpark.core.contract import RESULT, Effect, NodeState, RunState
from agentpark.core.errors import AgentParkError, Stopped, UsageError
from agentpark.core.failure import Failure
from agentpark.core.usage import Usage
from agentpark.engine.loop import engine, resolve
from agentpark.engine.offspring import Offspring
from agentpark.engine.questions import Questions
from agentpark.engine.scope import Scope, current_scope
from agentpark.engine.site import Site
from agentpark.engine.step import Step
from agentpark.engine.tasks import ScopeTask
from agentpark.engine.threads import Interrupt
from agentpark.store import Store
from agentpark.store.events import EventKind
from agentpark.store.requests import Request
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord

Driver = Callable[[Scope], Awaitable[None]]


class Execution:
    """Apart from its constructor, `start` and its two futures, it belongs to the engine's loop."""

    step_type: type[Step] = Step
    replay: Any = None  # in a test, the recording that stands in for models, tools and people

    def __init__(self, store: Store, record: RunRecord, *, resumed: bool, ceiling: Effect = "external") -> None:
        self.store = store
        self.record = record
        self.resumed = resumed
        self.ceiling = ceiling  # the strongest effect that may run
        self.cancel_as: NodeState = "cancelled"
        self.tracks_staleness = record.kind in ("notebook", "edit")
        self.replaces_turns = False  # a re-run: each agent's new turn takes the place of its last
        self.base: int | None = None  # the run that it retries or forks
        self.frozen = False  # it is being unwound, and records nothing more
        self.error: BaseException | None = None
        self.on_waiting: Callable[[list[Request]], None] | None = None
        self.began: concurrent.futures.Future[None] = concurrent.futures.Future()  # its turn in the chat has come
        self.over: concurrent.futures.Future[None] = concurrent.futures.Future()
        self.began.set_running_or_notify_cancel()  # so that no waiter can cancel them
        self.over.set_running_or_notify_cancel()
        self.site = Site.of(store)
        self.journal = self.site.journal
        self.root = Scope(self, "")
        # Each piece of code in progress, as the futures that it is blocked on.
        self.strands: dict[int, list[Any]] = {id(self.root.waits): self.root.waits}
        self.next_position = itertools.count(store.steps.last_position(record.key) + 1 if resumed else 1).__next__
        self._seq = store.events.last_seq(record.key) if resumed else 0
        self.questions = Questions(self)
        self.offspring = Offspring()
        self._recording = True  # false once the journal may have another writer
        self._turn: asyncio.Future[None] | None = None
        self._task: asyncio.Task[None] | None = None
        self._idle_check_due = False
        self._stopping = self._is_released = False
        self._last_failure = record.retry_before
        store.park.secrets.refresh()

    def start(self, driver: Driver) -> None:
        context = contextvars.copy_context()
        context.run(current_scope.set, self.root)
        engine.call(self._start, driver, context)

    def _start(self, driver: Driver, context: contextvars.Context) -> None:
        self.site.executions[self.record.key] = self
        self.site.watch()
        self._task = asyncio.Task(self._drive(driver), loop=engine.loop, context=context)
        if self.record.stop:
            self.stop()

    async def _drive(self, driver: Driver) -> None:
        try:
            await self._wait_for_turn()
            self.began.set_result(None)
            if not self.root.closed:
                await driver(self.root)
        except (asyncio.CancelledError, Interrupt):
            self.stop()
        except BaseException as error:
            self.error = self.error or error
        self._task = None
        await self.root.drain()
        self.root.closed = True
        try:
            self.offspring.release(kill=self._stopping)
            if not self.frozen:
                self._end()
        finally:
            self._recording = False
            if self.site.executions.get(self.record.key) is self:
                del self.site.executions[self.record.key]
                if self.frozen:
                    self.site.give_up(self.record.key)
            if not self.began.done():
                self.began.set_result(None)
            self.over.set_result(None)
        if self.record.ordered:
            self.site.look()

    def _end(self) -> None:
        failed = self.root.first_unhandled()
        if failed and not self._stopping:
            self.error = self.error or failed.why_not(RESULT)
        status: RunState = "cancelled" if self._stopping else "failed" if self.error else "done"

        def record() -> None:
            self.journal.write()
            if self._stopping:
                self.store.requests.withdraw(self.record.key)
                for path in self.store.steps.close_unfinished(self.record.key):
                    self.emit("step", path, "cancelled")
            elif pause := self.store.requests.pauses().get(self.record.key):
                self.store.requests.withdraw(self.record.key, pause)
            self._record_status(status)
            failure = Failure.of(self.error) if self.error and status == "failed" else None
            self.store.runs.release(self.record.key, status, failure, time.time())

        self.journal.commit(record)

    def _record_status(self, status: RunState) -> None:
        self.record.status = status
        self.emit("run", "", status)
        self.journal.write()

    # What steps record

    def emit(self, kind: EventKind, path: str, label: str, text: str = "", offset: int = 0) -> int:
        if self._recording:
            self._seq += 1
            text = self.store.payloads.clean(text) if kind == "notice" else text
            self.journal.events.append((self.record.key, self._seq, time.time(), kind, path, label, text, offset))
            self.journal.commit_later()
        return self._seq

    def save(
        self, record: StepRecord, *, then: Callable[[], object] | None = None, streamed: str = "", quietly: bool = False
    ) -> None:
        """Journal a step's state. With `then`, commit at once and call it afterwards."""
        if self._recording:
            self.journal.steps[id(record)] = record
            if quietly:
                self.journal.commit_later()
            else:
                self.emit("step", record.path, record.status, streamed)
        if then:
            self.journal.commit_soon(then)

    def failure_time(self) -> float:
        """Now, but never running backwards as the clock can: these times decide which failures are tried again."""
        self._last_failure = max(time.time(), math.nextafter(self._last_failure, math.inf))
        return self._last_failure

    def save_queued(self, record: StepRecord) -> None:
        self.journal.queued.append(record)
        self.journal.commit_later()

    def spend(self, path: str, usage: Usage, provider: str, model: str) -> None:
        self.journal.spending.append((self.record.key, path, time.time(), provider, model, usage))
        self.journal.commit_later()

    def committed(self, *, sync: bool = False) -> asyncio.Future[None]:
        future = engine.loop.create_future()
        self.journal.commit_soon(partial(resolve, future), sync=sync)
        return future

    # Code that runs side by side

    def spawn(self, scope: Scope, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run code in a scope and a strand of its own."""
        waits = scope.waits = []
        self.strands[id(waits)] = waits
        context = contextvars.copy_context()
        context.run(current_scope.set, scope)
        task = ScopeTask(work, loop=engine.loop, context=context)
        task.scope = scope
        task.add_done_callback(lambda _: engine.loop.call_soon(self._end_strand, waits))
        return task

    def _end_strand(self, waits: list[Any]) -> None:
        del self.strands[id(waits)]
        self.check_idle_soon()

    async def join(self, scope: Scope, tasks: list[asyncio.Task[None]]) -> None:
        """Wait for spawned tasks, cancelling them if this is cancelled, and raise the first error."""
        for result in await scope.wait_for(asyncio.gather(*tasks, return_exceptions=True)):
            if result:
                raise result

    # Waiting for a person

    def leave_waiting(self) -> None:
        if self.record.status == "waiting" and not self.frozen:
            self.store.runs.set_status(self.record.key, "running")
            self.record.status = "running"
            self.emit("run", "", "running")

    def check_idle_soon(self) -> None:
        if self.questions.open and not self._idle_check_due:
            self._idle_check_due = True
            engine.loop.call_soon(self._check_idle)

    def _check_idle(self) -> None:
        self._idle_check_due = False
        if not self.questions.open or self.root.closed or (self.record.status == "waiting" and not self.error):
            return
        if not all(waits and not any(future.done() for future in waits) for waits in self.strands.values()):
            return
        if self.journal.is_committing:
            self.journal.commit_soon(self.check_idle_soon)
            return
        self.journal.commit(self._pause)
        if self._is_released and not self.frozen:  # else the commit failed, and it is given up instead
            del self.site.executions[self.record.key]
            self.error = None
            self._unwind()
        self.site.look()

    def _pause(self) -> None:
        """In one transaction with the look for late answers and stops, so that none goes unnoticed."""
        key, runs = self.record.key, self.store.runs
        self.journal.write()
        if self.questions.decided() or key in runs.asked_to_stop():
            return
        self.journal.include_lazy()
        begun = [step for step in self.root.all_open() if step.status in ("running", "waiting")]
        # A script cannot be unwound and run again, and neither can an external step that is halfway through.
        if not self.error and (self.record.kind in ("script", "node") or any(step.record.risky for step in begun)):
            self._record_status("waiting")
            runs.set_status(key, "waiting")
            if self.on_waiting:
                self.on_waiting(list(self.questions.open.values()))
            return
        for step in begun:
            if step.status == "running":
                step.set_status("waiting")
        failure = Failure.of(self.error) if self.error else None
        self._record_status("failed" if failure else "waiting")
        runs.release(key, self.record.status, failure, time.time() if failure else None)
        self._is_released = True

    # A chat's order

    @property
    def awaits_turn(self) -> bool:
        return self._turn is not None and not self._turn.done()

    async def _wait_for_turn(self) -> None:
        if self.record.ordered and not self.root.closed:
            self._turn = engine.loop.create_future()
            self.site.give_turns()
            await self._turn
        self.record.status = "running"
        self.emit("run", "", "running")

    def take_turn(self) -> None:
        def take() -> bool:
            if is_next := self.store.runs.is_next_in_chat(self.record):
                self.store.runs.set_status(self.record.key, "running")
            return is_next

        if self._turn and self.store.runs.is_next_in_chat(self.record) and self.store.write(take):
            self._turn.set_result(None)

    # Ending early

    def stop(self) -> None:
        if not self.root.closed:
            self._stopping = True
            self._cancel()

    def stop_node(self, name: str) -> None:
        """Stop one node and what is downstream of it. The other branches finish; then the run counts as stopped."""
        for step in [step for step in self.root.all_open() if step.path == name]:
            self._stopping = True
            step.cancel()

    def leave_script(self, error: BaseException | None) -> None:
        """The script's block has ended. After an error, running steps finish, but no person is waited for."""
        if isinstance(error, Exception):
            self.error = self.error or error
        elif error is not None and not (isinstance(error, SystemExit) and not error.code):
            self.stop()

    def interrupt(self) -> None:
        """Record what is known, and leave the rest for a resume."""
        if not self.frozen:
            self.journal.commit()
            self._unwind()

    def abort(self, error: AgentParkError) -> None:
        self.error = error
        self._unwind()

    def _unwind(self) -> None:
        self.frozen, self._recording = True, False
        self.journal.forget(self.record.key)
        self._cancel()

    def _cancel(self) -> None:
        self.root.cancel()
        if self._task and getattr(self._task.get_coro(), "cr_await", None) is not None:
            self._task.cancel()
            self._task = None

    def why_closed(self, scope: Scope) -> BaseException:
        if scope.parent and (self.frozen or self._stopping):
            return Interrupt()
        if self.frozen or self._stopping:
            return self.error or Stopped(
                f"Run {self.record.id} was stopped. Run it again with the same id to resume it."
            )
        return UsageError("This node was made after its run, cell or body had ended. Make it before that code returns.")
