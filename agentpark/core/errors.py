"""Every error that AgentPark raises on purpose. Each names its cause and the next action."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentpark.core.failure import Failure


class AgentParkError(Exception):
    """The root of all AgentPark errors."""


class UsageError(AgentParkError, ValueError):
    """A node, graph, setting or file is not written the way it has to be."""

    retryable = False


class NotFound(UsageError, LookupError):
    """Nothing has that name."""


class Conflict(AgentParkError):
    """Someone else got there first: the run has an owner, or the request has an answer."""


class StoreError(AgentParkError):
    """The store could not be opened, read or written."""


class ProviderError(AgentParkError):
    """A model service refused or failed a call."""

    def __init__(self, message: str, *, retryable: bool = False, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after


class NodeFailed(AgentParkError):
    """A node failed. `node` is its path; the original exception, if this process saw it, is `__cause__`."""

    def __init__(self, node: str, error: Failure) -> None:
        super().__init__(node, error)
        self.node = node
        self.error = error
        self.outcome: object = None  # the engine's own record of it

    @property
    def retryable(self) -> bool:
        return bool(getattr(self.__cause__, "retryable", True))

    def __str__(self) -> str:
        return f"{self.node} failed: {self.error}"


class Skipped(AgentParkError):
    """The value that was read never came, because its branch was not taken. Raise it in a node to skip the node."""

    retryable = False


class Stopped(AgentParkError):
    """The run was stopped before the value came."""


def not_found(kind: str, name: str, known: Iterable[str], hint: str = "") -> NotFound:
    """An error for an unknown name that offers the nearest known one, else all of them."""
    import difflib

    names = sorted(known)
    if nearest := difflib.get_close_matches(name, names, n=1):
        offer = f"Did you mean '{nearest[0]}'?"
    else:
        offer = f"Choose from: {', '.join(names[:30])}." if names else "There are none yet."
    return NotFound(f"There is no {kind} named '{name}'. {offer} {hint}".strip())
