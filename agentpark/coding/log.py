"""A task's log: streamed to its card, and kept in a file across turns and restarts."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from agentpark.core.safety import mask
from agentpark.engine.context import Context

SHOWN = 100_000  # bytes from the end of the file
MOST_STREAMED = 1_000_000
_LONGEST_HELD = 20_000


def tail(file: Path) -> str:
    if not file.exists():
        return ""
    with file.open("rb") as opened:
        opened.seek(max(0, opened.seek(0, os.SEEK_END) - SHOWN))
        return opened.read().decode(errors="replace")


class Log:
    def __init__(self, ctx: Context[Any], file: Path) -> None:
        self._ctx = ctx
        self.file = file
        self._held = ""
        self._streamed = 0
        file.parent.mkdir(parents=True, exist_ok=True)
        ctx.stream(tail(file), "log")

    def add(self, text: str) -> None:
        """Only whole lines and whole keys go out, so that masking sees all of a secret."""
        self._held += text
        end = self._held.rfind("\n") + 1
        if len(self._held) - end > _LONGEST_HELD:
            end = self._held.rfind(" ") + 1 or len(self._held)
        if end and (self._held.count("PRIVATE KEY-----", 0, end) % 2 == 0 or end > _LONGEST_HELD):
            self._write(end)

    def line(self, text: str = "") -> None:
        """End the line that is open, and add this one."""
        self._held += "\n" * bool(self._held and not self._held.endswith("\n")) + (text and f"{text.rstrip()}\n")
        self._write(len(self._held))

    def _write(self, end: int) -> None:
        text, self._held = mask(self._ctx.park, self._held[:end]), self._held[end:]
        with self.file.open("a", encoding="utf-8", errors="replace", newline="") as file:
            file.write(text)
        if self._streamed < MOST_STREAMED:
            self._streamed += len(text)
            rest = f"[The rest is in {self.file}]\n" if self._streamed >= MOST_STREAMED else ""
            self._ctx.stream(text + rest, "log")
