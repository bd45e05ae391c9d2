"""Expiring links by which a vendor fetches one local file from the service."""

from __future__ import annotations

import time
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from agentpark.core.files import create_secret, stamp_of
from agentpark.core.jsonio import dumps, loads
from agentpark.core.park import Park

PREFIX = "/media/"


def link_to(park: Park, base_url: str, file: Path, format: str, seconds: float) -> str:
    """The token is encrypted as well as signed, so it does not tell where the file is."""
    path = str(file.resolve())
    token = _cipher(park).encrypt(dumps([path, stamp_of(path), time.time() + seconds]).encode()).decode()
    return f"{base_url.rstrip('/')}{PREFIX}{token.rstrip('=')}/file.{format}"


def linked_file(park: Park, token: str) -> Path | None:
    """None if the token is not ours, has expired, or its file has changed since."""
    try:
        path, version, expires = loads(_cipher(park).decrypt(token + "=" * (-len(token) % 4)).decode())
    except (InvalidToken, ValueError):
        return None
    return Path(path) if time.time() < expires and stamp_of(path) == tuple(version) else None


def _cipher(park: Park) -> Fernet:
    file = park.memories / "media-links.key"
    create_secret(file, Fernet.generate_key)
    return Fernet(file.read_bytes())
