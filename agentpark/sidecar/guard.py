"""The one check in front of every route and WebSocket. What is not listed here as open needs a login."""

from __future__ import annotations

import ipaddress
import re
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentpark.sidecar.auth import Auth, Caller, unauthorised
from agentpark.sidecar.limits import bounded
from agentpark.sidecar.policies import EVERYWHERE

OPEN = frozenset({"/health", "/login", "/login/login.js", "/login/login.css", "/api/login"})
OWN_SECRET = ("/hooks/", "/share/", "/media/")  # their routes check the secret in the address or a signature
LARGEST_LOGIN = 8192
LARGEST_BODY = 128 * 2**20
LARGEST_UPLOAD = 2**30
RECHECK_SECONDS = 1


class Revoked(OSError):
    """To a route, this is a client that has gone."""


class Guard:
    def __init__(self, app: ASGIApp, auth: Auth, hosts: Iterable[str]) -> None:
        self._app = app
        self._auth = auth
        machine = socket.gethostname()
        self._hosts = {name.lower() for name in ("localhost", machine, f"{machine}.local", *hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection, send = HTTPConnection(scope), _with_safe_headers(send)
        try:
            if not scope["path"].startswith("/media/"):  # a tunnel's name need not be allowed for all else
                self._check_host(connection)
            _check_origin(connection)
            caller = scope["caller"] = self._admit(connection)
            receive = bounded(receive, connection.headers.get("content-length", ""), _largest_body(scope["path"]))
        except HTTPException as refusal:
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            return await _response_to(refusal, connection)(scope, receive, send)
        if caller and (caller.device or caller.share):
            receive, send = self._until_revoked(connection, receive, send)
        with suppress(Revoked):
            await self._app(scope, receive, send)

    def _check_host(self, connection: HTTPConnection) -> None:
        """A foreign name that resolves to this machine is how a web page would pose as ours."""
        host = re.sub(r":\d+$", "", connection.headers.get("host", "")).strip("[]").lower()
        try:
            ipaddress.ip_address(host)
        except ValueError:
            if host not in self._hosts:
                advice = "If it is yours, add it to allowed_hosts in agentpark.toml, and restart."
                raise HTTPException(403, f"This server does not answer to that host name. {advice}") from None

    def _admit(self, connection: HTTPConnection) -> Caller | None:
        path = connection.scope["path"]
        if connection.scope["type"] == "http" and (path in OPEN or path.startswith(OWN_SECRET)):
            return None
        if caller := self._auth.caller(connection):
            return caller
        raise unauthorised("Log in, or send `Authorization: Bearer` with the token that `agentpark token` prints.")

    def _until_revoked(self, connection: HTTPConnection, receive: Receive, send: Send) -> tuple[Receive, Send]:
        """Revoking a device or a link also ends the streams and sockets that it has open."""
        checked = time.monotonic()

        def check() -> None:
            nonlocal checked
            if time.monotonic() > checked + RECHECK_SECONDS:
                if self._auth.by_cookie(connection) is None:
                    raise Revoked
                checked = time.monotonic()

        async def checked_receive() -> Message:
            message = await receive()
            check()
            return message

        async def checked_send(message: Message) -> None:
            check()
            await send(message)

        return checked_receive, checked_send


def _check_origin(connection: HTTPConnection) -> None:
    """Another site may link to a page here, and do nothing else. Another port of this machine is another site."""
    headers = connection.headers
    origin = headers.get("origin")
    is_foreign = origin is not None and origin.partition("://")[2].lower() != headers.get("host", "").lower()
    is_link = connection.scope.get("method") == "GET" and headers.get("sec-fetch-mode") == "navigate"
    if is_foreign or (headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link):
        raise HTTPException(403, "Pages of other sites may not call AgentPark. Open its own address.")


def _largest_body(path: str) -> int:
    return LARGEST_LOGIN if path in OPEN else LARGEST_UPLOAD if path.endswith("/api/files/upload") else LARGEST_BODY


def _response_to(refusal: HTTPException, connection: HTTPConnection) -> Response:
    scope = connection.scope
    wants_page = scope["method"] == "GET" and "text/html" in connection.headers.get("accept", "")
    if refusal.status_code == 401 and wants_page and not scope["path"].startswith("/api/"):
        target = f"{quote(scope['path'])}?{scope['query_string'].decode('latin-1')}".rstrip("?")
        return RedirectResponse(f"/login?next={quote(target, safe='')}", 303)
    return JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)


def _with_safe_headers(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in EVERYWHERE.items():
                headers.setdefault(name, value)
        await send(message)

    return sending
