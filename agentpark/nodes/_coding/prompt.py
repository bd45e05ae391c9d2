"""What a coding agent is told, and what it shares in return."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from agentpark.coding.worktree import DIFF, INPUTS
from agentpark.core.errors import UsageError
from agentpark.core.filenames import safe_stem
from agentpark.core.files import write_atomically
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message
from agentpark.core.safety import mask
from agentpark.engine.context import Context
from agentpark.nodes._coding.settings import CodingSettings

LONGEST_INLINE = 30_000  # longer text goes whole into a file
_SHARED = re.compile(r"^CONTEXT ([\w.-]{1,200}) ?= ?(.*)$", re.MULTILINE)
_RULES = (
    "Work only in the current folder, a git worktree that already holds the work of earlier tasks. "
    "Do not commit or switch branches: that is done for you. End with a summary of what you did. "
    "To share a value with later tasks, add a line of the form `CONTEXT key=value` to that summary."
)


def first_prompt(ctx: Context[CodingSettings], inputs: list[Message], folder: Path) -> str:
    settings, shared = ctx.settings, ctx.store.context(ctx.run.key)
    named = [ctx.working_path / path.expanduser() for path in settings.attachments]
    sections = [
        ("Your role", settings.role),
        ("Your task", settings.prompt),
        *((f"Input {n}", _fitted(ctx, message.text, folder)) for n, message in enumerate(inputs, 1)),
        ("Shared context", _fitted(ctx, "\n".join(f"{key} = {dumps(shared[key])}" for key in shared), folder)),
        ("Attached files", "\n".join(attach(ctx, inputs, folder, named))),
        ("Rules", _RULES + (f" Afterwards `{settings.check}` has to pass." if settings.check else "")),
    ]
    return "\n\n".join(f"# {title}\n{text}" for title, text in sections if text.strip())


def attach(ctx: Context[CodingSettings], inputs: list[Message], folder: Path, named: list[Path]) -> Iterator[str]:
    """Copy files into the worktree, where each CLI may read them without asking, and give their paths there."""
    files = [file for message in inputs for file in message.files]
    yield from (file.uri for file in files if not file.is_local)
    for path in [*named, *(file.path for file in files if file.is_local and file.mime != DIFF)]:
        if not path.is_file():
            raise UsageError(f"The attachment {path} is not a file. Check its path.")
        yield Path(shutil.copyfile(path, _new_file(folder, path.name))).relative_to(folder).as_posix()


def _fitted(ctx: Context[CodingSettings], text: str, folder: Path) -> str:
    if len(text) <= LONGEST_INLINE:
        return text
    write_atomically(file := _new_file(folder, "text.md"), mask(ctx.park, text).encode(errors="replace"))
    return f"{text[:2000]}\n[Cut here. Read all of it in {file.relative_to(folder).as_posix()}]"


def _new_file(folder: Path, name: str) -> Path:
    inputs = folder / INPUTS
    if inputs.is_symlink():
        inputs.unlink()
    inputs.mkdir(exist_ok=True)
    file = inputs / f"{len(list(inputs.iterdir())) + 1}-{safe_stem(name)}"
    file.unlink(missing_ok=True)
    return file


def shared_in(summary: str) -> dict[str, str]:
    return {key: value.strip() for key, value in _SHARED.findall(summary)}
