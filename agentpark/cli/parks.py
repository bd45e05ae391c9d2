"""Commands for a park as a whole."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Annotated

import typer

from agentpark.cli.terminal import show
from agentpark.core.park import Park

commands = typer.Typer()


@commands.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="It is created if need be.")]) -> None:
    """Make a folder a park, with the examples. No file is replaced."""
    from agentpark.service.parks import init_park

    park = Park.find(folder)
    added = init_park(park.root)
    show(f"{park.root} is a park. Files added: {len(added)}.")
    show(f"Graphs: {', '.join(park.graph_ids()) or 'none yet'}")
    show(f"Next: cd {shlex.quote(str(folder))}, then agentpark run GRAPH")
