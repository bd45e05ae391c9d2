"""Connections to MCP servers. They live on the engine's loop, stay warm between runs, and close on exit."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import contextvars
import logging
import os
import re
import threading
from collections.abc import Coroutine
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any, TextIO, TypeVar, cast

from agentpark.capabilities.mcp.config import Server, ServerSettings
from agentpark.capabilities.mcp.transports import open_transport
from agentpark.core.errors import AgentParkError
from agentpark.core.park import Park
from agentpark.engine.loop import engine, resolve

if TYPE_CHECKING:
    from mcp import Client, types

T = TypeVar("T")
CHECK_SECONDS = 10  # for an idle server to show that it is alive
CLOSE_SECONDS = 1  # after which the reaper ends what is left
MOST_PAGES = 100
# What a proxy, a certificate store or a desktop needs. The SDK adds PATH, HOME and the like; nothing else is inherited.
_INHERITED = re.compile(r"(?i:(https?|all|no)_proxy)|LANG|LC_\w+|TZ|TMPDIR|DISPLAY|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS")


class McpError(AgentParkError):
    """An MCP server could not be reached, or failed a call."""


class _Log:
    """The end of what a server writes to stderr. It is held in memory only, since it may name secrets."""

    def __init__(self) -> None:
        self._tail = b""
        reading, writing = os.pipe()
        self.stream: TextIO = os.fdopen(writing, "w")
        self._reader = threading.Thread(target=self._read, args=(reading,), daemon=True)
        self._reader.start()

    def _read(self, pipe: int) -> None:
        while data := os.read(pipe, 65536):
            self._tail = (self._tail + data)[-20_000:]
        os.close(pipe)

    def text(self) -> str:
        self._reader.join(0.1)
        return self._tail.decode(errors="replace").strip()


class _Session:
    """One life of a connection. One task owns it, as the SDK's cancel scopes must be left where they were entered."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self.client: Client = cast("Client", None)
        self.log = _Log()
        self.calls = 0
        self.closing = asyncio.Event()
        self.opened: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._error: BaseException | None = None
        self.owner = asyncio.create_task(self._own(), context=contextvars.Context())

    async def _own(self) -> None:
        try:
            await asyncio.to_thread(import_module, "mcp")  # slow, and other runs share this loop
            await self._serve()
        except Exception as error:
            self._error = error
        finally:
            self.log.stream.close()

    async def _serve(self) -> None:
        import anyio
        from mcp import Client

        inherited = {name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)}
        with anyio.fail_after(self.settings.startup_timeout) as self._scope:
            async with Client(open_transport(self.settings, inherited, self.log.stream), cache=None) as self.client:
                self._scope.deadline = float("inf")
                resolve(self.opened)
                await self.closing.wait()

    async def unless_lost(self, work: Coroutine[Any, Any, T] | asyncio.Future[T]) -> T:
        task = asyncio.ensure_future(work)
        try:
            await asyncio.wait([task, self.owner], return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            raise self._error or ConnectionError("The connection closed")
        finally:
            task.cancel()

    def close(self) -> None:
        self.closing.set()
        if not self.opened.done():
            if hasattr(self, "_scope"):
                self._scope.cancel()
            else:
                self.owner.cancel()


class Connection:
    def __init__(self, server: Server, park: Park) -> None:
        self.server = server
        self._park = park
        self._session: _Session | None = None
        self._opening = asyncio.Lock()

    async def tools(self) -> list[types.Tool]:
        session = await self._live_session()
        found: dict[str, types.Tool] = {}
        cursor = None
        try:
            async with asyncio.timeout(session.settings.timeout):
                for _ in range(MOST_PAGES):
                    if not session.client.server_capabilities.tools:
                        return []
                    page = await session.unless_lost(session.client.list_tools(cursor=cursor))
                    found |= {tool.name: tool for tool in page.tools}
                    if not (cursor := page.next_cursor):
                        return list(found.values())
        except Exception as error:
            raise self._failure("did not list its tools", error, session) from None
        raise McpError(f"MCP server '{self.server.name}' lists over {MOST_PAGES} pages of tools. Have it offer fewer.")

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        """Send it once. A call that was cut off may have had its effect, so it is never sent again from here."""
        session = await self._live_session()
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError

        session.calls += 1
        try:
            return await session.unless_lost(session.client.call_tool(tool, arguments, session.settings.timeout))
        except Exception as error:
            if isinstance(error, MCPError) and not isinstance(error, ConnectionClosedError | RequestTimeoutError):
                raise McpError(self._park.secrets.mask(f"{tool} failed: {error}")) from None
            what = f"gave no result for {tool}, which may or may not have taken effect"
            raise self._failure(what, error, session) from None
        finally:
            session.calls -= 1

    async def _live_session(self) -> _Session:
        settings = self.server.resolved(self._park)
        async with self._opening:
            if (session := self._session) and session.settings == settings and await _is_alive(session):
                return session
            self.close()
            session = self._session = _Session(settings)
            _owners.add(session.owner)
            session.owner.add_done_callback(_owners.discard)
            try:
                await session.unless_lost(asyncio.shield(session.opened))
            except asyncio.CancelledError:
                self.close()
                raise
            except Exception as error:
                raise self._failure(
                    f"could not be started or reached (see {self.server.file})", error, session
                ) from None
            return session

    def _failure(self, what: str, error: BaseException, session: _Session) -> McpError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = "It did not answer in time" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
        mask = self._park.secrets.mask
        said = mask(session.log.text())[-600:]
        cause = mask(re.sub(r"(https?://)(?:[^/@\s]*@)?([^/\s'\"]+)[^\s'\"]*", r"\1\2", cause)).rstrip(".")
        return McpError(f"MCP server '{self.server.name}' {what}. {cause}." + (f" It wrote: {said}" if said else ""))

    def close(self) -> None:
        if session := self._session:
            self._session = None
            session.close()


async def _is_alive(session: _Session) -> bool:
    """Asked before each use, since only then is it certain that a call has not reached a server that died."""
    if session.owner.done():
        return False
    if session.calls or not session.client.server_capabilities.tools:
        return True  # a busy server may be slow to answer
    with suppress(Exception):
        await session.unless_lost(asyncio.wait_for(session.client.list_tools(), CHECK_SECONDS))
        return True
    return False


_connections: dict[tuple[Park, str, str], Connection] = {}
_owners: set[asyncio.Task[None]] = set()


def connection_to(server: Server, park: Park) -> Connection:
    """The one that all runs of this process share. Use it on the engine's loop."""
    connection = _connections.setdefault((park, str(server.file), server.name), Connection(server, park))
    connection.server = server
    return connection


@atexit.register
def close_connections(seconds: float = CLOSE_SECONDS) -> None:
    """Close them all, from any thread but the engine's."""

    async def close() -> None:
        while _connections:
            _connections.popitem()[1].close()
        await asyncio.gather(*_owners, return_exceptions=True)

    if _connections:
        concurrent.futures.wait([asyncio.run_coroutine_threadsafe(close(), engine.loop)], seconds)


# The SDK logs whole messages and addresses, and Python prints a log that has no handler.
logging.getLogger("mcp").addHandler(logging.NullHandler())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_connections.clear)
