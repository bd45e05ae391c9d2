"""Tools that read, write and list files in the agent's `working_path`."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import PositiveInt

from agentpark.capabilities.approval import Gate
from agentpark.core.confine import changes_capabilities, confine
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text, write_atomically
from agentpark.engine.context import Context
from agentpark.engine.function import node

LARGEST_FILE = 20_000_000
_KEPT_RESULT = re.compile(r"[0-9a-f]{12,}\.txt")
_changing = threading.Lock()  # the calls of one turn run side by side, and may edit the same file


def inside(ctx: Context[Any], path: str | Path) -> Path:
    return confine(ctx.park, ctx.working_path, path)


def visible_in(ctx: Context[Any], folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        with suppress(UsageError):
            if not entry.name.startswith(".") and inside(ctx, entry):
                yield entry


def _existing(file: Path, path: str) -> Path:
    if not file.is_file():
        raise UsageError(f"There is no file {path}. Use list_files to see what there is.")
    if file.stat().st_size > LARGEST_FILE:
        raise UsageError(f"{path} is over {LARGEST_FILE // 10**6} MB. Use a command to take a part of it.")
    return file


def _capability_at(ctx: Context[Any], arguments: dict[str, Any]) -> str | None:
    file = inside(ctx, str(arguments.get("path", "")))
    return file.relative_to(ctx.working_path.resolve()).as_posix() if changes_capabilities(ctx.park, file) else None


@node(effect="pure")
def list_files(ctx: Context[Any], folder: str = ".") -> list[str]:
    """List the files and folders in a folder.

    Args:
        folder: A path relative to the working folder.
    """
    if not (found := inside(ctx, folder)).is_dir():
        raise UsageError(f"There is no folder {folder}. List '.' to see what there is.")
    return [f"{path.name}/" if path.is_dir() else path.name for path in visible_in(ctx, found)]


@node(effect="pure")
def read_file(ctx: Context[Any], path: str, first_line: int = 1, lines: PositiveInt | None = None) -> str:
    """Read a text file, or some lines of it.

    Args:
        path: A path relative to the working folder.
        first_line: The line to start at, counted from 1.
        lines: How many lines to read; all if left out.
    """
    given, kept = Path(path), (ctx.park.memories / "tool-results", ctx.park.memories / "output")
    # The whole of a result that was cut. Its name cannot be listed or guessed.
    is_kept = given.parent in kept and _KEPT_RESULT.fullmatch(given.name)
    file = confine(ctx.park, given.parent, given.name) if is_kept else inside(ctx, path)
    everything = read_text(_existing(file, path)).split("\n")
    if first_line > len(everything):
        raise UsageError(f"{path} has only {len(everything)} lines. Start earlier.")
    return "\n".join(everything[max(first_line, 1) - 1 :][:lines])


@Gate(_capability_at)
@node
def write_file(ctx: Context[Any], path: str, content: str) -> dict[str, Any]:
    """Create a text file, or replace all of one. To change a part, use edit_file.

    Args:
        path: A path relative to the working folder. Missing folders are made.
        content: The whole text.
    """
    file, data = inside(ctx, path), content.encode()
    with _changing:
        if (existed := file.exists()) and not file.is_file():
            raise UsageError(f"{path} is not a file. Name a file.")
        _refuse_masks(ctx, file, content)
        write_atomically(file, data)
    return {"path": path, "bytes": len(data), "created": not existed}


def _refuse_masks(ctx: Context[Any], file: Path, content: str) -> None:
    """A model sees a mask in place of a secret, and writing that back would destroy the secret."""
    if "‹secret " in content and file.exists() and ctx.park.secrets.mask(text := read_text(file)) != text:
        raise UsageError("The file holds a secret, which this would replace by its mask. Use edit_file around it.")


@Gate(_capability_at)
@node
def edit_file(ctx: Context[Any], path: str, old: str, new: str, replace_all: bool = False) -> dict[str, Any]:
    """Replace an exact piece of text in a file.

    Args:
        path: A path relative to the working folder.
        old: The text to replace, with enough around it to be unique.
        new: What to put in its place.
        replace_all: Replace it wherever it stands.
    """
    file = _existing(inside(ctx, path), path)
    with _changing:
        read_text(file)  # for its error, if this is not UTF-8
        text = file.read_bytes().decode()  # with its byte order mark and line ends
        if "\r\n" in text and (old not in text or text.count("\r\n") == text.count("\n")):
            old, new = (re.sub(r"\r?\n", "\r\n", piece) for piece in (old, new))
        count = text.count(old) if old else 0
        if not count:
            raise UsageError(f"`old` is not in {path}. Read the file, and copy the text exactly.")
        if count > 1 and not replace_all:
            raise UsageError(f"`old` stands {count} times in {path}. Add text around it, or set `replace_all`.")
        write_atomically(file, text.replace(old, new).encode())
    return {"path": path, "replaced": count}
