"""A run's input: an argument, a file's text or stdin, and attachments."""

from __future__ import annotations

import io
import os
import select
import sys
import time
from contextlib import suppress
from pathlib import Path

from agentpark.cli.terminal import is_terminal, say
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.message import Message, Resource, Text

STDIN_PATIENCE = 2  # seconds


def read_input(text: str | None, file: Path | None, attachments: list[Path]) -> Message | None:
    for path in attachments:
        if not path.is_file():
            raise UsageError(f"{path} is not a file, so it cannot be attached. Check the path.")
    if text is not None and file is not None:
        raise UsageError("Give the input as TEXT or as --file, not both. To send a file with text, use --attach.")
    if text == "-" or file == Path("-"):
        text = _read_stdin()
    elif file is not None:
        if not (text := read_text(file)).strip():
            raise UsageError(f"{file} is empty. Check the path.")
    elif text is None and _stdin_has_input():
        text = _read_stdin()
    if text is None and not attachments:
        return None
    return Message(*([] if text is None else [Text(text)]), *map(Resource.of, attachments))


def _read_stdin() -> str | None:
    try:
        text = io.TextIOWrapper(io.BytesIO(sys.stdin.buffer.read()), encoding="utf-8-sig").read()
    except UnicodeDecodeError:
        raise UsageError("The input on stdin is not UTF-8 text. Convert it, or pass the file with --attach.") from None
    return text.removesuffix("\n") if text.strip() else None


def _stdin_has_input() -> bool:
    """A pipe that was only inherited may stay open and silent for ever, so it is not waited for."""
    try:
        if sys.stdin is None or is_terminal(sys.stdin):
            return False
        descriptor = sys.stdin.fileno()
    except (OSError, ValueError):
        return False
    if _becomes_readable(descriptor):
        return True
    if _is_fed_by_pipeline(descriptor):
        say("Waiting for the command before the pipe.", "dim")
        return True
    say(f"Nothing came on stdin in {STDIN_PATIENCE} s, so it is not read. To wait for it, give - as the text.", "dim")
    return False


def _becomes_readable(descriptor: int) -> bool:
    if sys.platform == "win32":
        import _winapi
        import msvcrt

        deadline = time.monotonic() + STDIN_PATIENCE
        with suppress(OSError):  # it is a file, or the pipe has closed
            while not _winapi.PeekNamedPipe(msvcrt.get_osfhandle(descriptor))[0]:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.02)
        return True
    return bool(select.select([descriptor], [], [], STDIN_PATIENCE)[0])


def _is_fed_by_pipeline(descriptor: int) -> bool:
    """Whether this is `slow | agentpark run`: a sibling process prints into the pipe. Only Linux can tell."""
    import psutil

    with suppress(psutil.Error):
        for sibling in psutil.Process(os.getppid()).children():
            with suppress(OSError):
                if sibling.pid != os.getpid() and os.path.samestat(
                    os.stat(f"/proc/{sibling.pid}/fd/1"), os.fstat(descriptor)
                ):
                    return True
    return False
