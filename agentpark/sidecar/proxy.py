"""Passes HTTP requests and WebSockets on to a marimo child or a remote. No cookie goes either way."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote

import httpx
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket, WebSocketDisconnect
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

_FOR_MARIMO = ("marimo-", "x-runtime-url", "idempotency-key")  # it saves nothing without the last
_PASSED_UP = ("accept", "content-", "range", "if-", "last-event-id", "user-agent", *_FOR_MARIMO)
_PASSED_DOWN = {"accept-ranges", "cache-control", "content-disposition", "content-encoding", "content-length"}
_PASSED_DOWN |= {"content-range", "content-type", "etag", "last-modified", "retry-after", "vary", "x-accel-buffering"}


def new_client() -> httpx.AsyncClient:
    return httpx.AsyncClient(
        timeout=httpx.Timeout(None, connect=5), limits=httpx.Limits(max_connections=None), trust_env=False
    )


def target_of(connection: HTTPConnection, path: str) -> str:
    if {".", ".."} & set(path.split("/")):
        raise HTTPException(400, "An address may not hold . or .. as a part. Write it out in full.")
    query = quote(connection.scope["query_string"], safe="%&=+/:,")
    return quote(path, safe="/@") + (f"?{query}" if query else "")


class Relayed(StreamingResponse):
    """Another server's answer, as it arrives."""

    def __init__(self, upstream: httpx.Response) -> None:
        headers = {name: value for name, value in upstream.headers.items() if name in _PASSED_DOWN}
        super().__init__(upstream.aiter_raw(), upstream.status_code, headers)
        self.upstream = upstream

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            with suppress(httpx.TransportError):  # the client sees the answer break off, as we did
                await super().__call__(scope, receive, send)
        finally:
            await self.upstream.aclose()


async def relay(client: httpx.AsyncClient, request: Request, url: str, added: Mapping[str, str], who: str) -> Relayed:
    headers = [pair for pair in request.headers.raw if pair[0].decode().startswith(_PASSED_UP)]
    headers += [(name.encode(), value.encode()) for name, value in added.items()]
    has_body = "content-length" in request.headers or "transfer-encoding" in request.headers
    try:
        # Not `client.build_request`, which would add the cookies of earlier answers.
        outgoing = httpx.Request(
            request.method,
            url,
            headers=headers,
            content=request.stream() if has_body else None,
            extensions={"timeout": client.timeout.as_dict()},
        )
        return Relayed(await client.send(outgoing, stream=True))
    except (httpx.TransportError, httpx.InvalidURL) as error:
        cause = str(error) or type(error).__name__
        raise HTTPException(502, f"{who} cannot be reached ({cause}). Check that it is running.") from None


async def relay_socket(socket: WebSocket, url: str, added: Mapping[str, str]) -> None:
    try:
        upstream = await connect(url, additional_headers=added, max_size=None, compression=None, proxy=None)
    except (OSError, WebSocketException):
        return await socket.close(1011)
    async with upstream:
        await socket.accept()
        pumps = [asyncio.create_task(pump(socket, upstream)) for pump in (_up, _down)]
        try:
            await asyncio.wait(pumps, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for pump in pumps:
                pump.cancel()
            await asyncio.gather(*pumps, return_exceptions=True)


async def _up(socket: WebSocket, upstream: ClientConnection) -> None:
    while (message := await socket.receive())["type"] == "websocket.receive":
        await upstream.send(message["bytes"] if message.get("text") is None else message["text"])


async def _down(socket: WebSocket, upstream: ClientConnection) -> None:
    with suppress(ConnectionClosed, WebSocketDisconnect):
        async for data in upstream:
            await (socket.send_text(data) if isinstance(data, str) else socket.send_bytes(data))
    # marimo tells its page what to do next by the reason. 1005 and 1006 may not be sent.
    code = upstream.close_code
    await socket.close(1011 if code in (None, 1005, 1006) else code or 1011, upstream.close_reason)
