"""Writes a park, with its store, to one zip file."""

from __future__ import annotations

import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from agentpark.core.errors import UsageError
from agentpark.core.files import draft_of, publish
from agentpark.core.jsonio import dumps
from agentpark.core.park import Park
from agentpark.service.care import alone, is_clustered
from agentpark.store import snapshots

MANIFEST, FORMAT = "agentpark-backup.json", 1
FOLDER = "backups"
STORE = f"memories/{snapshots.FILE}"
# A checkout is a park too, and a restore must not turn the program back.
_PROGRAM = ("agentpark", "pytest_agentpark", "docs", "tests", "packaging", "build", "dist", "pyproject.toml")
_SECRETS = (
    ".env",
    "*/.env",
    "*/.env.*",
    "memories/token",
    "memories/tls.pem",
    "memories/media-links.key",
    "memories/.channels",
)
_NEVER = (
    *(f"memories/{name}" for name in ("locks", "snippets", "sidecar.json", "*.lock", "damaged-*")),
    *(f"*/{name}" for name in ("__pycache__", "__marimo__", ".venv", "node_modules", ".*.tmp")),
    ".*.tmp",
    "__pycache__",
    "node_modules",
    f"{STORE}*",
    MANIFEST,
)
_COMPRESSED = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".mp3", ".mp4", ".mov", ".webm", ".zip", ".gz", ".glb")


@dataclass(frozen=True)
class Backup:
    file: Path
    runs: int
    files: int
    bytes: int
    left_out: list[str]


def back_up(park: Park, file: Path | None = None, *, with_secrets: bool = False) -> Backup:
    require_sqlite(park)
    if not (park.workspaces.is_dir() or (park.root / STORE).exists()):
        raise UsageError(f"{park.root} is not a park. Go to one, or name it with --park.")
    with alone(park):
        return write_backup(park, file, with_secrets=with_secrets)


def require_sqlite(park: Park) -> None:
    if is_clustered(park):
        raise UsageError(
            "This park's store is on PostgreSQL (cluster.toml). Back it up with pg_dump and a copy of "
            "the park's folder, and restore it with pg_restore."
        )


def write_backup(park: Park, file: Path | None, *, with_secrets: bool, label: str = "backup") -> Backup:
    if file is None or file.is_dir() or not (file.suffix or file.exists()):
        stem = (file or park.root / FOLDER) / f"{label}-{time.strftime('%Y%m%d-%H%M%S')}"
        file = next(path for n in range(1000) if not (path := Path(f"{stem}{-n or ''}.zip")).exists())
    if file.exists():
        raise UsageError(f"{file} exists. Name a new file, or a folder.")
    left_out, runs = list[str](), 0
    with draft_of(file, private=True) as draft, TemporaryDirectory(".tmp", ".", file.parent) as scratch:
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            # The store first: a file is written before the row that names it.
            if (park.root / STORE).exists():
                copy = Path(scratch, snapshots.FILE)
                runs = snapshots.copy_store(park.root / STORE, copy, with_secrets=with_secrets)
                archive.write(copy, STORE)
            for path in _files(park, park.root, with_secrets, left_out):
                method = zipfile.ZIP_STORED if path.suffix.lower() in _COMPRESSED else None
                try:
                    archive.write(path, path.relative_to(park.root), method)
                except FileNotFoundError:  # deleted since it was listed
                    continue
            count = len(archive.namelist())
            about = {"backup": FORMAT, "agentpark": version("agentpark"), "made": time.time(), "park": str(park.root)}
            archive.writestr(MANIFEST, dumps(about))
        publish(draft, file)
    return Backup(file, runs, count, file.stat().st_size, left_out)


def is_restorable(name: str) -> bool:
    """Whether a backup can hold this path, which is relative to the park."""
    parts = name.split("/")
    if any(part in ("", ".", "..") for part in parts) or (os.name == "nt" and {"\\", ":"} & set(name)):
        return False
    steps = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
    is_hidden = name.startswith(".") and name not in (".env", ".gitignore")
    return name == STORE or not (is_hidden or any(_matches(step, _NEVER) for step in steps))


def is_program(park: Park, name: str) -> bool:
    return name.partition("/")[0] in _PROGRAM and (park.root / "agentpark" / "__init__.py").exists()


def _is_remade(path: Path) -> bool:
    """A Python environment, or an earlier backup."""
    if path.suffix == ".zip" and path.is_file():
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return MANIFEST in archive.namelist()
    return (path / "pyvenv.cfg").exists()


def _files(park: Park, folder: Path, with_secrets: bool, left_out: list[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        name = path.relative_to(park.root).as_posix()
        if _matches(name, _NEVER) or name == FOLDER:
            continue
        is_withheld = _matches(name, _SECRETS) and not with_secrets
        if is_withheld or not is_restorable(name) or is_program(park, name) or _is_remade(path):
            left_out.append(name)
        elif path.is_file():
            yield path
        elif path.is_dir() and not (path.is_symlink() and _leads_back(path)):
            yield from _files(park, path, with_secrets, left_out)
        elif os.path.lexists(path):
            left_out.append(name)


def _leads_back(link: Path) -> bool:
    return any(above.resolve().is_relative_to(link.resolve()) for above in link.parents)


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
