"""All that the CLI prints goes through here, so that no text can act as markup or as an escape code."""

from __future__ import annotations

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

_CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")
_ERASE_LINE = "\r\x1b[2K"


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def use_utf8_in_pipes() -> None:
    """A pipe's default encoding, as on Windows, cannot hold every answer."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")


def plain(text: str) -> str:
    return _CONTROLS.sub("", text)


def write(stream: TextIO, text: str, style: str = "", *, fresh_line: bool = False) -> None:
    """With `fresh_line`, the text takes the place of a progress bar on a terminal, and the bar is redrawn below."""
    encoding = stream.encoding or "utf-8"
    text = plain(text).encode(encoding, "backslashreplace").decode(encoding)
    if (style or fresh_line) and is_terminal(stream):
        from rich.console import Console

        console = Console(file=stream)
        if fresh_line and not (console.is_dumb_terminal or console.legacy_windows):
            stream.write(_ERASE_LINE)
        console.out(text, style=style or None, highlight=False, end="")
    else:
        stream.write(text)
    stream.flush()


def say(line: str, style: str = "") -> None:
    """Tell the person something, on stderr."""
    write(sys.stderr, f"{line}\n", style, fresh_line=True)


def show(line: str) -> None:
    """Print a command's result, on stdout."""
    write(sys.stdout, f"{line}\n")


def show_json(value: object) -> None:
    try:
        text = json.dumps(value, indent=2, allow_nan=False)
    except ValueError:  # other parsers refuse NaN and Infinity
        text = json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None), indent=2)
    print(text, flush=True)  # all ASCII, with every control character escaped


def show_table(rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns that are never wrapped or cut, so that ids can be copied and lines searched."""
    from rich.cells import cell_len, set_cell_size

    cells = [[" ".join(plain(cell).split()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        show("  ".join(map(set_cell_size, row, widths)).rstrip())


def excerpt(text: str, length: int = 80) -> str:
    words = " ".join(text[: 10 * length].split())
    return words if len(words) <= length else f"{words[: length - 3]}..."


@contextmanager
def stdout_kept_clean(wanted: bool = True) -> Iterator[None]:
    """Send to stderr whatever the user's code, or a process that it starts, prints."""
    if not wanted:
        yield
        return
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
