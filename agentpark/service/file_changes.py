"""Changes several of a park's files together: all of them or, after an error or a crash, none."""

from __future__ import annotations

import json
import shutil
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from agentpark.core.files import read_text, write_atomically
from agentpark.core.park import FOLDERS, Park


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def digest_at(path: Path) -> str | None:
    """None if nothing is there. What is no file has a digest that no content has."""
    if path.is_file():
        return digest(path.read_bytes())
    return "" if path.exists() or path.is_symlink() else None


@contextmanager
def changing(park: Park) -> Iterator[None]:
    """Hold the park's turn to change files. What a killed process left half done is undone first."""
    from filelock import FileLock

    park.memories.mkdir(parents=True, exist_ok=True)
    with FileLock(park.memories / "changes.lock"):
        _undo(park)
        yield


def change_files(park: Park, files: Mapping[str, bytes | None], executable: Container[str] = ()) -> None:
    """Write each file, or delete it for None. Call it inside `changing`."""
    journal = _journal(park)
    try:
        for number, name in enumerate(files):
            if (park.root / name).is_file():
                journal.parent.mkdir(exist_ok=True)
                shutil.copy(park.root / name, journal.with_name(str(number)))
        planned = {name: None if content is None else digest(content) for name, content in files.items()}
        write_atomically(journal, json.dumps(planned).encode())
        for name, content in files.items():
            _put(park, name, content)
            if content is not None and name in executable:
                (park.root / name).chmod(0o755)
        journal.unlink()
    finally:
        _undo(park)


def _journal(park: Park) -> Path:
    return park.memories / ".undo" / "planned.json"


def _put(park: Park, name: str, content: bytes | None) -> None:
    if content is not None:
        write_atomically(park.root / name, content)
        return
    (park.root / name).unlink(missing_ok=True)
    with suppress(OSError):  # a folder that still holds something stays
        for folder in Path(name).parents[:-1]:
            if folder.as_posix() not in FOLDERS:
                shutil.rmtree(park.root / folder / "__pycache__", ignore_errors=True)
                (park.root / folder).rmdir()


def _undo(park: Park) -> None:
    journal = _journal(park)
    planned = json.loads(read_text(journal)) if journal.exists() else {}
    for number, (name, written) in enumerate(planned.items()):
        before = journal.with_name(str(number))
        if digest_at(park.root / name) == written:  # else it was not reached, or someone has edited it since
            _put(park, name, before.read_bytes() if before.exists() else None)
            if before.exists():
                shutil.copymode(before, park.root / name)
    journal.unlink(missing_ok=True)
    shutil.rmtree(journal.parent, ignore_errors=True)
