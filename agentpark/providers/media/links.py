"""Expiring links by which a vendor fetches one local file from the service."""

from __future__ import annotations

import os
import time
from contextlib import suppress
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from agentpark.core.files import draft_of
from agentpark.core.jsonio import dumps, loads
from agentpark.core.park import Park
from agentpark.providers.config import version_of

PREFIX = "/media/"


def link_to(park: Park, base_url: str, file: Path, format: str, seconds: float) -> str:
    """The token is encrypted as well as signed, so it does not tell where the file is."""
    path = str(file.resolve())
    token = _cipher(park).encrypt(dumps([path, version_of(path), time.time() + seconds]).encode()).decode()
    return f"{base_url.rstrip('/')}{PREFIX}{token.rstrip('=')}/file.{format}"


def linked_file(park: Park, token: str) -> Path | None:
    """None if the token is not ours, has expired, or its file has changed since."""
    try:
        path, version, expires = loads(_cipher(park).decrypt(token + "=" * (-len(token) % 4)).decode())
    except (InvalidToken, ValueError):
        return None
    return Path(path) if time.time() < expires and version_of(path) == tuple(version) else None


def _cipher(park: Park) -> Fernet:
    file = park.memories / "media-links.key"
    if not file.exists():
        with draft_of(file, b"") as draft, suppress(FileExistsError):  # another process was first
            draft.chmod(0o600)
            draft.write_bytes(Fernet.generate_key())
            os.link(draft, file)
    return Fernet(file.read_bytes())
