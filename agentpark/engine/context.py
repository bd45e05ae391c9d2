"""What a running node is given: its inputs and settings, and the engine's services."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from agentpark.core.contract import OWNER, RESULT, Settings
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.core.usage import Usage
from agentpark.engine.loop import engine
from agentpark.engine.port import Port, message_of
from agentpark.engine.scope import Scope, current_scope
from agentpark.engine.streams import Streams
from agentpark.engine.user_code import call_user_code
from agentpark.store import Store
from agentpark.store.memory import MemoryKey
from agentpark.store.requests import Answer, Request
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord

if TYPE_CHECKING:
    from agentpark.engine.attempts import Attempts

S = TypeVar("S", bound=Settings)
T = TypeVar("T")
_EMPTY = Message()


class Context(Scope, Generic[S]):
    """The `ctx` of `Node.run`. Nodes made while it runs are steps inside it, journaled one by one.

    `stream`, `notice` and `spend` may be called from any thread; the coroutines, on the engine's loop.
    """

    __slots__ = ("_attempts", "_state", "settings", "step")

    def __init__(self, attempts: Attempts) -> None:
        step = self.step = attempts.step
        super().__init__(step.execution, f"{step.path}/", step.scope)
        self._attempts = attempts
        self._state: dict[str, Any] | None = None
        self.depth += 1
        self.waits = attempts.waits
        self.settings: S = attempts.settings  # type: ignore[assignment]

    @property
    def inputs(self) -> list[Message]:
        return [message for message in self._attempts.inputs if message]

    @property
    def inputs_by_port(self) -> list[Message | None]:
        """For a join: None stands for each input that was skipped."""
        return self._attempts.inputs

    @property
    def input(self) -> Message:
        """The one input; an empty message if there is none; several joined by blank lines."""
        inputs = self.inputs
        return inputs[0] if len(inputs) == 1 else Message.join(inputs, "\n\n") if inputs else _EMPTY

    @property
    def path(self) -> str:
        return self.step.path

    @property
    def stopped(self) -> bool:
        """Whether it is being cancelled for good: not by its own timeout, a suspension or the process's exit."""
        return self._attempts._cancelled and not self.execution.frozen

    @property
    def run(self) -> RunRecord:
        return self.execution.record

    @property
    def store(self) -> Store:
        return self.execution.store

    @property
    def park(self) -> Park:
        return self.execution.store.park

    @property
    def working_path(self) -> Path:
        """The folder that relative paths start from: this node's setting, else that of the node around it."""
        scope: Scope | None = self
        while scope:
            if isinstance(scope, Context) and scope.settings.working_path:
                return self.park.root / Path(scope.settings.working_path).expanduser()
            scope = scope.parent
        return self.park.root

    @property
    def memory_key(self) -> MemoryKey:
        """Where this node's memory is. All passes of a body share it, and so do nodes given the same `name=`."""
        *outer, name = self.path.split("/")
        path = "/".join([*(part for part in outer if not part.isdigit()), self.step.arguments.name or name])
        return MemoryKey(self.run.graph, self.run.conversation, path)

    def stream(self, text: str, channel: str = "text") -> None:
        """Show more of the output while it is being made."""
        engine.call(self._stream, str(text), channel)

    def _stream(self, text: str, channel: str) -> None:
        if text and not self.closed:
            streams = self._attempts.streams = self._attempts.streams or Streams(self.execution, self.path)
            streams.add(text, channel)

    def notice(self, text: str) -> None:
        """Tell whoever watches the run something that is not part of the result."""
        engine.call(self.execution.emit, "notice", self.path, "", str(text))

    def spend(self, usage: Usage, provider: str = "", model: str = "") -> None:
        engine.call(self.execution.spend, self.path, usage, provider, model)

    @property
    def state(self) -> dict[str, Any]:
        """What `remember` recorded, in this process or before a crash."""
        if self._state is None:
            self._state = self.step.record.state()
        return self._state

    def remember(self, **values: Any) -> None:
        """Journal JSON values with the step. They are on disk after `await ctx.committed()`, or the next result."""
        record = self.step.record
        self.state.update(values)
        record.state_ref = record.payloads.put_json(dumps(self.state), longest_inline=1000)
        self.execution.save(record, quietly=True)

    def remember_soon(self, **values: Any) -> None:
        """The same for frequent progress, of which a crash may lose the last 20 ms."""
        self.state.update(values)
        self.execution.journal.progress.add(self)
        self.execution.journal.commit_later()

    async def committed(self, *, sync: bool = False) -> None:
        await self.execution.committed(sync=sync)

    async def ask(
        self,
        question: str,
        *,
        kind: str = "question",
        choices: tuple[str, ...] = (),
        message: Message = _EMPTY,
        expires: float | None = None,
        key: str = "",
        path: str | None = None,
        notify: list[str] | bool | None = None,
    ) -> Answer | None:
        """Wait for a person; None if `expires` seconds pass first. Each `key` is asked once, across restarts.

        A question goes to the run's conversation. Every other kind is the owner's to answer.
        With `path`, it takes up the request that the step there made with this key.
        """
        step, execution = self.step, self.execution
        audience = self.run.conversation if kind == "question" else OWNER
        await execution.committed()  # what the person sees must be what a resumed run passes on

        def open_request() -> Request:
            place, deadline = (self.run.key, path or self.path, key), expires and time.time() + expires
            request = self.store.requests.open(place, kind, audience, question, choices, message, deadline)
            if request.status == "pending":
                self.store.outbox.note_request(request, notify)
            return request

        request = self.store.write(open_request)
        if request.status == "pending":
            step.set_status("unknown" if kind == "unknown" else "waiting")
            execution.emit("request", self.path, kind, request.id)
            request = await execution.questions.answer_to(request, self._caller())
            if kind != "unknown":
                step.set_status("running")
        return request.answer

    def _caller(self) -> Scope:
        """The scope of the code that is calling: one of this step's lanes or passes, else the step itself."""
        scope = caller = current_scope.get()
        while scope and scope is not self:
            scope = scope.parent
        return caller if caller and scope else self

    async def call(self, index: int, body: Callable[..., object], *args: object) -> Message:
        """Run pass `index` of a body, wait for the nodes that it makes, and give its result."""
        path = f"{self.prefix}{index}"
        if self.replaying and (was := self.store.steps.get(self.run.key, path)) and was.status == "done":
            return was.outputs(reveal=True)[RESULT]
        started = time.time()
        result = await self.evaluate(str(index), body, *args)
        if isinstance(result, Port) and result._outcome.path.startswith(f"{path}/"):
            return await message_of(result)
        return await self._record_pass(path, await message_of(result), started)

    async def evaluate(self, place: str, function: Callable[..., Any], *args: object) -> Any:
        """Call a function from the settings, such as a test. The nodes that it makes are steps under `place`."""
        scope = Scope(self.execution, f"{self.prefix}{place}/", current_scope.get())
        scope.in_body = True
        return await self.within(scope, call_user_code(scope, function, *args))

    async def _record_pass(self, path: str, result: Message, started: float) -> Message:
        """A value that no node of the pass gave is in no record yet, so the pass gets one."""
        record = StepRecord(self.store.payloads, self.run.key, path, self.execution.next_position(), "pass", "done")
        record.started, record.ended = started, time.time()
        record.set_outputs({RESULT: result})
        self.execution.save(record)
        await self.execution.committed()
        return result

    async def within(self, scope: Scope, work: Awaitable[T]) -> T:
        """Await code that makes nodes in an inner scope, then those nodes, and raise their first failure."""
        self.enter(scope)
        token = current_scope.set(scope)
        try:
            return await self.finish(work, scope)
        finally:
            current_scope.reset(token)
            if scope.open or scope.inner:
                scope.cancel()
                await scope.drain()
            scope.closed = True
            self.inner.discard(scope)

    async def finish(self, work: Awaitable[T], scope: Scope | None = None) -> T:
        scope = scope or self
        try:
            result = await work
        except Exception:
            await scope.drain()  # a failure stops only what is downstream of it
            _raise_failure_in(scope)
            raise
        if scope.open:
            await scope.drain()
        if scope.failures:
            _raise_failure_in(scope)
        return result

    async def parallel(self, lanes: Iterable[Coroutine[Any, Any, None]]) -> None:
        """Run coroutines side by side until all have ended, then raise the first error."""
        scopes = [(Scope(self.execution, self.prefix, self), lane) for lane in lanes]
        for scope, _ in scopes:
            self.enter(scope)  # so that a stop reaches the nodes that a lane makes
        await self.execution.join(self, [self.execution.spawn(scope, lane) for scope, lane in scopes])
        for scope, _ in scopes:
            if not scope.open:
                self.inner.discard(scope)

    async def abandon(self) -> None:
        """Stop what is still going on inside, and wait until it has stopped."""
        self.cancel()
        await self.drain()


def _raise_failure_in(scope: Scope) -> None:
    if failed := scope.first_unhandled():
        raise failed.why_not(RESULT)
