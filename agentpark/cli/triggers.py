"""Commands that arm and disarm graphs' triggers."""

from __future__ import annotations

from datetime import timedelta
from typing import Annotated, Any

import typer

from agentpark.cli.options import GraphName, Json, command_line
from agentpark.cli.terminal import say, show, show_json, show_table
from agentpark.core.park import Park

commands = typer.Typer()


@commands.command()
def start(
    graph: GraphName,
    stop: Annotated[bool, typer.Option("--stop", help="Disarm them instead. Accepted runs go on.")] = False,
    node: Annotated[str | None, typer.Option(help="Only this trigger of a started graph.")] = None,
    as_json: Json = False,
) -> None:
    """Arm a graph's triggers. It stays started across restarts."""
    from agentpark.service import triggers
    from agentpark.service.webhooks import webhook_path

    park = Park.find()
    if node:
        triggers.stop_trigger(park, graph, node) if stop else triggers.start_trigger(park, graph, node)
        status = triggers.graph_status(park, graph)
    else:
        status = triggers.stop_graph(park, graph) if stop else triggers.start_graph(park, graph)
    for trigger in status["triggers"]:
        if trigger["type_id"] == "webhook_node":
            trigger["path"] = webhook_path(park, graph, trigger["node"])
    show_json(status) if as_json else _show(park, [status])


@commands.command()
def started(as_json: Json = False) -> None:
    """List the started graphs, with each trigger's next time."""
    from agentpark.service.triggers import started_graphs

    found = started_graphs(Park.find())
    if as_json:
        show_json(found)
    elif found:
        _show(Park.find(), found)
    else:
        say(f"No graph is started. Start one with `{command_line('start', 'GRAPH')}`.")


def _show(park: Park, graphs: list[dict[str, Any]]) -> None:
    from agentpark.service.host import is_hosted

    rows = []
    for graph in graphs:
        rows += [(graph["graph"], one["node"], one["state"], _details(one)) for one in graph["triggers"]]
        if not graph["triggers"]:
            rows.append((graph["graph"], "", "started" if graph["started"] else "stopped", ""))
    show_table(rows)
    for graph in graphs:
        if graph["error"]:
            show(f"{graph['graph']}: {graph['error']}")
    if any(one["type_id"] == "channel_receiver_node" for graph in graphs for one in graph["triggers"]):
        from agentpark.service.channels import channel_problems

        for problem in channel_problems(park).values():
            say(problem, "yellow")
    if any(graph["started"] for graph in graphs) and not is_hosted(park):
        say(f"Triggers fire while `{command_line('serve')}` runs, and it is not running.", "yellow")


def _details(trigger: dict[str, Any]) -> str:
    details = []
    if trigger["next"]:
        details.append(f"next {trigger['next_local']} (in {timedelta(seconds=round(trigger['remaining']))})")
    details.append(f"fired {trigger['fired']}" + (f" of {trigger['count']}" if trigger["count"] else ""))
    if trigger["missed"]:
        details.append(f"missed {trigger['missed']}: {trigger['misses'][-1]['reason']}")
    if "path" in trigger:  # last, so that no comma is copied with it
        details.append(f"POST {trigger['path']}")
    return ", ".join(details)
