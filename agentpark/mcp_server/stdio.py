"""The stdio transport."""

from __future__ import annotations

import asyncio

from mcp.server.stdio import stdio_server

from agentpark.core.park import Park
from agentpark.mcp_server.server import ParkServer
from agentpark.service.host import Host


async def serve_stdio(park: Park, stop: asyncio.Event) -> None:
    """Until stdin closes or `stop` is set. If no sidecar runs, this keeps the park's queue and triggers going.

    After a stop, a thread is still reading stdin, so the caller has to end the process.
    """

    async def serve(host: Host) -> None:
        async with stdio_server() as streams:
            await ParkServer(host).serve(streams)

    async with Host(park) as host:
        serving = asyncio.create_task(serve(host))
        serving.add_done_callback(lambda _: stop.set())
        await stop.wait()
    if serving.done():
        serving.result()
