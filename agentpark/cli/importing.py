"""The command that imports a workspace of the original AgentPark."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from agentpark.cli.options import Json, command_line
from agentpark.cli.terminal import show, show_json, show_table
from agentpark.core.park import Park

commands = typer.Typer()


@commands.command("import")
def import_(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds config/ and memories/.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the report, and write nothing.")] = False,
    skip_damaged: Annotated[bool, typer.Option("--skip-damaged", help="Go on past unreadable files.")] = False,
    json: Json = False,
) -> None:
    """Bring a workspace of the original AgentPark into this park. The workspace is not changed."""
    from agentpark.service.importing.workspace import import_workspace

    park = Park.find()
    report = import_workspace(park, folder, dry_run=dry_run, skip_damaged=skip_damaged)
    if json:
        show_json(report)
        return
    show(f"A dry run for {park.root}. Nothing was written." if dry_run else f"Imported into {park.root}.")
    show_table((outcome, path) for path, outcome in report["files"].items())
    show(f"Messages: {report['messages']:,}" + ("" if dry_run else f", of which {report['new_messages']:,} are new"))
    if report["notes"]:
        show("\nNot carried over, or different here:")
    for note in report["notes"]:
        show(f"  {note['where']}: {note['what']}")
    if not dry_run:
        show(f"\nNo graph was started. Run one: {command_line('run', 'GRAPH')}")
        show(f"Arm its clocks, timers, events and channels: {command_line('start', 'GRAPH')}")
