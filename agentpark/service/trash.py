"""Where deleted graphs and replaced apps go, so that they can be had back."""

from __future__ import annotations

import os
import time
from pathlib import Path

from agentpark.core.files import write_atomically
from agentpark.core.park import Park


def trash_folder(park: Park) -> Path:
    return park.memories / "trash"


def keep_in_trash(park: Park, path: Path) -> str:
    """Copy a file there, and give the id of its entry."""
    id = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    write_atomically(trash_folder(park) / id / path.parent.name / path.name, path.read_bytes())
    return id
