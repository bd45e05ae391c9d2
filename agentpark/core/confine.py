"""Keeps a path that a model or a web request gave inside one folder, and away from the park's secrets."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from agentpark.core.errors import UsageError
from agentpark.core.failure import PACKAGE
from agentpark.core.park import FOLDERS, Park

# What the park runs or obeys.
_SETTINGS = ("agentpark.toml", "cluster.toml", "mcp.json")
_CAPABILITIES = (*(name for name in FOLDERS if name != "memories"), "plugins", *_SETTINGS)


class OffLimits(UsageError):
    """The path leaves its folder, or leads to something private."""


def confine(park: Park, folder: Path, path: str | os.PathLike[str]) -> Path:
    """Where `path` leads from `folder`, with links followed. It need not exist.

    Refused: whatever is outside `folder`, hidden names, the park's .env by any name, and memories/, which holds the
    store and the token. To serve generated files, pass their own folder below memories/ as `folder`.
    """
    root = folder.resolve()
    try:
        found = (root / path).resolve()
    except (OSError, ValueError, RuntimeError):
        raise UsageError(f"{str(path)[:200]!r} is not a usable path. Check it for a loop of links.") from None
    if found.is_relative_to(root):
        below = found.relative_to(root).parts
        places = [found, *found.parents[: len(below)]]
        private = {_identity(park.root / name) for name in (".env", "backups")} | {_identity(park.memories)}
        private.discard(None)
        if not any(name.startswith(".") for name in below) and private.isdisjoint(map(_identity, places)):
            return found
    raise OffLimits(f"{path} is off limits. Use a path inside the working folder that is not hidden.")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all names of a file: a disk may ignore letter case, and a file may have hard links."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def changes_capabilities(park: Park, file: Path) -> bool:
    """Whether writing this resolved path changes the code that the park runs, or its settings."""
    places = [*(park.root / name for name in _CAPABILITIES), Path(PACKAGE), Path(sys.prefix, "lib")]
    places += [entry for place in places[: len(_CAPABILITIES)] for entry in place.glob("*") if entry.is_symlink()]
    return any(_folded(file).is_relative_to(_folded(place.resolve())) for place in places)


def _folded(path: Path) -> Path:
    """As a disk that ignores letter case and trailing dots would read it."""
    return Path(*(part.casefold().rstrip(". ") for part in path.parts))
