"""The transport: JSON lines to and from a child process, and JSON-RPC on top of them."""

from __future__ import annotations

import asyncio
import itertools
import json
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from agentpark.core.errors import AgentParkError, UsageError
from agentpark.engine.child import run_child

Json = dict[str, Any]
LONGEST_LINE = 100_000_000
EXIT_SECONDS = 5  # to save its session, once its stdin is closed


class Hangup(AgentParkError):
    """The program ended before its final event."""

    def __init__(self, code: int, stderr: str) -> None:
        super().__init__(f"It exited with code {code} before it had finished. {stderr}".strip())
        self.code = code


class RpcError(AgentParkError):
    def __init__(self, error: Json) -> None:
        super().__init__(f"{error.get('message', '')} {error.get('data') or ''}".strip())
        self.code = error.get("code")


def program(name: str, env: Mapping[str, str], advice: str) -> str:
    """Its full path, which on Windows ends in .cmd."""
    if found := shutil.which(name, path=env.get("PATH")):
        return found
    raise UsageError(f"`{name}` is not on PATH. {advice}")


class Wire:
    def __init__(self, command: list[str], folder: Path, env: Mapping[str, str]) -> None:
        self._events: asyncio.Queue[Json | None] = asyncio.Queue()
        self._line = bytearray()
        self._stderr = b""
        self._stdin: asyncio.Future[asyncio.WriteTransport] = asyncio.get_running_loop().create_future()
        self._ids = itertools.count(1)
        self._child = asyncio.create_task(
            run_child(
                command, cwd=folder, env=env, stdout=self._read, stderr=self._keep, control=self._stdin.set_result
            )
        )
        self._child.add_done_callback(lambda _: self._events.put_nowait(None))

    def _read(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            with suppress(ValueError):  # a banner or a warning
                if isinstance(event := json.loads(self._line + end), dict):
                    self._events.put_nowait(event)
            self._line.clear()
        self._line += rest
        if len(self._line) > LONGEST_LINE:
            raise AgentParkError(f"The agent sent a line of over {LONGEST_LINE:,} bytes. Give it a smaller task.")

    def _keep(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-1500:]

    def send(self, message: Json) -> None:
        line = f"{json.dumps(message)}\n".encode()
        self._stdin.add_done_callback(lambda stdin: stdin.result().write(line))

    async def receive(self) -> Json:
        if (event := await self._events.get()) is None:
            raise Hangup(await self._child, self._stderr.decode(errors="replace").strip())
        return event

    async def call(self, method: str, params: Json, handle: Handler) -> Any:
        """Make a JSON-RPC call. What the program sends meanwhile goes to `handle`."""
        id = next(self._ids)
        self.send({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
        while "method" in (event := await self.receive()) or event.get("id") != id:
            await self.serve(event, handle)
        if "error" in event:
            raise RpcError(event["error"])
        return event.get("result")

    async def serve(self, event: Json, handle: Handler) -> None:
        """A request that `handle` does not know is refused."""
        result = await handle(event.get("method", ""), event.get("params") or {})
        if "id" in event and "method" in event:
            refusal = {"error": {"code": -32601, "message": "This client does not offer that."}}
            self.send({"jsonrpc": "2.0", "id": event["id"], **(refusal if result is None else {"result": result})})

    async def close(self, patience: float) -> None:
        try:
            if patience:
                self._stdin.add_done_callback(lambda stdin: stdin.result().close())
                await asyncio.wait([self._child], timeout=patience)
        finally:
            self._child.cancel()
            await asyncio.gather(self._child, return_exceptions=True)


Handler = Callable[[str, Json], Awaitable[Json | None]]


@asynccontextmanager
async def connect(command: list[str], folder: Path, env: Mapping[str, str]) -> AsyncIterator[Wire]:
    """Leaving by an error or a stop kills the program, with all that it started."""
    wire, patience = Wire(command, folder, env), 0
    try:
        yield wire
        patience = EXIT_SECONDS
    finally:
        await wire.close(patience)
