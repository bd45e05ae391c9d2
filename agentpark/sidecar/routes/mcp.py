"""The MCP server's addresses. The SDK is slow to import, so that waits for the first client."""

import asyncio
from importlib import import_module

from fastapi import APIRouter
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentpark.sidecar.state import Here

router = APIRouter(prefix="/mcp", include_in_schema=False)


class _HandedOver(Response):
    """The SDK reads the request and writes the response itself."""

    def __init__(self, app: ASGIApp) -> None:
        super().__init__()
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)


@router.api_route("", methods=["GET", "POST", "DELETE"])
@router.get("/sse")
@router.post("/messages")
async def mcp(here: Here) -> Response:
    if here.mcp is None:
        transports = await asyncio.to_thread(import_module, "agentpark.mcp_server.http")
        if here.mcp is None:  # another client may have come meanwhile
            here.mcp = transports.McpOverHttp(here.host)
    return _HandedOver(here.mcp)
