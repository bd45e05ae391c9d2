"""The editor at /edit/ and each app at /apps/NAME/."""

import json
import re
import secrets
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from urllib.parse import quote

from fastapi import APIRouter, Request, WebSocket
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from agentpark.core.errors import NotFound
from agentpark.notebook.live.visitors import COOKIE, conversation_of
from agentpark.service.apart import apart
from agentpark.service.apps import app_path
from agentpark.service.launch import editor_command
from agentpark.sidecar import app_server, policies
from agentpark.sidecar.auth import Caller, keep_cookie
from agentpark.sidecar.children import Command
from agentpark.sidecar.proxy import relay, relay_socket, target_of
from agentpark.sidecar.state import Here, Sidecar

router = APIRouter(include_in_schema=False)
METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
SESSIONS_A_MINUTE = 30  # of one share link
FILES_FOR_AN_ACTION = 20  # a page is some hundred files


class _ToChild(Response):
    """Holds its child for as long as the answer or the socket lasts."""

    def __init__(self, here: Sidecar, name: str, command: Command, version: object = None) -> None:
        self._client = here.client
        self._using = partial(here.children.using, name, command, version)
        self.added: dict[str, str] = {}
        self.finish: Callable[[Response], None] = lambda response: None
        self.background = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with AsyncExitStack() as stack:
            child = await stack.enter_async_context(self._using())
            own = f"://127.0.0.1:{child.port}"
            url = own + target_of(HTTPConnection(scope), scope["path"])
            added = self.added | {"authorization": f"Bearer {child.token}"}
            if scope["type"] == "websocket":
                return await relay_socket(WebSocket(scope, receive, send), f"ws{url}", added)
            response = await relay(self._client, Request(scope, receive), f"http{url}", added, "marimo")
            if location := response.upstream.headers.get("location"):
                response.headers["location"] = location.removeprefix(f"http{own}")
            self.finish(response)
            await response(scope, receive, send)


def _editor(here: Sidecar, path: str) -> _ToChild:
    def command(port: int) -> list[str]:
        extra = ["--base-url", "/edit", "--token-password-file", "-"]
        return apart(editor_command, here.park, port=port, browser=False, extra=extra).argv

    def finish(response: Response) -> None:
        if not _is_file(path):
            response.headers[policies.CSP] = policies.EDITOR

    proxy = _ToChild(here, "editor", command)
    proxy.finish = finish
    return proxy


def _app(here: Sidecar, connection: HTTPConnection, app: str, path: str) -> _ToChild:
    file, base = app_path(here.park, app), f"/apps/{app}"
    caller: Caller = connection.scope["caller"]
    if share := caller.share:
        method = connection.scope.get("method")
        kind = "session" if method is None else "file" if method in ("GET", "HEAD") else "action"
        most = {"session": SESSIONS_A_MINUTE, "file": max(FILES_FOR_AN_ACTION * share.per_minute, 1000)}
        here.visits.take(f"{share.id} {kind}", most.get(kind, share.per_minute), "This link is in heavy use.")
    known = connection.cookies.get(COOKIE, "")
    visitor = known if re.fullmatch(r"[\w-]{32,64}", known) else secrets.token_urlsafe(24)

    def finish(response: Response) -> None:
        if not _is_file(path):
            response.headers.update(policies.for_app(connection, app))
        if visitor != known and not path:
            keep_cookie(response, connection, COOKIE, visitor, f"{quote(base)}/")

    def command(port: int) -> list[str]:
        return [sys.executable, "-P", "-m", app_server.__name__, str(file), base, str(port)]

    proxy = _ToChild(here, base, command, file.stat().st_mtime_ns)
    viewer = {"conversation": conversation_of(visitor), "is_owner": caller.is_owner}
    proxy.added, proxy.finish = {app_server.VIEWER_HEADER: json.dumps(viewer)}, finish
    return proxy


def _is_file(path: str) -> bool:
    """Of the notebook's and not marimo's own, so it keeps the policy under which nothing runs."""
    return path.lstrip("/").startswith(("@file/", "public/", "api/files/download"))


@router.get("/edit")
@router.get("/apps/{app}")
async def add_slash(request: Request) -> RedirectResponse:
    return RedirectResponse(target_of(request, f"{request.scope['path']}/"))


@router.api_route("/edit/{path:path}", methods=METHODS)
async def editor(here: Here, path: str) -> Response:
    return _editor(here, path)


@router.api_route("/apps/{app}/{path:path}", methods=METHODS)
async def app(here: Here, request: Request, app: str, path: str) -> Response:
    return _app(here, request, app, path)


@router.websocket("/edit/{path:path}")
async def editor_socket(here: Here, socket: WebSocket, path: str) -> None:
    await _connect(socket, lambda: _editor(here, path))


@router.websocket("/apps/{app}/{path:path}")
async def app_socket(here: Here, socket: WebSocket, app: str, path: str) -> None:
    await _connect(socket, lambda: _app(here, socket, app, path))


async def _connect(socket: WebSocket, proxy: Callable[[], _ToChild]) -> None:
    try:
        await proxy()(socket.scope, socket._receive, socket._send)
    except (HTTPException, NotFound):
        await socket.close(1013)
