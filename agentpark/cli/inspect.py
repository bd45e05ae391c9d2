"""Commands that describe node types and graphs."""

from __future__ import annotations

import typer

from agentpark.cli.options import GraphName, Json
from agentpark.cli.terminal import show, show_json, show_table, stdout_kept_clean

commands = typer.Typer()


@commands.command()
def nodes(as_json: Json = False) -> None:
    """List the node types, and the files in nodes/ that are broken."""
    from agentpark.nodes._registry import catalog

    with stdout_kept_clean():
        found = catalog()
    if as_json:
        show_json(found)
        return
    show_table((kind["name"], kind["effect"], kind["description"].partition("\n")[0]) for kind in found["nodes"])
    for broken in found["broken"]:
        show(f"Broken: {broken['file']}:{broken['line']}: {broken['error']}")


@commands.command()
def outline(graph: GraphName, as_json: Json = False) -> None:
    """List a graph's nodes and what feeds each, without running any of it."""
    from agentpark.notebook.graph import Graph

    found = Graph.load(graph).outline
    if as_json:
        show_json(found.to_json())
        return
    sources: dict[str, dict[str, None]] = {name: {} for name in found.nodes}
    for edge in found.edges:
        sources[edge.target][f"{edge.source}.{edge.port}" if edge.port else edge.source] = None
    show_table(
        (name, node.kind.name, f"<- {', '.join(sources[name])}" if sources[name] else "")
        for name, node in found.nodes.items()
    )
