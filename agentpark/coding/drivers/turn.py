"""What a driver is given, and the ways in which a turn can be cut short."""

from __future__ import annotations

import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from agentpark.coding.log import Log
from agentpark.core.errors import AgentParkError

LONGEST_PAUSE_SECONDS = 15  # that a CLI may sit out a rate limit by itself, holding its place in the pool


class RateLimited(AgentParkError):
    def __init__(self, message: str, until: float | None = None) -> None:
        super().__init__(message)
        self.until = until


class LoggedOut(AgentParkError):
    """The CLI has no login that its service accepts."""


def failure(message: str, status: object, until: float | None = None) -> AgentParkError:
    """The error for an HTTP status."""
    if status == 429:
        return RateLimited(message, until)
    return LoggedOut(message) if status == 401 else AgentParkError(message)


def lasting_limit(attempt: int, most_attempts: int, pause_seconds: float) -> RateLimited | None:
    """For a CLI that says it will retry an HTTP 429, which it would keep doing for minutes."""
    said = "Its model's service answered with HTTP 429."
    if pause_seconds > LONGEST_PAUSE_SECONDS:
        return RateLimited(said, time.time() + pause_seconds)
    return RateLimited(said) if attempt >= most_attempts else None


class ToolUse(NamedTuple):
    name: str
    detail: str = ""  # all that a person needs to judge it
    command: str = ""
    paths: tuple[str, ...] = ()
    is_edit: bool = False


class Spent(NamedTuple):
    model: str
    input_tokens: int  # with those read from the cache
    output_tokens: int
    cache_read_tokens: int = 0
    cost: float | None = None  # if the CLI reports it


class Host(Protocol):
    """The task, as a driver sees it."""

    def began(self, session: str) -> None: ...

    async def spent(self, spent: Spent) -> None: ...

    def growth(self, index: int, total: float) -> float:
        """How much a figure has grown that the CLI reports for the whole session."""

    def refused(self, what: str) -> None: ...

    async def refusal(self, use: ToolUse) -> str | None:
        """Why the tool may not run; None if it may."""

    async def answer(self, question: str, options: list[str]) -> str: ...


@dataclass(frozen=True)
class Turn:
    host: Host
    log: Log
    prompt: str
    session: str
    folder: Path
    env: dict[str, str]
    model: str | None
    command: str | list[str] | None
