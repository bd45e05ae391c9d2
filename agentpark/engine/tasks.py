"""Tasks that run users' async code, and the child processes that they are waiting for."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agentpark.engine.scope import Scope


def kill_children_awaited_by(task: asyncio.Task[Any]) -> None:
    from agentpark.core.processes import kill_children_held_by

    frames = []
    coroutine: Any = task.get_coro()
    while frame := getattr(coroutine, "cr_frame", None):
        frames.append(frame)
        coroutine = coroutine.cr_await
    kill_children_held_by(frames)


class ScopeTask(asyncio.Task[None]):
    """Runs a cell, or one lane of a Map."""

    scope: Scope

    def cancel(self, msg: object = None) -> bool:
        if self.scope.closed:  # else it is the user's own `asyncio.timeout`
            kill_children_awaited_by(self)
        return super().cancel(msg)
