"""Runs the application on a socket until it is stopped or asked to restart."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn

from agentpark.core.files import write_atomically
from agentpark.core.park import Park
from agentpark.service.settings import allowed_hosts
from agentpark.sidecar.app import create_app
from agentpark.sidecar.network import EVERY_ADDRESS, address_file, certificate, lan_addresses, listen, url_of
from agentpark.sidecar.state import Sidecar

REQUEST_SECONDS = 5  # at shutdown, for those under way


class Server(uvicorn.Server):
    def __init__(self, park: Park, host: str, port: int, *, tls: bool = False) -> None:
        self._listener = listen(host, port)
        self.port: int = self._listener.getsockname()[1]
        self.url = url_of("127.0.0.1" if host == "0.0.0.0" else "::1" if host == "::" else host, self.port, tls=tls)
        outside = lan_addresses() if host in EVERY_ADDRESS else []
        address = url_of(outside[0], self.port, tls=tls) if outside else self.url
        self.sidecar = Sidecar(park, address, self._restart)
        self.wants_restart = False
        self._on_ready: Callable[[], None] = lambda: None
        config = uvicorn.Config(
            create_app(self.sidecar, [host, *allowed_hosts(park.settings)]),
            log_level="warning",
            access_log=False,  # addresses hold the secrets of webhooks and share links
            server_header=False,
            lifespan="on",
            ws_max_size=2**27,
            timeout_keep_alive=65,
            timeout_graceful_shutdown=REQUEST_SECONDS,
            ssl_certfile=certificate(park) if tls else None,
        )
        super().__init__(config)

    def run_until_stopped(self, on_ready: Callable[[], None]) -> None:
        self._on_ready = on_ready
        with self._listener, self._announced(address_file(self.sidecar.park)):
            self.run([self._listener])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.sidecar.pulse.close()  # which ends every stream
        if self.sidecar.mcp:
            self.sidecar.mcp.end_streams()
        await super().shutdown(sockets)

    def _restart(self) -> None:
        self.wants_restart = self.should_exit = True

    @contextmanager
    def _announced(self, file: Path) -> Iterator[None]:
        import psutil

        process = {"pid": os.getpid(), "created": psutil.Process().create_time()}
        content = json.dumps({"url": self.url, "address": self.sidecar.address, **process}).encode()
        write_atomically(file, content)
        try:
            yield
        finally:
            with suppress(OSError):
                if file.read_bytes() == content:
                    file.unlink()
