"""Who is looking at a notebook: the owner in the editor, or one of an app's visitors."""

from __future__ import annotations

import hashlib
import ipaddress
import re
import secrets
from dataclasses import dataclass
from typing import Any

from agentpark.core.contract import OWNER

COOKIE = "agentpark_visitor"
_PROXY_HEADERS = {"forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip", "via"}


@dataclass(frozen=True)
class Viewer:
    conversation: str = OWNER
    is_owner: bool = True  # may answer approvals, and say what to do about unknown steps
    new_cookie: str | None = None  # for the page to keep, so that a refresh finds the same conversation


def conversation_of(cookie: str) -> str:
    """A hash, so that a list of runs gives nobody a visitor's key."""
    return f"visitor-{hashlib.sha256(cookie.encode()).hexdigest()[:20]}"


def app_viewer(request: Any) -> Viewer:
    """Never the owner's conversation. A server in front of marimo says who it is through `meta["agentpark"]`."""
    if told := request and request.meta.get("agentpark"):
        return Viewer(told["conversation"], told["is_owner"])
    cookie = request.cookies.get(COOKIE, "") if request else ""
    new = None if re.fullmatch(r"[\w-]{32,64}", cookie) else secrets.token_urlsafe(24)
    return Viewer(conversation_of(new or cookie), bool(request) and _only_this_machine_can_reach(request), new)


def _only_this_machine_can_reach(request: Any) -> bool:
    import psutil

    if _PROXY_HEADERS & request.headers.keys() or request.url["hostname"] not in ("localhost", "127.0.0.1", "::1"):
        return False
    listening = [found.laddr for found in psutil.Process().net_connections("tcp") if found.status == psutil.CONN_LISTEN]
    return bool(listening) and all(address and ipaddress.ip_address(address[0]).is_loopback for address in listening)
