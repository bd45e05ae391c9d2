"""Tools that read and write graphs, and arm their triggers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.mcp_server.replies import DEFAULT_WAIT, Awaited, Json, without_empty
from agentpark.notebook.edits.kinds import Edit
from agentpark.notebook.starters import new_graph
from agentpark.service import catalog, editing, graphs, proposals, triggers
from agentpark.service.apart import apart
from agentpark.service.mcp_access import Access, require

Version = Annotated[str, Field(description="From read_graph. If the file has changed since, nothing is done.")]


def list_graphs(park: Park) -> Json:
    """List the graphs, each with the state of its newest run and whether its triggers are armed."""
    return {"graphs": [without_empty(graph | {"name": None}) for graph in graphs.list_graphs(park)]}


def read_graph(park: Park, graph: str) -> Json:
    """Get a graph's version, source, nodes and edges, and the state of its triggers."""
    file = editing.read_graph(park, graph)
    about = _described(file) | {"source": file.source}
    return about | {"schedule": triggers.graph_status(park, graph)}


def _described(file: editing.GraphFile) -> Json:
    about = {"graph": file.path.stem, "version": file.version}
    try:
        outline = file.notebook.outline.to_json()
    except UsageError as error:
        return about | {"error": str(error)}
    return about | {"nodes": outline["nodes"], "edges": outline["edges"]}


def read_node(park: Park, graph: str, node: str) -> Json:
    """Get one node's type, inputs, settings and effect, and the nodes that it feeds."""
    return graphs.describe_node(park, graphs.open_graph(park, graph), node)


def list_node_types(park: Park, type: str = "") -> Json:
    """List the node types or, given one, get its inputs, ports and settings."""
    if type:
        return catalog.node_template(park, type)
    return {kind["name"]: kind["description"].partition("\n")[0] for kind in catalog.catalog(park)["nodes"]}


def create_graph(park: Park, graph: str, source: str | None = None, edits: Sequence[Edit] = ()) -> Json | Awaited:
    """Create a graph. The owner may have to approve it first: then the reply is a run that waits for that.

    Args:
        graph: Its name: letters, digits, _ and -.
        source: A whole marimo notebook; an empty one if unset. read_graph shows the form.
        edits: Made to that source, as by edit_graph.
    """
    return _save(park, graph, None, new_graph(empty=True) if source is None else source, edits)


def edit_graph(
    park: Park, graph: str, version: Version, edits: Sequence[Edit] = (), source: str | None = None
) -> Json | Awaited:
    """Add, change, connect or delete nodes, or replace the source. All of it is saved, or none.

    The owner may have to approve it first: then the reply is a run that waits for that.

    Args:
        edits: In order. Each has an `op`. An input given to `add` is a plain value; `connect` joins nodes.
        source: The whole notebook, in place of the present one.
    """
    return _save(park, graph, version, source, edits)


def _save(park: Park, graph: str, version: str | None, source: str | None, edits: Sequence[Edit]) -> Json | Awaited:
    require(park, "Writing graphs", "write_graphs")
    source = apart(proposals.drafted, park, graph, version, source, edits)
    # A graph is code. Unreviewed, it could answer any approval, or switch that on.
    if not Access.of(park).answer_approvals:
        return Awaited(proposals.propose(park, graph, source), DEFAULT_WAIT)
    if version is None:
        return _described(editing.create_graph(park, graph, source=source))
    return _described(editing.replace_source(park, graph, source, version))


def delete_graph(park: Park, graph: str, version: Version) -> Json:
    """Disarm a graph and move it to the park's trash. Its runs stay."""
    require(park, "Deleting graphs", "write_graphs")
    return {"trash_id": graphs.remove_graph(park, graph, version)}


def list_schedules(park: Park) -> Json:
    """List the started graphs, with each trigger's state and next time."""
    return {"graphs": triggers.started_graphs(park)}


def start_schedule(park: Park, graph: str) -> Json:
    """Arm a graph's clocks, timers, webhooks and other triggers. It stays started across restarts."""
    return triggers.start_graph(park, graphs.known_id(park, graph))


def stop_schedule(park: Park, graph: str) -> Json:
    """Disarm a graph's triggers. Runs that were accepted go on."""
    return triggers.stop_graph(park, graphs.known_id(park, graph))


READING = (list_graphs, read_graph, read_node, list_node_types, list_schedules)
ACTING = (create_graph, edit_graph, delete_graph, start_schedule, stop_schedule)
