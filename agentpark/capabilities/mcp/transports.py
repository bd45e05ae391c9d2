"""Opens the SDK's transport for a server."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TextIO

from agentpark.capabilities.mcp.config import ServerSettings
from agentpark.core.processes import MARK, kill_session, reaper

LARGEST_MESSAGE = 100_000_000  # bytes; the SDK's own limit is less than one screenshot


@asynccontextmanager
async def open_transport(settings: ServerSettings, environment: dict[str, str], log: TextIO) -> AsyncIterator[Any]:
    if settings.type == "stdio":
        transport = _child(settings, environment, log)
    else:
        transport = _sse(settings) if settings.type == "sse" else _http(settings)
    async with transport as streams:
        yield streams


def _sse(settings: ServerSettings) -> Any:
    from mcp.client.sse import sse_client

    return sse_client(
        settings.url,
        settings.headers,
        timeout=settings.startup_timeout,
        sse_read_timeout=settings.timeout + 300,
        max_sse_event_size=LARGEST_MESSAGE,
    )


@asynccontextmanager
async def _http(settings: ServerSettings) -> AsyncIterator[Any]:
    import httpx2
    from mcp.client.streamable_http import streamable_http_client

    timeout = httpx2.Timeout(settings.startup_timeout, read=None)  # each request has its own deadline
    async with (
        httpx2.AsyncClient(headers=settings.headers, timeout=timeout) as http,
        streamable_http_client(settings.url, http_client=http, max_sse_event_size=LARGEST_MESSAGE) as streams,
    ):
        yield streams


@asynccontextmanager
async def _child(settings: ServerSettings, environment: dict[str, str], log: TextIO) -> AsyncIterator[Any]:
    from mcp.client.stdio import StdioServerParameters, stdio_client

    mark, pid = reaper.new_mark(), None
    program = StdioServerParameters(
        command=settings.command, args=settings.args, cwd=settings.cwd, env=environment | settings.env | {MARK: mark}
    )
    try:
        async with stdio_client(program, log) as streams:
            if pid := await asyncio.to_thread(_marked_child, mark):
                reaper.note(pid, "running")
            yield streams
    finally:
        if pid:
            kill_session(pid)
            reaper.note(pid, "over")
        reaper.note(mark, "over")


def _marked_child(mark: str) -> int | None:
    """The SDK does not say which process it started, and the reaper has to know."""
    import psutil

    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if child.environ().get(MARK) == mark:
                return child.pid
    return None
