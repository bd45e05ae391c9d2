"""Files that people attach to a message. Each is kept under memories/, in a folder of its own."""

from __future__ import annotations

import os
import re
from pathlib import Path, PureWindowsPath

from agentpark.core.park import Park


def place_for_upload(park: Park, name: str) -> Path:
    """A new path that keeps what is safe of the sender's file name."""
    safe = re.sub(r'[\x00-\x1f<>:"|?*]', "_", PureWindowsPath(name).name).strip(" .")
    stem, extension = os.path.splitext(safe or "file")
    if re.fullmatch(r"(?i)con|prn|aux|nul|com\d|lpt\d", stem):  # devices, on Windows
        stem += "_"
    path = park.memories / "uploads" / os.urandom(8).hex() / f"{stem[:50]}{extension[:12]}"
    path.parent.mkdir(parents=True)
    return path
