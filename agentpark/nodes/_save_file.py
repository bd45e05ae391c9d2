"""The node that saves its input."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
from pathlib import Path

from pydantic import Field

from agentpark.core import contract
from agentpark.core.errors import AgentParkError
from agentpark.core.filenames import safe_stem, split_extension
from agentpark.core.files import draft_of, write_atomically
from agentpark.core.message import Message, Meta, Text
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.threads import in_thread

LONGEST_TITLE = 60  # characters


class SaveFile(Node):
    """Saves its input and passes it on, with the file's location as `path` in its meta.

    Text is saved as .md and data as .json, unless `file_name` has an extension. Files in the input are copied.
    """

    idempotent = True
    inputs = (1, 1)

    class Settings(contract.Settings):
        file_path: Path = Field(Path("out"), description="The folder to save in. It is created if need be.")
        file_name: str | None = Field(
            None, description="The file to write or replace. Without one, a free name is made from the content."
        )

    async def run(self, ctx: Context[Settings]) -> Message:
        folder = ctx.working_path / ctx.settings.file_path.expanduser()
        try:
            paths = await in_thread(_save, ctx.input, folder, (ctx.settings.file_name or "").strip())
        except OSError as error:
            place = error.filename2 or error.filename or folder
            raise AgentParkError(f"Saving failed at {place}: {error.strerror}. Check that path.") from None
        for path in paths:
            ctx.notice(f"Saved {path}")
        return Message(*ctx.input.parts, Meta({"path": str(paths[0]), "paths": list(map(str, paths))}, private=True))


def _save(message: Message, folder: Path, name: str) -> list[Path]:
    """The name goes to the text or data; without any, to the first file."""
    files = [file for file in message.files if file.is_local]
    words = Message(*(part for part in message.parts if part not in files))
    paths = []
    if words.text or not files:
        text, extension = _spell(words, split_extension(name)[1])
        paths.append(_write(folder, name, (_title(text), extension), text.encode(errors="replace")))
    for file in files:
        own_name = split_extension(file.name or file.path.name)
        paths.append(_write(folder, "" if paths else name, own_name, file.path.read_bytes()))
    return paths


def _spell(message: Message, wanted: str) -> tuple[str, str]:
    """The file's text, and the extension that suits it."""
    if data := message.data_part:
        value = json.loads(data.json)
        only_data = not isinstance(value, str) and not any(type(part) is Text for part in message.parts)
        if only_data or (wanted.lower() == ".json" and not isinstance(value, str)):
            return json.dumps(value, indent=2, ensure_ascii=False) + "\n", ".json"
    return message.text, ".md"


def _title(text: str) -> str:
    """The start of the first line that has words, without Markdown's or JSON's marks."""
    line = re.search(r"[^\W_].{0,200}", text)
    return " ".join(re.sub(r"[#*`\[\]{}\"]", "", line[0]).split())[:LONGEST_TITLE].rstrip(",") if line else ""


def _write(folder: Path, name: str, derived: tuple[str, str], content: bytes) -> Path:
    if not name:
        return _write_beside_others(folder, safe_stem(derived[0]), derived[1], content)
    stem, extension = split_extension(name)
    path = folder / (safe_stem(stem) + (extension or derived[1]))
    write_atomically(path, content)  # a link of that name is replaced, not followed
    return path


def _write_beside_others(folder: Path, stem: str, extension: str, content: bytes) -> Path:
    """A taken name gains the content's hash, so saving the same again finds the same file."""
    digest = hashlib.sha256(content).hexdigest()[:8]
    suffixes = itertools.chain(["", f"-{digest}"], (f"-{digest}-{number}" for number in itertools.count(2)))
    with draft_of(folder / stem, content) as draft:
        paths = (folder / f"{stem}{suffix}{extension}" for suffix in suffixes)
        return next(path for path in paths if _claim(draft, path) or _holds(path, content))


def _claim(draft: Path, path: Path) -> bool:
    try:
        try:
            os.link(draft, path)
        except OSError:  # the name is taken, or this disk has no hard links
            path.touch(exist_ok=False)
            draft.replace(path)
    except FileExistsError:
        return False
    return True


def _holds(path: Path, content: bytes) -> bool:
    is_plain_file = path.is_file() and not path.is_symlink()
    return is_plain_file and path.stat().st_size == len(content) and path.read_bytes() == content
