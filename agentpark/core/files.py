"""Reading files that people wrote, and writing files that are never seen half done."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO

from agentpark.core.errors import UsageError


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without a byte order mark and with plain line ends."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from None


def stamp_of(path: str | Path) -> tuple[int, int, int] | None:
    """Something that changes whenever the file does; None if there is no file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


@contextmanager
def draft_of(path: Path, content: bytes = b"", *, private: bool = False) -> Iterator[Path]:
    """A synced temporary file beside `path`, to be renamed or linked into place. Only its owner reads a private one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            if file.write(content):
                file.flush()
                os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def publish(draft: Path, path: Path) -> None:
    """Give a file its name once all of it is on disk."""
    with draft.open("r+b") as file:
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """A file to write to, which appears at `path` when the block has ended well."""
    with draft_of(path) as draft:
        with draft.open("wb") as file:
            yield file
        publish(draft, path)


def write_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    with draft_of(path, content, private=private) as draft:
        if not private and path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


def create_secret(path: Path, make: Callable[[], bytes]) -> None:
    """Make a private file unless it exists. Of several processes that try at once, the first wins."""
    if not path.exists():
        with draft_of(path, make(), private=True) as draft, suppress(FileExistsError):
            os.link(draft, path)
