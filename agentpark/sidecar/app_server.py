"""Serves one app to the sidecar alone: `python -m agentpark.sidecar.app_server FILE BASE_URL PORT`, token on stdin."""

from __future__ import annotations

import hmac
import json
import sys

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

VIEWER_HEADER = "x-agentpark-viewer"


def behind_proxy(app: ASGIApp, token: str) -> ASGIApp:
    """Only the proxy has the token, so only it can say who is looking."""

    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            if not hmac.compare_digest(headers.get("authorization", "").encode(), f"Bearer {token}".encode()):
                if scope["type"] == "websocket":
                    return await send({"type": "websocket.close", "code": 1008})
                return await Response(status_code=401)(scope, receive, send)
            scope["meta"] = {"agentpark": json.loads(headers[VIEWER_HEADER])}
            scope["headers"] = [pair for pair in scope["headers"] if pair[0] != b"authorization"]
        await app(scope, receive, send)

    return checked


def main(file: str, base_url: str, port: str) -> None:
    import marimo
    import uvicorn

    app = marimo.create_asgi_app(quiet=True).with_app(path=base_url, root=file).build()
    uvicorn.run(behind_proxy(app, sys.stdin.read()), port=int(port), log_level="warning", ws_max_size=2**27)


if __name__ == "__main__":
    main(*sys.argv[1:])
