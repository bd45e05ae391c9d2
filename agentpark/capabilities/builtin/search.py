"""The tool that searches files. Where ripgrep is installed, it picks the files that are worth reading."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import regex

from agentpark.capabilities.builtin.files import LARGEST_FILE, inside, visible_in
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.engine.context import Context
from agentpark.engine.function import node

MOST_MATCHES = 200
SECONDS_A_LINE = 1
_PASSED_OVER = ("node_modules", "__pycache__")
_GLOB_SIGNS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]", "{": "(?:", ",": "|", "}": ")"}
_GLOB_PIECE = regex.compile(r"\*\*/?|\[[^]]+]|.")


@node(effect="pure")
def search_files(
    ctx: Context[Any], pattern: str, path: str = ".", glob: str = "*", ignore_case: bool = False
) -> dict[str, Any]:
    """Find the lines of text files that match a regular expression.

    Args:
        pattern: A regular expression.
        path: The folder or file to search, relative to the working folder.
        glob: Which file names to search, such as *.py, src/**/*.{js,ts} or !*.lock
        ignore_case: Whether to ignore letter case.
    """
    if not (start := inside(ctx, path)).exists():
        raise UsageError(f"There is no {path}. Use list_files to see what there is.")
    try:
        wanted = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
        files = _by_ripgrep(pattern, start, ignore_case)
        named = filter(_selector(glob, ctx.working_path.resolve()), _walk(ctx, start) if files is None else files)
        found = list(islice((line for file in named for line in _matches(ctx, file, wanted)), MOST_MATCHES + 1))
    except (regex.error, TimeoutError) as error:
        raise UsageError(f"The pattern cannot be used: {error}. Write a simpler one.") from None
    return {"matches": found[:MOST_MATCHES], "more": len(found) > MOST_MATCHES}


def _selector(glob: str, root: Path) -> Callable[[Path], bool]:
    """As ripgrep reads a glob, at any depth. Python 3.11's own matching knows neither `**` nor braces."""

    def as_regex(found: regex.Match[str]) -> str:
        piece = found[0]
        return _GLOB_SIGNS.get(piece) or (piece.replace("[!", "[^") if len(piece) > 1 else regex.escape(piece))

    is_negated = glob.startswith("!")
    plain = glob.removeprefix("!").removeprefix("./").replace(", ", ",") or "*"
    names = regex.compile(f"(?:.*/)?(?:{_GLOB_PIECE.sub(as_regex, plain)})")
    return lambda file: is_negated != bool(names.fullmatch(file.relative_to(root).as_posix(), timeout=SECONDS_A_LINE))


def _by_ripgrep(pattern: str, start: Path, ignore_case: bool) -> list[Path] | None:
    """None if it is missing, or does not know the pattern's syntax."""
    if not (program := shutil.which("rg")):
        return None
    options = ["--no-config", "--no-ignore", "--crlf", "--files-with-matches", "--null", "-i" if ignore_case else "-s"]
    options += [f"--glob=!{name}" for name in _PASSED_OVER]
    done = subprocess.run([program, *options, "-e", pattern, start], stdin=subprocess.DEVNULL, capture_output=True)
    return sorted(Path(os.fsdecode(name)) for name in done.stdout.split(b"\0")[:-1]) if done.returncode < 2 else None


def _walk(ctx: Context[Any], path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
        return
    with suppress(OSError):
        for entry in visible_in(ctx, path):
            if entry.name not in _PASSED_OVER and not entry.is_symlink():
                yield from _walk(ctx, entry)


def _matches(ctx: Context[Any], file: Path, wanted: regex.Pattern[str]) -> Iterator[dict[str, Any]]:
    try:
        text = read_text(inside(ctx, file)) if file.stat().st_size <= LARGEST_FILE else ""
    except UsageError:
        return  # off limits, or not text
    name = file.relative_to(ctx.working_path.resolve()).as_posix()
    # Masked first, or patterns could spell a secret out letter by letter.
    for number, line in enumerate(ctx.park.secrets.mask(text).split("\n"), 1):
        if found := wanted.search(line, timeout=SECONDS_A_LINE):
            yield {"path": name, "line": number, "text": line[max(found.start() - 150, 0) :][:300]}
