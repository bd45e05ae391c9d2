"""Reading files that people wrote, and writing files that are never seen half done."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentpark.core.errors import UsageError


def read_text(path: Path) -> str:
    """A UTF-8 file's text, without a byte order mark and with plain line ends."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8 and try again.") from None
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Check the path and its permissions.") from None


@contextmanager
def draft_of(path: Path, content: bytes) -> Iterator[Path]:
    """A synced temporary file beside `path`, to be renamed or linked into place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with draft_of(path, content) as draft:
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
