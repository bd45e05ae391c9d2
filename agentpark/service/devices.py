"""The owner's token, and the browsers that have logged in with it or with a one-time code."""

from __future__ import annotations

import hmac
import secrets
import time

from agentpark.core.errors import NotFound, UsageError
from agentpark.core.files import create_secret, read_text
from agentpark.core.park import Park
from agentpark.store import Store
from agentpark.store.access import Device

TOKEN_VARIABLE = "AGENTPARK_TOKEN"
CODE_SECONDS = 600


def owner_token(park: Park) -> str:
    """AGENTPARK_TOKEN, else the one in memories/token, which is made on first use."""
    if given := (park.secrets.get(TOKEN_VARIABLE) or "").strip():
        return given
    file = park.memories / "token"
    create_secret(file, lambda: secrets.token_urlsafe(32).encode())
    if not (token := read_text(file).strip()):
        raise UsageError(f"{file} is empty. Delete it, and a new token is made.")
    park.secrets.declare(TOKEN_VARIABLE, token)
    return token


def mcp_token(park: Park) -> str:
    """It opens the MCP server and nothing else, so an agent that reads it cannot call the API as the owner."""
    token = hmac.new(owner_token(park).encode(), b"mcp", "sha256").hexdigest()
    park.secrets.declare("AGENTPARK_MCP_TOKEN", token)
    return token


def pairing_link(park: Park, address: str) -> str:
    """A link that logs one browser in. The code is in the fragment, which no server or proxy logs."""
    code = secrets.token_urlsafe(16)
    Store.of(park).access.add_code(code, time.time() + CODE_SECONDS)
    return f"{address}/login#code={code}"


def add_device(park: Park, name: str) -> tuple[Device, str]:
    """A new device, and the key for its cookie."""
    key = secrets.token_urlsafe(32)
    return Store.of(park).access.add_device(name, key), key


def list_devices(park: Park) -> list[Device]:
    return Store.of(park).access.devices()


def revoke_device(park: Park, id: str) -> None:
    if not Store.of(park).access.remove_device(id):
        raise NotFound(f"There is no device '{id}'. `agentpark devices` lists them.")
