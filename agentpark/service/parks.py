"""Operations on a park as a whole."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from agentpark.core.errors import UsageError
from agentpark.core.files import write_atomically
from agentpark.core.park import FOLDERS

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the checkout's asset folders inside the package.
ASSETS = _PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent
_GITIGNORE = b".env\n/memories/\n/out/\n/backups/\n__marimo__/\n__pycache__/\n"


def init_park(root: Path) -> list[Path]:
    """Make a folder a park with the examples, and list the files that were added. No file is ever replaced."""
    added = []
    try:
        for folder in FOLDERS:
            (root / folder).mkdir(parents=True, exist_ok=True)
        for name, content in starter_files():
            if not ((path := root / name).exists() or path.is_symlink()):
                write_atomically(path, content)
                added.append(path)
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be created: {error.strerror}. Choose another folder.") from None
    return added


def starter_files() -> Iterator[tuple[Path, bytes]]:
    yield Path(".gitignore"), _GITIGNORE
    for folder in (folder for folder in FOLDERS if folder != "memories"):
        for path in sorted((ASSETS / folder).rglob("*")):
            name = path.relative_to(ASSETS)
            if path.is_file() and not any(part.startswith((".", "__")) for part in name.parts):
                yield name, path.read_bytes()
