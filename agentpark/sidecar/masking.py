"""Keeps secrets out of all that is served."""

from __future__ import annotations

import mimetypes
from pathlib import Path
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.responses import FileResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentpark.core.secrets import Secrets
from agentpark.sidecar.policies import CSP, MEDIA

CHUNK = 2**22
OVERLAP = 2**14  # longer than any secret
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/avif")


class MaskJson:
    """Masks every JSON answer of the API, errors included, so that no route can forget to."""

    def __init__(self, app: ASGIApp, secrets: Secrets) -> None:
        self._app = app
        self._secrets = secrets

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not scope["path"].startswith(("/api/", "/hooks/")):
            return await self._app(scope, receive, send)
        start: Message | None = None
        body = bytearray()

        async def masking(message: Message) -> None:
            nonlocal start
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("content-type") == "application/json" and "content-disposition" not in headers:
                    start = message
                    return
            if start is None:
                return await send(message)
            body.extend(message.get("body", b""))
            if not message.get("more_body"):
                self._secrets.refresh()
                masked = self._secrets.mask_json(body.decode()).encode()
                MutableHeaders(scope=start)["content-length"] = str(len(masked))
                await send(start)
                await send({"type": "http.response.body", "body": masked})

        await self._app(scope, receive, masking)


def file_response(path: Path, secrets: Secrets) -> Response:
    """Pictures, sound and video show in place; all else is a download. Nothing in it can run."""
    mime = mimetypes.guess_type(path.name)[0] or "application/octet-stream"
    is_media = mime in _PICTURES or mime.startswith(("audio/", "video/"))
    if "script" in mime or mime == "text/css":
        mime = "text/plain"  # so that no page can load it as its own
    headers = {
        "content-disposition": f"{'inline' if is_media else 'attachment'}; filename*=utf-8''{quote(path.name)}",
        "cache-control": "private, no-cache",
        **({CSP: MEDIA} if is_media else {}),
    }
    if is_media or not _holds_secret(path, secrets):
        return FileResponse(path, headers=headers, media_type=mime)
    masked = secrets.mask(path.read_bytes().decode(errors="surrogateescape"))
    return Response(masked.encode(errors="surrogateescape"), headers=headers, media_type=mime)


def _holds_secret(path: Path, secrets: Secrets) -> bool:
    secrets.refresh()
    with path.open("rb") as file:
        window = b""
        while chunk := file.read(CHUNK):
            window = window[-OVERLAP:] + chunk
            text = window.decode(errors="surrogateescape")
            if secrets.mask(text) != text:
                return True
    return False
