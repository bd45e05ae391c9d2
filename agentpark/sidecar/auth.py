"""Tells who sent a request: the owner, by token or device cookie, or a visitor with an app's share link."""

from __future__ import annotations

import hashlib
import hmac
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response

from agentpark.core.park import Park
from agentpark.service.devices import mcp_token, owner_token
from agentpark.service.shares import share_with
from agentpark.sidecar.limits import RateLimit
from agentpark.store import Store
from agentpark.store.access import Device, Share

WRONG_SECRETS_A_MINUTE = 20
COOKIE_SECONDS = 400 * 24 * 3600  # the most that browsers allow
SHARE_COOKIE = "agentpark_share"
_MCP_PATHS = ("/mcp", "/mcp/sse", "/mcp/messages")


@dataclass(frozen=True)
class Caller:
    device: Device | None = None
    share: Share | None = None

    @property
    def is_owner(self) -> bool:
        return self.share is None


class Auth:
    def __init__(self, park: Park) -> None:
        self._park = park
        self._access = Store.of(park).access
        self._token = owner_token(park).encode()
        self._mcp_token = mcp_token(park).encode()
        self._failures = RateLimit()
        # Browsers share cookies between ports, so each park has a name of its own.
        self.cookie = f"agentpark_{hashlib.sha256(bytes(park.root)).hexdigest()[:8]}"

    def caller(self, connection: HTTPConnection) -> Caller | None:
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return Caller() if self.accepts(connection, token.strip()) else None
        return self.by_cookie(connection)

    def by_cookie(self, connection: HTTPConnection) -> Caller | None:
        cookies = connection.cookies
        if self.cookie in cookies and (device := self._access.device_with(cookies[self.cookie])):
            return Caller(device)
        share = share_with(self._park, cookies[SHARE_COOKIE]) if SHARE_COOKIE in cookies else None
        path = connection.scope["path"]
        if share and path.startswith(f"/apps/{share.app}/") and ".." not in path.split("/"):
            return Caller(share=share)
        return None

    def accepts(self, connection: HTTPConnection, secret: str, *, or_code: bool = False) -> bool:
        """Each different wrong secret counts against the sender; a client that repeats an old one locks nobody out."""
        sender, given = connection.client.host if connection.client else "", secret.encode(errors="replace")
        self._failures.check(sender, WRONG_SECRETS_A_MINUTE, "Too many wrong tokens came from your address.")
        if connection.scope["path"] in _MCP_PATHS and hmac.compare_digest(given, self._mcp_token):
            return True
        if hmac.compare_digest(given, self._token) or (or_code and self._access.spend_code(secret)):
            return True
        self._failures.note(sender, hashlib.sha256(given).digest())
        return False


def unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def keep_cookie(response: Response, connection: HTTPConnection, name: str, value: str, path: str = "/") -> None:
    is_secure = connection.scope["scheme"] in ("https", "wss")
    response.set_cookie(name, value, COOKIE_SECONDS, path=path, secure=is_secure, httponly=True, samesite="lax")
