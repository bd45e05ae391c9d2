"""A step: one node in one run, from its creation until its outcome is in the journal."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from agentpark.core.contract import NodeState
from agentpark.core.errors import AgentParkError, NodeFailed, UsageError
from agentpark.core.failure import Failure, without_engine_frames
from agentpark.core.message import Message
from agentpark.core.usage import Usage
from agentpark.engine.attempts import Attempts
from agentpark.engine.loop import block_on, engine, resolve
from agentpark.engine.port import Outcome, Port
from agentpark.engine.scope import Scope, Unsettled, current_scope
from agentpark.store.steps import StepRecord

if TYPE_CHECKING:
    from agentpark.engine.arguments import Arguments
    from agentpark.engine.naming import Origin
    from agentpark.engine.node import Node


class Step(Outcome):
    """Apart from its constructor and the ways to wait for it, it belongs to the engine's loop."""

    __slots__ = (
        *("_missing", "_waiters", "arguments", "attempts", "contextvars", "execution", "is_retry", "known", "node"),
        *("origin", "record", "replaced_input", "scope", "settled", "stand_in"),
    )

    def __init__(self, scope: Scope, path: str, node: Node, arguments: Arguments, origin: Origin) -> None:
        super().__init__(path)
        execution = self.execution = scope.execution
        self.scope = scope
        self.node = node
        self.arguments = arguments
        self.origin = origin
        self.will_be_handled = origin.guarded
        self.contextvars = contextvars.copy_context()
        self.record = StepRecord(
            execution.store.payloads, execution.record.key, path, execution.next_position(), node.type_id, "queued"
        )
        self.known = False  # the journal held it before this process came to it
        self.is_retry = False  # it failed before, and a person has resumed the run
        self.settled = False  # its outcome is on disk, and others may act on it
        self.attempts: Attempts | None = None
        self.replaced_input: Message | None = None
        self.stand_in: Callable[[Step], bool] | None = None  # may settle it in place of running it
        self._waiters: list[Callable[[], object]] = []
        self._missing = 0

    def attach(self) -> None:
        """Join the run: replay the step, or start it as soon as its inputs have settled."""
        self.scope.open.add(self)
        try:
            if self.scope.replaying and self._replay():
                return
        except AgentParkError as error:
            self.refuse(error)
            return
        if self.scope.closed:
            self.cancel()
            return
        for port in (*self.arguments.sources, *self.arguments.gates):
            source = port._outcome
            if isinstance(source, Step) and not source.settled:
                self._missing += 1
                source._waiters.append(self._on_input_settled)
        if not self._missing:
            self._begin()
        elif not self.known:
            self.execution.save_queued(self.record)

    def _replay(self) -> bool:
        """Take up the journal's record of this step, and say whether that settles it."""
        steps = self.execution.store.steps
        was = steps.get(self.record.run, self.path)
        if was is None:
            return False
        retry = was.status == "failed" and not was.handled and (was.ended or 0) <= self.scope.retry_before
        # A step that remembers `outside` has work under way elsewhere, which a fresh record would lose.
        if not was.started or (
            retry and not (was.state().get("outside") or steps.has_finished_below(was.run, was.path))
        ):
            self.record.position, self.record.attempts = was.position, was.attempts
            return False  # nothing rests on its first inputs, so a mended prompt or command takes effect
        if was.type != self.record.type:
            raise UsageError(
                f"Run {self.execution.record.id} recorded {self.path} as a {was.type}, but it is now a "
                f"{self.record.type}. Give the new node another name, or start a new run."
            )
        self.record, self.known, self.is_retry = was, True, retry
        if retry:
            was.status, was.settings_ref, was.error_ref, was.ended = "queued", None, None, None
        elif was.status in ("done", "failed", "skipped"):
            self.status, self.outputs, self.failure = was.status, was.outputs(reveal=True), was.error
            self.handled |= was.handled
            self.execution.journal.commit_soon(self._release)  # until then, the run does not look idle
            return True
        return False

    def _on_input_settled(self) -> None:
        self._missing -= 1
        if not self._missing and self.status == "queued":
            self._begin()

    def _begin(self) -> None:
        try:
            if self.scope.closed:
                self.cancel()
            elif not (self.stand_in and self.stand_in(self)) and not self.skip_if_unfed():
                self.attempts = Attempts(self)
        except Exception as error:
            self.fail(error)

    def unfed_by(self) -> list[Port]:
        """The ports that did not fire, and without which it cannot run."""
        if self.replaced_input is not None:
            return [port for port in self.arguments.setting_ports() if port._outcome.value_at(port._port) is None]
        return lacking(self.arguments)

    def skip_if_unfed(self) -> bool:
        unfired = self.unfed_by()
        if unfired:
            if any(port._outcome.status == "cancelled" for port in unfired):
                self.cancel()
            else:
                self.cause = next(filter(None, (broken(port._outcome) for port in unfired)), None)
                self.settle("skipped")
        return bool(unfired)

    def reuse(self, was: StepRecord) -> None:
        """Settle with the result that another run made."""
        record = self.record
        record.started, record.inputs_ref, record.settings_ref = was.started, was.inputs_ref, was.settings_ref
        record.fingerprint, record.origin = was.fingerprint, was.origin or was.run
        self.settle("done", was.outputs(reveal=True))
        record.ended = was.ended

    def fail(self, error: BaseException) -> None:
        self.failure = self.record.error = Failure.of(error, self.origin.file, self.origin.line)
        self.exception = error.__cause__ if isinstance(error, NodeFailed) else without_engine_frames(error)
        self.settle("failed")

    def refuse(self, error: AgentParkError) -> None:
        """Fail without touching the record of the other step that had this path."""
        self.status, self.failure = "failed", Failure.of(error, self.origin.file, self.origin.line)
        self.execution.journal.commit_soon(self._release)

    def set_status(self, status: NodeState) -> None:
        self.status = self.record.status = status
        self.execution.save(self.record)

    def settle(self, status: NodeState, outputs: dict[str, Message] | None = None, streamed: str = "") -> None:
        record = self.record
        if outputs:
            record.set_outputs(outputs)
            self.outputs = outputs
        record.ended = self.execution.failure_time() if status == "failed" else time.time()
        record.handled = self.handled
        self.status = record.status = status
        self.execution.save(record, then=self._release, streamed=streamed)

    def _release(self) -> None:
        self.settled = True
        # A long run must not keep every step that led to the current one.
        scope = self.scope
        del self.node, self.arguments, self.contextvars, self.scope
        self.attempts = self.stand_in = None
        scope.on_settled(self)
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            waiter()

    def cancel(self) -> None:
        if self.attempts:
            self.attempts.cancel()
        elif self.status == "queued":
            self.settle(self.execution.cancel_as)

    def use_failed_port(self) -> None:
        if not self.handled:
            self.handled = True
            engine.call(self._record_handled)

    def _record_handled(self) -> None:
        if self.status == "failed" and not self.record.handled and self.record.ended:
            self.record.handled = True
            self.execution.save(self.record, quietly=True)

    @property
    def usage(self) -> Usage:
        return self.execution.store.steps.usage(self.record.run, self.path)

    def when_settled(self, callback: Callable[[], object]) -> None:
        if self.settled:
            callback()
        else:
            self._waiters.append(callback)

    def wait(self) -> None:
        reader = current_scope.get()
        if not self.settled:
            if engine.is_current:
                raise Unsettled(self)
            block_on(self._future_for(reader))
        self._on_read(reader)

    async def wait_async(self) -> None:
        reader = current_scope.get()
        if not self.settled:
            await self.settling(reader)
        self._on_read(reader)

    async def settling(self, waiter: Scope | None) -> None:
        if not self.settled and engine.is_current:
            future = engine.loop.create_future()
            self._waiters.append(partial(resolve, future))
            await (waiter.wait_for(future) if waiter else future)
        elif not self.settled:
            await asyncio.wrap_future(self._future_for(waiter))

    def _on_read(self, reader: Scope | None) -> None:
        if reader:
            reader.unwind_if_closed()
            reader.note_read(self)

    def _future_for(self, reader: Scope | None) -> concurrent.futures.Future[None]:
        """For a reader on another thread."""
        future: concurrent.futures.Future[None] = concurrent.futures.Future()
        future.set_running_or_notify_cancel()
        waits: list[Any] = reader.waits if reader else []

        def wake() -> None:
            waits.remove(future)
            future.set_result(None)

        def register() -> None:
            waits.append(future)
            self.when_settled(wake)
            self.execution.check_idle_soon()

        engine.call(register)
        return future


def lacking(arguments: Arguments) -> list[Port]:
    """Of the settled ports that a node was given, those that did not fire and that it cannot do without."""
    unfired = [port for port in arguments.sources if port._outcome.value_at(port._port) is None]
    if unfired and arguments.node_type.is_join and len(unfired) < len(arguments.sources) + arguments.count_plain():
        # A join does without a branch that was not taken, but not without one that broke.
        unfired = [port for port in unfired if broken(port._outcome)]
    if arguments.gates:
        unfired += [port for port in arguments.gates if port._outcome.value_at(port._port) is None]
    return unfired


def broken(outcome: Outcome) -> Outcome | None:
    """The failure that this outcome is or came from, unless the graph handles it."""
    failed = outcome if outcome.status in ("failed", "cancelled") else outcome.cause
    return failed if failed and not (failed.handled or failed.will_be_handled) else None
