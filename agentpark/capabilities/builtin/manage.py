"""Tools that list the park's capabilities, and turn them on and off."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from agentpark.capabilities.approval import needs_approval
from agentpark.capabilities.registry import capabilities_of
from agentpark.capabilities.switches import Kind
from agentpark.engine.context import Context
from agentpark.engine.function import node


@node(effect="pure")
def list_capabilities(ctx: Context[Any], kind: Kind | None = None) -> list[dict[str, Any]]:
    """List the tools, MCP servers, skills and plugins that agents can be given, and what is wrong with any.

    Args:
        kind: Only this kind.
    """
    return [
        {key: value for key, value in found.to_json().items() if value} for found in capabilities_of(ctx.park, kind)
    ]


@needs_approval
@node(idempotent=True)
def manage_capability(
    ctx: Context[Any], kind: Kind, name: str, enabled: bool, graph: str | None = None, node: str | None = None
) -> dict[str, Any]:
    """Give a capability to one agent or take it away. Without `graph` and `node`, turn it on or off for all.

    Args:
        kind: Its kind.
        name: Its name, from list_capabilities.
        enabled: True to turn it on.
        graph: The graph that holds the agent.
        node: The agent's name in that graph.
    """
    operations = import_module("agentpark.service.capabilities")  # editing a notebook belongs to a higher layer
    return dict(operations.set_enabled(ctx.park, kind, name, enabled, graph=graph, node=node))
