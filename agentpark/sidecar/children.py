"""The marimo servers behind the proxy: loopback children with private tokens, started on demand, ended when idle."""

from __future__ import annotations

import asyncio
import os
import secrets
import socket
import subprocess
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException

from agentpark.core.park import Park
from agentpark.core.processes import OWN_SESSION, kill_tree, reaper
from agentpark.store import Store

START_SECONDS = 90
IDLE_SECONDS = 600
Command = Callable[[int], list[str]]  # given its port; it reads its token from stdin


class Child:
    def __init__(self, park: Park, command: Command, version: object) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.token = secrets.token_urlsafe(32)
        self.version = version
        self.users = 0
        self.used = time.monotonic()
        environment = {name: value for name, value in os.environ.items() if name != "AGENTPARK_TOKEN"}
        self.process = subprocess.Popen(
            command(self.port),
            cwd=park.root,
            env=environment | {"AGENTPARK_HOME": str(park.root), "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,  # marimo prints its address with the token
            **OWN_SESSION,
        )
        reaper.note(self.process.pid, "running")
        assert self.process.stdin
        with self.process.stdin as stdin:
            stdin.write(self.token.encode())

    async def until_listening(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                _, writer = await asyncio.open_connection("127.0.0.1", self.port)
            except OSError:
                await asyncio.sleep(0.05)
            else:
                return writer.close()
        raise HTTPException(502, "marimo did not start. The sidecar's terminal says why.")

    def owners(self) -> set[int]:
        import psutil

        try:
            return {self.process.pid, *(child.pid for child in psutil.Process(self.process.pid).children(True))}
        except psutil.Error:
            return set()

    def end(self) -> None:
        if self.process.poll() is None:
            kill_tree(self.process.pid, group=True)
        self.process.wait()
        reaper.note(self.process.pid, "over")


class Children:
    def __init__(self, park: Park) -> None:
        self._park = park
        self._running: dict[str, Child] = {}
        self._starting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def using(self, name: str, command: Command, version: object = None) -> AsyncIterator[Child]:
        """The child of that name. One with another `version` is replaced as soon as nobody uses it."""
        async with self._starting[name]:
            child = self._running.get(name)
            if child and (child.process.poll() is not None or (child.version != version and self._is_free(child))):
                await asyncio.to_thread(self._running.pop(name).end)
            if name not in self._running:
                child = await asyncio.to_thread(Child, self._park, command, version)
                try:
                    await child.until_listening()
                except BaseException:
                    child.end()
                    raise
                self._running[name] = child
            child = self._running[name]
        child.users += 1
        try:
            yield child
        finally:
            child.users -= 1
            child.used = time.monotonic()

    def _is_free(self, child: Child) -> bool:
        """A run outlives its window, so a child that owns one stays."""
        if child.users:
            return False
        owners = {run.owner for run in Store.of(self._park).runs.unfinished() if run.owner}
        return not any(owner.partition("-")[0] == str(pid) for pid in child.owners() for owner in owners)

    async def reap(self, idle_seconds: float = IDLE_SECONDS) -> None:
        while True:
            await asyncio.sleep(idle_seconds / 10)
            for name, child in list(self._running.items()):
                is_idle = time.monotonic() > child.used + idle_seconds
                if self._running.get(name) is child and is_idle and self._is_free(child):
                    await asyncio.to_thread(self._running.pop(name).end)

    def close(self) -> None:
        while self._running:
            self._running.popitem()[1].end()
