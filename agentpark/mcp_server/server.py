"""The SDK's server over a park's tools, and its stdio transport."""

from __future__ import annotations

import asyncio
import json
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from agentpark.core.errors import AgentParkError
from agentpark.core.jsonio import dumps
from agentpark.core.park import Park
from agentpark.mcp_server.replies import Awaited, Json, run_json
from agentpark.mcp_server.toolset import Toolset
from agentpark.service.host import Host

_INSTRUCTIONS = (
    "AgentPark runs graphs: durable workflows, each a marimo notebook of nodes. Run one with its graph__ tool or with "
    "run_graph. A run that is `waiting` lists its requests. Answer questions yourself if you can; tell your user about "
    "approvals, which are theirs unless they have switched answering them on."
)


def new_server(host: Host) -> Server[Any]:
    """Runs go to the host's workers, so no graph's code runs in this process."""
    park, toolset, listeners = host.park, Toolset(host.park), InMemorySubscriptionBus()
    graphs = park.graph_ids()

    async def list_tools(ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await asyncio.to_thread(toolset.listed))

    async def call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
        nonlocal graphs
        result = await perform(params)
        if (now := await asyncio.to_thread(park.graph_ids)) != graphs:
            graphs = now
            await listeners.publish(ToolsListChanged())
            await ctx.session.send_tool_list_changed()  # for the protocol's versions that have no listeners
        return result

    async def perform(params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            reply = await asyncio.to_thread(lambda: toolset.named(params.name).perform(params.arguments or {}))
            if not isinstance(reply, Awaited):
                return _result(park, reply)
            run = await asyncio.to_thread(run_json, await host.at_rest(*reply))
            # For the tools that only look at a run or stop it, its failure is not theirs.
            return _result(park, run, is_error=run["status"] == "failed" and params.name not in ("get_run", "stop_run"))
        except (AgentParkError, OSError, UnicodeError) as error:
            return _result(park, {"error": str(error)}, is_error=True)

    return Server(
        "agentpark",
        version=version("agentpark"),
        instructions=_INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_subscriptions_listen=ListenHandler(listeners),
    )


def _result(park: Park, reply: Json, *, is_error: bool = False) -> types.CallToolResult:
    """Every reply passes here, so that no tool can forget to mask."""
    park.secrets.refresh()
    masked = json.loads(park.secrets.mask_json(dumps(reply)))
    text = types.TextContent(text=dumps(masked).encode(errors="replace").decode())
    return types.CallToolResult(content=[text], is_error=is_error)


async def serve_connection(server: Server[Any], streams: tuple[Any, Any]) -> None:
    await server.run(*streams, server.create_initialization_options(NotificationOptions(tools_changed=True)))


async def serve_stdio(park: Park) -> None:
    """Until stdin closes. If no sidecar runs, this process keeps the park's queue and triggers going meanwhile."""
    async with stdio_server() as streams, Host(park) as host:
        await serve_connection(new_server(host), streams)
