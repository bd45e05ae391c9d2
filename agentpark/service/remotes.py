"""Other AgentParks that this one can reach. Their tokens stay in the store."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import urlsplit

from agentpark.core.errors import Conflict, NotFound, UsageError, not_found
from agentpark.core.park import Park
from agentpark.store import Store
from agentpark.store.access import Remote

DEFAULT_PORT = 8788
THIS_PC = ("default", "local")


def add_remote(park: Park, address: str, *, port: int | None, token: str, name: str = "", id: str = "") -> Remote:
    """Nothing is sent to it until it is used."""
    url = _url_of(address.strip(), port)
    place = urlsplit(url).netloc
    remote = Remote(id or re.sub(r"\W+", "-", place).strip("-")[:64], name.strip() or place, url, token.strip())
    if not re.fullmatch(r"[\w-]{1,64}", remote.id):
        raise UsageError("A remote's id takes up to 64 letters, digits, _ and -. Choose another.")
    if not re.fullmatch(r"[ -~]*", remote.token):
        raise UsageError("That token has characters that no token has. Copy it again from the other PC.")
    if remote.id in THIS_PC or not Store.of(park).access.add_remote(remote):
        raise Conflict(f"A remote already has the id '{remote.id}' or the address {place}. Remove that one first.")
    return remote


def _url_of(address: str, port: int | None) -> str:
    wrong = UsageError("That is not an address. Write it as 192.168.1.5:8788 or https://pc.example.")
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host = (parts.hostname or "").encode("idna").decode()
        port = port or parts.port or {"http": 80, "https": 443}.get(parts.scheme, DEFAULT_PORT)
    except ValueError:
        raise wrong from None
    if parts.scheme not in ("", "http", "https") or parts.username or not re.fullmatch(r"[\w.:-]+", host):
        raise wrong
    return f"{parts.scheme or 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def list_remotes(park: Park) -> list[Remote]:
    return Store.of(park).access.remotes()


def find_remote(park: Park, id: str) -> Remote:
    known = {remote.id: remote for remote in list_remotes(park)}
    if id not in known:
        raise not_found("remote", id, known)
    return known[id]


def remove_remote(park: Park, id: str) -> None:
    if id in THIS_PC:
        raise UsageError(f"'{id}' is this PC, which cannot be removed. Name another remote.")
    if not Store.of(park).access.remove_remote(id):
        raise NotFound(f"There is no remote '{id}'. Settings lists them.")


def describe(remote: Remote) -> dict[str, Any]:
    parts = urlsplit(remote.url)
    return {"id": remote.id, "name": remote.name, "host": parts.hostname, "port": parts.port, "url": remote.url}
