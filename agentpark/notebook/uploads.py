"""Files that people attach to a message. Each is kept under memories/, in a folder of its own."""

from __future__ import annotations

import base64
import os
import re
from pathlib import Path, PureWindowsPath
from typing import Any

from agentpark.core.errors import UsageError
from agentpark.core.files import write_atomically
from agentpark.core.message import Message, Resource, Text
from agentpark.core.park import Park

LARGEST_MESSAGE = 100_000_000  # characters of text and encoded files


def place_for_upload(park: Park, name: str) -> Path:
    """A new path that keeps what is safe of the sender's file name."""
    safe = re.sub(r'[\x00-\x1f<>:"|?*]', "_", PureWindowsPath(name).name).strip(" .")
    stem, extension = os.path.splitext(safe or "file")
    if re.fullmatch(r"(?i)con|prn|aux|nul|com\d|lpt\d", stem):  # devices, on Windows
        stem += "_"
    path = park.memories / "uploads" / os.urandom(8).hex() / f"{stem[:50]}{extension[:12]}"
    path.parent.mkdir(parents=True)
    return path


def message_from_card(park: Park, sent: dict[str, Any]) -> Message | None:
    """What a card's composer sends: `text`, and `files` with a `name` and base64 `data`."""
    text, files = str(sent.get("text") or ""), sent.get("files") or []
    if len(text) + sum(len(file["data"]) for file in files) > LARGEST_MESSAGE:
        raise UsageError("That message is too large. Send at most 70 MB at once.")
    parts: list[Text | Resource] = [Text(text)] if text else []
    for file in files:
        path = place_for_upload(park, str(file["name"]))
        write_atomically(path, base64.b64decode(file["data"]))
        parts.append(Resource.of(path))
    return Message(*parts) if parts else None
