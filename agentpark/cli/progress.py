"""Shows a run's events as they come: progress on stderr, the answer on stdout.

It only ever appends, so long answers scroll, and the last line stays free for a download's bar.
"""

from __future__ import annotations

import os
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import TextIO

from agentpark.cli.terminal import is_terminal, say, write
from agentpark.store.events import RunEvent

_STYLES = {"done": "green", "failed": "red", "cancelled": "yellow", "waiting": "yellow", "unknown": "yellow"}
_COUNT_SECONDS = 2  # between reports of the steps finished inside a node
_QUIET_SECONDS = 1  # after which a line of progress may break into streamed text


class Passage:
    """Streamed text on one stream. Only a file can take text back, so elsewhere a retry prints what differs."""

    def __init__(self, stream: TextIO, style: str = "") -> None:
        self.stream = stream
        self.text = ""
        self.printed = ""
        self._style = style
        self.is_mid_line = False
        self._span: tuple[int, int] | None = None  # of the printed text in a file, if nothing came in between

    def put(self, text: str, offset: int = 0) -> None:
        self.text = self.text[:offset] + text

    def print(self, *, final: bool = False) -> None:
        if not final and self.printed.startswith(self.text):
            return
        if not self.text.startswith(self.printed):
            self._take_back()
        if new := self.text[len(self.printed) :]:
            before = _file_size(self.stream)
            write(self.stream, new, self._style)
            start = self._span[0] if self._span and self._span[1] == before else before
            self._span = (start, _file_size(self.stream))
            self.printed, self.is_mid_line = self.text, not new.endswith("\n")

    def _take_back(self) -> None:
        if self._span and 0 <= self._span[0] < self._span[1] == _file_size(self.stream):
            with suppress(OSError):
                self.stream.truncate(self._span[0])
                self.stream.seek(self._span[0])
                self.is_mid_line = False
        self.end_line()
        self.printed, self._span = "", None

    def end_line(self) -> None:
        if self.is_mid_line:
            write(self.stream, "\n")
            self.is_mid_line = False


def _file_size(stream: TextIO) -> int:
    try:
        stream.flush()
        return os.fstat(stream.fileno()).st_size if stream.seekable() else -1
    except OSError:
        return -1


class Progress:
    def __init__(self, answering_step: str | None, *, as_json: bool) -> None:
        self._answering_step = None if as_json else answering_step
        self._answer = Passage(sys.stdout)
        self._on_terminal = is_terminal(sys.stderr)
        self._shares_screen = self._on_terminal and is_terminal(sys.stdout) and not as_json
        self._passages: dict[tuple[str, str], Passage] = {}  # by step and channel; the first has the screen
        self._last_shown = ""
        self._lines: list[tuple[str, str]] = []
        self._started: dict[str, float] = {}
        self._inner_steps: Counter[str] = Counter()
        self._counted: dict[str, float] = {}
        self._last_text = 0.0

    def take(self, events: list[RunEvent]) -> None:
        for event in events:
            if event.kind == "text":
                self._take_text(event)
            elif event.kind == "notice":
                self._lines.append((f"{event.node}: {event.text}", "cyan"))
            elif event.kind == "step":
                self._take_step(event)
            self._print_lines()
        self._print_lines()

    def _take_text(self, event: RunEvent) -> None:
        key = (event.path, event.channel)
        if key == (self._answering_step, "text"):
            self._passages[key] = self._answer
        elif self._on_terminal and event.channel in ("text", "stderr"):
            self._passages.setdefault(key, Passage(sys.stderr, "" if event.channel == "text" else "dim"))
        else:
            return
        passage = self._passages[key]
        passage.put(event.text, event.offset)
        if passage is self._speaker or not is_terminal(passage.stream):
            passage.print()
            self._last_text = time.monotonic()

    @property
    def _speaker(self) -> Passage | None:
        return next((passage for passage in self._passages.values() if is_terminal(passage.stream)), None)

    def _take_step(self, event: RunEvent) -> None:
        node, status = event.node, event.status
        if status not in ("queued", "running"):
            self._close_passages(event.path)
        if event.path != node:
            self._inner_steps[node] += status == "done"
            if status == "done" and event.time - self._counted.setdefault(node, event.time) > _COUNT_SECONDS:
                self._counted[node] = event.time
                self._lines.append((f"{node}: {self._inner_steps[node]} steps done", "dim"))
        elif status == "running":
            self._started.setdefault(node, event.time)
            self._lines.append((f"{node}: running", "dim"))
        elif status != "queued":
            seconds = event.time - self._started.pop(node, event.time)
            took = f" ({seconds:.1f} s)" if seconds >= 0.1 else ""
            self._lines.append((f"{node}: {status}{took}", _STYLES.get(status, "dim")))

    def _close_passages(self, path: str) -> None:
        """Text that ends while another step has the screen is left to its node's result."""
        for key in [key for key in self._passages if key[0] == path]:
            if (passage := self._passages[key]) is self._speaker:
                passage.print()
                passage.end_line()
                self._last_shown = passage.printed if key[1] == "text" else self._last_shown
            del self._passages[key]

    def _print_lines(self, *, now: bool = False) -> None:
        if not self._lines:
            return
        if (speaker := self._speaker) and speaker.is_mid_line:
            if not now and time.monotonic() - self._last_text < _QUIET_SECONDS:
                return
            speaker.end_line()
        for line, style in self._lines:
            say(line, style)
        self._lines.clear()

    def rest(self) -> None:
        """The run has ended or waits."""
        self._print_lines(now=True)
        if speaker := self._speaker:
            speaker.end_line()
        self._passages.clear()

    def finish(self, answer: str | None) -> None:
        """Print as much of the answer as is not there yet."""
        if answer and not (self._shares_screen and answer.strip() == self._last_shown.strip()):
            self._answer.put(answer)
            self._answer.print(final=True)
        self._answer.end_line()
