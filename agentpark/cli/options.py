"""The options that several commands take."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from agentpark.core.errors import UsageError
from agentpark.core.park import Park

Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a mo.ui element. Repeatable.")]
GraphName = Annotated[str, typer.Argument(metavar="GRAPH", help="A name in workspaces/, or a notebook's path.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id.")]

_HOME = "AGENTPARK_HOME"
_parks_of_shell: list[Park] = []  # the park that a command typed in the same place, without --park, would use


def take_park(words: Sequence[str]) -> tuple[Path | None, list[str]]:
    """Take `--park DIR` from anywhere in a command line, so that no command has to declare it."""
    park, others, left = None, [], iter(words)
    for word in left:
        if word == "--":
            others += [word, *left]
        elif word == "--park" or word.startswith("--park="):
            named = word.partition("=")[2] if "=" in word else next(left, "")
            park = Path(named).expanduser()
            if not (named and park.is_dir()):
                raise UsageError(f"--park needs a folder, and '{named}' is not one. `agentpark init DIR` makes a park.")
        else:
            others.append(word)
    return park, others


@contextmanager
def using_park(root: Path | None) -> Iterator[None]:
    """Make it the park that all code finds, cells and child processes included."""
    if root is None:
        yield
        return
    before = os.environ.get(_HOME)
    _parks_of_shell.append(Park.find())
    os.environ[_HOME] = str(root.resolve())
    try:
        yield
    finally:
        _parks_of_shell.pop()
        del os.environ[_HOME]
        if before is not None:
            os.environ[_HOME] = before


def command_line(*words: str) -> str:
    """A command to suggest, with `--park` if it needs that."""
    park = Park.find()
    elsewhere = _parks_of_shell and _parks_of_shell[0] is not park
    return shlex.join(["agentpark", *(["--park", str(park.root)] if elsewhere else []), *words])


def values_of(assignments: list[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in assignments or ()]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise UsageError("--set takes a name and a value. Write it as --set name=value.")
    return {name.strip(): value for name, _, value in pairs}
