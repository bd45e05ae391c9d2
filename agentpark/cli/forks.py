"""Commands that make a run from an earlier one, compare two, and export one."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from agentpark.cli.inputs import read_input
from agentpark.cli.options import Json, RunId, Set, values_of
from agentpark.cli.terminal import show, show_json, show_table
from agentpark.core.park import Park

commands = typer.Typer()
Edited = Annotated[bool, typer.Option("--edited", help="Use the notebook as it is now.")]


@commands.command()
def retry(
    run: RunId,
    node: Annotated[str, typer.Argument(metavar="NODE", help="The first node to run again.")],
    edited: Edited = False,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Run a node and those after it again, as a new run. The other nodes keep their results."""
    from agentpark.cli.attend import attend
    from agentpark.service.forks import retry_from

    branch = retry_from(Park.find(), run, node, edited=edited, set=values_of(set))
    raise typer.Exit(attend(branch.start, as_json=as_json))


@commands.command()
def fork(
    run: RunId,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="The new input; - reads stdin.")] = None,
    node: Annotated[str | None, typer.Option(help="Change this node's input, not that of the run's start.")] = None,
    file: Annotated[Path | None, typer.Option(help="Take the input from a text file.")] = None,
    attach: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Replaces the files. Repeatable.")] = None,
    edited: Edited = False,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Make a new run from an earlier one, with another input."""
    from agentpark.cli.attend import attend
    from agentpark.service import forks

    message = read_input(text, file, attach or [])
    input = message.text if message and not attach else message
    branch = forks.fork(Park.find(), run, input, node=node, edited=edited, set=values_of(set))
    raise typer.Exit(attend(branch.start, as_json=as_json))


@commands.command()
def compare(
    run: RunId,
    other: Annotated[str, typer.Argument(metavar="OTHER", help="The run to compare it with.")],
    inside: Annotated[str, typer.Option(metavar="PATH", help="Compare the steps inside this one.")] = "",
    as_json: Json = False,
) -> None:
    """Compare two runs node by node, and show how they differ."""
    from agentpark.service.compare import Comparison

    comparison, nodes, after = Comparison(Park.find(), run, other), [], "a0"
    while after:
        page = comparison.nodes(inside, after=after, limit=5000)
        nodes += [pair | {"diff": comparison.diff(pair["path"]) if pair["changed"] else ""} for pair in page["nodes"]]
        after = page["next"]
    overview = comparison.overview()
    if as_json:
        show_json(overview | {"nodes": nodes})
        return
    rows = [(pair["path"], _state(pair["a"]), _state(pair["b"]), ", ".join(pair["changed"]) or "-") for pair in nodes]
    show_table([("NODE", run, other, "DIFFERS IN"), *rows])
    for name, diff in [("the notebook", overview["diff"]), *((pair["path"], pair["diff"]) for pair in nodes)]:
        for part in f"\n{diff}".split("\ndiff --git a/")[1:]:
            what, _, lines = part.partition("\n")
            show(f"\n{what.partition(' ')[0].capitalize()} of {name}\n{lines.rstrip()}")


def _state(side: dict[str, Any] | None) -> str:
    return "absent" if side is None else "reused" if side["reused_from"] else str(side["status"])


@commands.command()
def trace(run: RunId) -> None:
    """Send an ended run to the OpenTelemetry collector that [telemetry] names."""
    from agentpark.service.telemetry import send_trace

    show(f"Run {run}: sent as trace {send_trace(Park.find(), run)}")
