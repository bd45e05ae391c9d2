"""The SDK's two HTTP transports, as one ASGI application. Whoever mounts it checks the host and the caller."""

from __future__ import annotations

import asyncio

from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Receive, Scope, Send

from agentpark.mcp_server.server import ParkServer
from agentpark.service.host import Host

LARGEST_REQUEST = 16 * 2**20


class McpOverHttp:
    """Streamable HTTP keeps no sessions, so a client does not notice a restart."""

    def __init__(self, host: Host) -> None:
        self._server = ParkServer(host)
        self._sse = SseServerTransport("/mcp/messages", max_request_body_size=LARGEST_REQUEST)
        self._http = StreamableHTTPSessionManager(
            self._server.sdk, stateless=True, max_request_body_size=LARGEST_REQUEST
        )
        self._ready = asyncio.Event()
        self._running = asyncio.create_task(self._run())  # it ends with the loop

    def end_streams(self) -> None:
        """At shutdown. The SDK sees to those of SSE."""
        self._server.listeners.close()

    async def _run(self) -> None:
        async with self._http.run():
            self._ready.set()
            await asyncio.Future()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/mcp/sse":
            async with self._sse.connect_sse(scope, receive, send) as streams:
                await self._server.serve(streams)
        elif scope["path"] == "/mcp/messages":
            await self._sse.handle_post_message(scope, receive, send)
        else:
            await self._ready.wait()
            await self._http.handle_request(scope, receive, send)
