"""Scopes: the places in which nodes are made. A script, a cell, a body's pass and a running step each have one."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from agentpark.core.errors import UsageError
from agentpark.engine.loop import engine, resolve
from agentpark.engine.threads import Interrupt

if TYPE_CHECKING:
    from agentpark.engine.arguments import Arguments
    from agentpark.engine.execution import Execution
    from agentpark.engine.naming import Origin
    from agentpark.engine.node import Node
    from agentpark.engine.step import Step

T = TypeVar("T")
DEEPEST = 100  # steps inside steps

current_scope: ContextVar[Scope | None] = ContextVar("agentpark_scope", default=None)

# What becomes of a node made outside any run. The package's root fills this in, since it depends on higher layers.
ambient_drivers: list[Callable[[], Callable[[Node, Arguments, Origin], None]]] = []


def ambient_driver() -> Callable[[Node, Arguments, Origin], None]:
    return ambient_drivers[-1]()


class Unsettled(BaseException):
    """Code on the engine's loop read a node that has not settled. It cannot block there, so it is run again later."""

    def __init__(self, step: Step) -> None:
        self.step = step


class Scope:
    """Names the steps made in it, and knows which are still open. Apart from `add`, it belongs to the engine's loop."""

    __slots__ = (
        *("_counts", "_drained", "closed", "depth", "execution", "failures", "in_body", "inner", "made", "open"),
        *("parent", "prefix", "replaying", "retry_before", "waits"),
    )

    def __init__(self, execution: Execution, prefix: str, parent: Scope | None = None) -> None:
        self.execution = execution
        self.prefix = prefix
        self.parent = parent
        self.depth: int = parent.depth if parent else 0
        self.in_body: bool = parent.in_body if parent else False
        self.replaying: bool = parent.replaying if parent else execution.resumed  # the journal may know its steps
        self.retry_before: float = parent.retry_before if parent else execution.record.retry_before
        self.waits: list[Any] = parent.waits if parent else []  # the futures that its code is blocked on
        self.open: set[Step] = set()
        self.inner: set[Scope] = set()
        self.failures: list[Step] = []
        self.made: dict[str, Step] | None = None  # kept only for code that may be run again from its top
        self.closed = False
        self._counts: dict[str, int] = {}
        self._drained: list[asyncio.Future[None]] = []

    def add(self, node: Node, arguments: Arguments, origin: Origin) -> None:
        """Make the step that `node` is a handle on. Any thread may call this."""
        if self.closed:
            raise self.execution.why_closed(self)
        if self.depth > DEEPEST:
            raise UsageError(f"Nodes are nested more than {DEEPEST} deep. Look for a node that makes itself.")
        path = self.prefix + self.name_for(arguments.name or origin.name or type(node).__name__, arguments)
        if self.made is not None and path in self.made:
            node._outcome = self.made[path]
            return
        step = node._outcome = self.execution.step_type(self, path, node, arguments, origin)
        if self.made is not None:
            self.made[path] = step
        self.admit(step)
        engine.call(step.attach)

    def name_for(self, base: str, arguments: Arguments) -> str:
        counts = self._counts
        name = base
        while name in counts:
            counts[base] += 1
            name = f"{base}[{counts[base]}]"
        counts[name] = 0
        return name

    def restart_names(self) -> None:
        self._counts = {}

    def admit(self, step: Step) -> None:
        """A driver's chance to decide how a new step takes part in the run."""

    def note_read(self, step: Step) -> None:
        """Code in this scope is reading that step's value."""

    def enter(self, inner: Scope) -> None:
        self.inner.add(inner)
        inner.closed = self.closed

    def on_settled(self, step: Step) -> None:
        self.open.discard(step)
        if step.status == "failed":
            self.failures.append(step)
        while self._drained and not self.open:
            resolve(self._drained.pop())

    async def wait_for(self, future: asyncio.Future[T]) -> T:
        """Await a step or a person. A run in which all code waits like this has nothing to do."""
        self.waits.append(future)
        self.execution.check_idle_soon()
        try:
            return await future
        finally:
            self.waits.remove(future)

    async def drain(self) -> None:
        """Wait until every step made here has settled."""
        while self.open:
            self._drained.append(engine.loop.create_future())
            await (current_scope.get() or self).wait_for(self._drained[-1])
        for scope in list(self.inner):
            if scope.open or scope.inner:
                await scope.drain()

    def all_open(self) -> Iterator[Step]:
        for step in self.open:
            yield step
            if step.attempts and step.attempts.context:
                yield from step.attempts.context.all_open()
        for scope in self.inner:
            yield from scope.all_open()

    def first_unhandled(self) -> Step | None:
        unhandled = (step for step in self.failures if not step.handled)
        return min(unhandled, key=lambda step: step.record.position, default=None)

    def cancel(self) -> None:
        self.closed = True
        for step in list(self.open):
            step.cancel()
        for scope in list(self.inner):
            scope.cancel()

    def unwind_if_closed(self) -> None:
        if self.closed and self.parent:
            raise Interrupt
