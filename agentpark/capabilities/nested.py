"""Makes a tool of an agent or a graph."""

from __future__ import annotations

from collections.abc import Callable

from agentpark.core.contract import Effect
from agentpark.engine.function import FunctionNode, node
from agentpark.engine.node import Node


def nested_tool(
    name: str, description: str, start: Callable[[str], Node], effect: Effect, made_from: object
) -> type[FunctionNode]:
    """`start` makes the node that does the work. An agent with this tool turns stale when `made_from` changes."""

    async def delegate(task: str) -> object:
        return start(task)

    delegate.__name__ = name
    delegate.__doc__ = (
        f"{description}\n\nArgs:\n    task: All that it needs to know, as it cannot see this conversation."
    )
    # Safe to enter again, since each step inside keeps its own record.
    tool = node(effect=effect, idempotent=True)(delegate)
    tool.made_from = [description, made_from]  # type: ignore[attr-defined]
    return tool
