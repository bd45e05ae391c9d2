"""Files too large to put in a card. A page asks for one in pieces, when the person wants it."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Any

from agentpark.core.message import Resource
from agentpark.notebook.views import embed

PIECE = 4 << 20
LARGEST = 2 << 30  # a browser has to hold it


class LargeFiles:
    """A page can have only the files that a card of this kernel has offered."""

    def __init__(self) -> None:
        self._links: dict[Path, str] = {}

    def link_to(self, file: Resource) -> str | None:
        if url := embed(file):
            return url
        return self._links.setdefault(file.path, f"kernel:{len(self._links)}") if file.path.is_file() else None

    def piece(self, link: object, offset: object) -> dict[str, Any]:
        path = next((path for path, known in self._links.items() if known == link), None)
        if path is None or not isinstance(offset, int) or offset < 0:
            return {"error": "That file is not on a card. Reload the page."}
        try:
            if (size := path.stat().st_size) > LARGEST:
                return {"error": "It is over 2 GB, too large for a page. Open it from the disk."}
            with path.open("rb") as file:
                file.seek(min(offset, size))
                return {"data": base64.b64encode(file.read(PIECE)).decode(), "size": size}
        except OSError:
            return {"error": "The file cannot be read any more. Run the node again."}
