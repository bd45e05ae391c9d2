"""Ports: handles on values that a step may or may not give."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from typing import Any, NoReturn, Self

from agentpark.core.contract import FAILED, RESULT, NodeState
from agentpark.core.errors import NodeFailed, Skipped, Stopped, UsageError
from agentpark.core.failure import Failure
from agentpark.core.message import Message, Resource
from agentpark.core.usage import Usage


class Outcome:
    """What has come of a node so far. Each driver has its own way to wait for the rest."""

    __slots__ = ("cause", "exception", "failure", "handled", "outputs", "path", "status", "will_be_handled")

    def __init__(self, path: str, status: NodeState = "queued") -> None:
        self.path = path
        self.status = status
        self.outputs: dict[str, Message] = {}
        self.failure: Failure | None = None
        self.exception: BaseException | None = None
        self.cause: Outcome | None = None  # the failure upstream that skipped it
        self.handled = False
        self.will_be_handled = False  # code that has not run yet uses its `failed` port

    def wait(self) -> None:
        """Return once it has settled."""

    async def wait_async(self) -> None:
        self.wait()

    def peek(self) -> None:
        """Its state is being looked at, without a wait."""

    def use_failed_port(self) -> None:
        self.handled = True

    @property
    def usage(self) -> Usage:
        return Usage()

    def value_at(self, port: str) -> Message | None:
        if port == FAILED and self.status == "failed" and self.failure:
            return Message.of(self.failure.message)
        return self.outputs.get(port)

    def why_not(self, port: str) -> Exception:
        """The error for reading a port that did not fire."""
        if self.status == "cancelled":
            return Stopped(f"{self.path} was stopped before it finished. Resume the run to get its result.")
        failed = self if self.status == "failed" else self.cause
        if failed and (failed is self or not failed.handled):
            error = NodeFailed(failed.path, failed.failure or Failure("It was stopped."))
            error.__cause__, error.outcome = failed.exception, failed
            return error
        if self.status not in ("done", "skipped"):
            return Skipped(f"{self.path} has no result yet: it is {self.status}.")
        what = f"{self.path} was skipped" if self.status == "skipped" else f"{self.path} did not fire that port"
        return Skipped(f"{what}, so there is no value to read. Test a port with `if`, or pass it on to a node.")


class Port:
    """One output of a node. Pass it to another node, or read it, which waits for it."""

    __slots__ = ("_outcome", "_port")

    def __init__(self, outcome: Outcome, port: str = RESULT) -> None:
        self._outcome = outcome
        self._port = port

    @property
    def message(self) -> Message:
        self._outcome.wait()
        message = self._outcome.value_at(self._port)
        if message is None:
            raise self._outcome.why_not(self._port)
        return message

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def data(self) -> Any:
        return self.message.data

    @property
    def files(self) -> list[Resource]:
        return self.message.files

    def __bool__(self) -> bool:
        """Wait, and say whether this port fired."""
        self._outcome.wait()
        return self._outcome.value_at(self._port) is not None

    def __await__(self) -> Generator[Any, None, Self]:
        yield from self._outcome.wait_async().__await__()
        if self._outcome.value_at(self._port) is None:
            error = self._outcome.why_not(self._port)
            if not isinstance(error, Skipped) and self._port != FAILED:
                raise error
        return self

    def __str__(self) -> str:
        return self.text

    def __format__(self, spec: str) -> str:
        return format(self.text, spec)

    def __iter__(self) -> NoReturn:
        name = self._outcome.path
        raise NotAValue(f"{name} is a node, not a list. Loop over `{name}.data`, or write `Map({name}, body=...)`.")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            raise NotAValue(f"{self._outcome.path} is a node, not text. Compare `{self._outcome.path}.text`.")
        if isinstance(other, int | float):
            raise NotAValue(f"{self._outcome.path} is a node, not {other!r}. Compare `{self._outcome.path}.data`.")
        return self is other

    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<port {self._port!r} of {self._outcome.path}: {self._outcome.status}>"


class NotAValue(UsageError, TypeError):
    """A node was used where its value was meant."""


def readables_in(value: object) -> Iterator[Port | Message]:
    """The ports and messages in a value, also inside lists and dicts."""
    if isinstance(value, Port | Message):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            if not isinstance(item, str | int | float):
                yield from readables_in(item)


def with_values(value: Any, read: Callable[[Port | Message], Message]) -> Any:
    """A copy of `value` with each port and message in it replaced by its data, else its text."""
    if isinstance(value, Port | Message):
        return read(value).value
    if isinstance(value, list | tuple):
        return [with_values(item, read) for item in value]
    if isinstance(value, dict):
        return {key: with_values(item, read) for key, item in value.items()}
    return value


async def message_of(result: object) -> Message:
    """What a body or a function returned, as a message. It may be a node, or hold nodes."""
    if isinstance(result, (str, int, Message)):
        return Message.of(result)
    inside = list(readables_in(result))
    for port in inside:
        if isinstance(port, Port):
            await port._outcome.wait_async()
    if isinstance(result, Port):
        return result.message
    return Message.of(with_values(result, lambda source: source.message) if inside else result)
