"""The command that serves a park to MCP clients."""

from __future__ import annotations

from typing import Annotated

import typer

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

    from agentpark.mcp_server.server import serve_stdio

    asyncio.run(serve_stdio(Park.find()))
