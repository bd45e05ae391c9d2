"""The SDK's server over a park's tools."""

from __future__ import annotations

import asyncio
import json
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from agentpark.core.errors import AgentParkError
from agentpark.core.jsonio import dumps
from agentpark.mcp_server.replies import Awaited, Json, run_json
from agentpark.mcp_server.toolset import Toolset
from agentpark.service.host import Host

_INSTRUCTIONS = (
    "AgentPark runs graphs: durable workflows, each a marimo notebook of nodes. Run one with its graph__ tool or with "
    "run_graph. A run that is `waiting` lists its requests. Answer questions yourself if you can; tell your user about "
    "approvals, which are theirs unless they have switched answering them on."
)
_ONLOOKERS = ("get_run", "stop_run")  # a run's failure is not theirs


class ParkServer:
    """Runs go to the host's workers, so no graph's code runs in this process."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._toolset = Toolset(host.park)
        self._graphs = host.park.graph_ids()
        self._changes = InMemorySubscriptionBus()
        self.listeners = ListenHandler(self._changes)
        self.sdk: Server[Any] = Server(
            "agentpark",
            version=version("agentpark"),
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=self.listeners,
        )

    async def serve(self, streams: tuple[Any, Any]) -> None:
        """One client, until it leaves."""
        await self.sdk.run(*streams, self.sdk.create_initialization_options(NotificationOptions(tools_changed=True)))

    async def _list_tools(self, ctx: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=await asyncio.to_thread(self._toolset.listed))

    async def _call_tool(
        self, ctx: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            reply, is_error = await self._perform(call.name, call.arguments or {})
        except (AgentParkError, OSError, UnicodeError) as error:
            reply, is_error = {"error": str(error)}, True
        if (graphs := self._host.park.graph_ids()) != self._graphs:
            self._graphs = graphs
            await self._changes.publish(ToolsListChanged())
            await ctx.session.send_tool_list_changed()  # for the protocol's versions that have no listeners
        return types.CallToolResult(content=[types.TextContent(text=self._masked(reply))], is_error=is_error)

    async def _perform(self, tool: str, arguments: Json) -> tuple[Json, bool]:
        reply = await asyncio.to_thread(lambda: self._toolset.named(tool).perform(arguments))
        if not isinstance(reply, Awaited):
            return reply, False
        run = await asyncio.to_thread(run_json, await self._host.at_rest(reply.run, reply.seconds))
        return run, run["status"] == "failed" and tool not in _ONLOOKERS

    def _masked(self, reply: Json) -> str:
        """Every reply passes here, so that no tool can forget to mask."""
        secrets = self._host.park.secrets
        secrets.refresh()
        return dumps(json.loads(secrets.mask_json(dumps(reply)))).encode(errors="replace").decode()
