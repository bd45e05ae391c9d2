"""Shows Markdown on a terminal while it is being written."""

from __future__ import annotations

import time

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import Segment

from agentpark.cli.terminal import plain

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])  # so <this> stays visible
_REDRAW_SECONDS = 0.08


class _Rendered:
    def __init__(self, text: str, last_lines: int = 0) -> None:
        self._markdown = Markdown("", hyperlinks=False, code_theme="ansi_dark")
        self._markdown.parsed = _PARSER.parse(plain(text))
        self._last_lines = last_lines

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        lines = console.render_lines(self._markdown, options.update(height=None), pad=False, new_lines=True)
        # Cleaned again, since an entity or a link's %1b becomes a control character only when it is parsed.
        for line in lines[-self._last_lines :]:
            yield from (Segment(plain(segment.text), segment.style) for segment in line)


class MarkdownStream:
    """Finished blocks are printed for good, and only the last is redrawn, so a long answer scrolls."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._live: Live | None = None
        self._text = self._printed = ""
        self._drawn = 0.0
        self._is_stale = False

    def put(self, text: str, offset: int) -> None:
        self._text, self._is_stale = self._text[:offset] + text, True

    def draw(self) -> None:
        if not self._is_stale or time.monotonic() - self._drawn < _REDRAW_SECONDS:
            return
        rest = self._unprinted()
        starts = [
            token.map[0] for token in _PARSER.parse(rest[: rest.rfind("\n") + 1]) if token.map and not token.level
        ]
        if len(starts) > 1:
            self._print("".join(f"{line}\n" for line in rest.split("\n")[: starts[-1]]))
        if self._live is None:
            self._live = Live(console=self._console, transient=True, auto_refresh=False)
            self._live.start()
        self._live.update(_Rendered(self._unprinted(), max(self._console.height - 2, 1)), refresh=True)
        self._drawn, self._is_stale = time.monotonic(), False

    def finish(self) -> None:
        if self._live:
            self._live.stop()
        self._print(self._unprinted())
        self._live, self._text, self._printed, self._is_stale = None, "", "", False

    def _unprinted(self) -> str:
        if self._printed.startswith(self._text):
            return ""
        if not self._text.startswith(self._printed):  # a retry says something else
            self._printed = ""
        return self._text[len(self._printed) :]

    def _print(self, blocks: str) -> None:
        self._printed += blocks
        if blocks.strip():
            self._console.print(_Rendered(blocks))
            self._console.print()
