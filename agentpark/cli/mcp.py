"""The command that serves a park to MCP clients."""

from __future__ import annotations

import os
from typing import Annotated

import typer

from agentpark.cli.signals import stop_signals
from agentpark.cli.terminal import show
from agentpark.core.park import Park

commands = typer.Typer()


@commands.command()
def mcp(
    token: Annotated[bool, typer.Option("--token", help="Print a token that opens only the sidecar's /mcp.")] = False,
) -> None:
    """Serve this park's graphs, runs and requests to an MCP client, on stdin and stdout."""
    if token:
        from agentpark.service.devices import mcp_token

        return show(mcp_token(Park.find()))
    import asyncio

    from agentpark.mcp_server.stdio import serve_stdio
    from agentpark.store import close_all

    async def serve() -> None:
        stop, loop, signals = asyncio.Event(), asyncio.get_running_loop(), list[int]()

        def on_signal(number: int) -> None:
            signals.append(number)
            loop.call_soon_threadsafe(stop.set)

        with stop_signals(on_signal):
            await serve_stdio(Park.find(), stop)
        if signals:
            close_all()
            os._exit(128 + signals[0])  # without waiting for stdin to close

    asyncio.run(serve())
