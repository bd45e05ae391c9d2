"""The command that shows what was spent."""

from __future__ import annotations

from typing import Annotated, Any

import typer

from agentpark.cli.options import Json
from agentpark.cli.terminal import say, show_json, show_table
from agentpark.core.park import Park
from agentpark.service.spending import spending

commands = typer.Typer()


@commands.command()
def usage(
    by: Annotated[str, typer.Option(help="day, graph, provider, model, conversation, run or step.")] = "day",
    days: Annotated[int | None, typer.Option(help="Only this many days, with today.")] = None,
    graph: Annotated[str | None, typer.Option(help="Only this graph.")] = None,
    run: Annotated[str | None, typer.Option(help="Only this run.")] = None,
    as_json: Json = False,
) -> None:
    """Show tokens and cost."""
    rows = spending(Park.find(), by, days=days, graph=graph, run=run)
    if as_json:
        show_json(rows)
    elif rows:
        counts = ("calls", "input_tokens", "output_tokens")
        lines = [(row[by], *(f"{row[count]:,}" for count in counts), _cost(row)) for row in rows]
        show_table([(by.upper(), "CALLS", "TOKENS IN", "TOKENS OUT", "COST"), *lines])
    else:
        say("Nothing was spent.")


def _cost(row: dict[str, Any]) -> str:
    known = f"${row['known_cost']:.4f}"
    if not row["unpriced_calls"]:
        return known
    return f"{known} + {row['unpriced_calls']:,} unpriced" if row["known_cost"] else "unknown"
