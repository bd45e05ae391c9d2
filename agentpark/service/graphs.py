"""What lists and pages say of graphs and their nodes, without running a notebook or a drop-in."""

from __future__ import annotations

import ast
import os
import time
from datetime import datetime
from typing import Any

from agentpark.core.contract import EFFECTS, Effect
from agentpark.core.errors import not_found
from agentpark.core.park import Park
from agentpark.nodes._registry import BUILT_IN, built_in
from agentpark.notebook.graph import Graph
from agentpark.notebook.outline import Outline, OutlineNode
from agentpark.service import editing
from agentpark.service.catalog import catalog
from agentpark.service.triggers import runnable_graph, stop_graph
from agentpark.store import Store

Json = dict[str, Any]
_BRING_TOOLS = {"tools", "mcp_servers", "skills", "plugins", "**"}


def timestamp(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M:%S.%f}"


def known_id(park: Park, id: str) -> str:
    """Refuses all but the id of a graph in workspaces/, or of a started one: a request cannot name a path."""
    is_plain = not ({"/", "\\", ":"} & set(id) or id.startswith(("_", ".")) or id.endswith(".py"))
    if (is_plain and os.path.isfile(park.workspaces / f"{id}.py")) or Store.of(park).triggers.find_started(id):
        return id
    raise not_found("graph", id, park.graph_ids())


def open_graph(park: Park, id: str) -> Graph:
    return runnable_graph(park, known_id(park, id))


def node_in(graph: Graph, name: str) -> OutlineNode:
    if name not in graph.outline.nodes:
        raise not_found(f"node in {graph.id}", name, graph.outline.nodes)
    return graph.outline.nodes[name]


def list_graphs(park: Park) -> list[Json]:
    """Each graph with the `state` of the owner's newest run. No notebook is read."""
    store, graphs = Store.of(park), []
    started = {graph.graph: graph for graph in store.triggers.started()}
    # A started graph goes on when its file is gone, so it stays where it can be seen and stopped.
    in_workspaces = [id for id, graph in started.items() if park.root / graph.path == park.workspaces / f"{id}.py"]
    for id in dict.fromkeys([*park.graph_ids(), *in_workspaces]):
        try:
            modified = os.stat(park.workspaces / f"{id}.py").st_mtime
        except OSError:
            if id not in started:
                continue
            modified = time.time()
        newest = store.runs.newest(graph=id, conversation="main", edits=False, limit=1)
        graphs.append(
            {"id": id, "name": id, "updated_at": timestamp(modified), "state": newest[0].status if newest else "idle"}
            | {"started": id in started, "error": started[id].error if id in started else None}
        )
    return graphs


def remove_graph(park: Park, graph: str, version: str | None = None) -> str:
    """Move it to the trash and disarm it. Gives the id that restores it."""
    is_started = Store.of(park).triggers.find_started(graph)
    trash_id = editing.delete_graph(park, graph, version)
    if is_started:
        stop_graph(park, graph)
    return trash_id


def effect_of(park: Park, outline: Outline, node: OutlineNode) -> Effect:
    """The strongest thing that a node may do. What the source does not show counts as external."""
    if node.kind.name not in BUILT_IN:
        kinds = {kind["name"]: kind["effect"] for kind in catalog(park)["nodes"]}
        return _declared_effect(outline, node.kind.name) or kinds.get(node.kind.name, "external")
    kind = built_in(node.kind.name)
    if kind.is_container or kind.type_id == "event_node":
        return "external"
    if kind.type_id == "agent_node":
        given = {key: value for key, value in (node.settings | node.expressions).items() if value}
        if _BRING_TOOLS & given.keys() - {"tools"} or not isinstance(tools := given.get("tools", []), list):
            return "external"
        harmless = [tool["name"] for tool in catalog(park)["tools"] if tool["effect"] != "external"] if tools else []
        return kind.effect if all(tool in harmless for tool in tools) else "external"
    return kind.effect_to_warn_of()


def _declared_effect(outline: Outline, name: str) -> Effect | None:
    """Of a type that the notebook itself defines, if it does."""
    for statement in (statement for cell in outline.notebook.cells for statement in cell.tree.body):
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) and statement.name == name:
            keywords = [k for mark in statement.decorator_list for k in getattr(mark, "keywords", ())]
            written = next((getattr(k.value, "value", None) for k in keywords if k.arg == "effect"), None)
            return written if written in EFFECTS else "external"
    return None


def flows_to(outline: Outline, node: OutlineNode) -> list[OutlineNode]:
    """The nodes that a message to this one may go on to."""
    cells = list(node.cell.children)
    seen = set(cells)
    for cell in cells:
        cells += [child for child in cell.children if child not in seen]
        seen.update(cell.children)
    beside = outline.nodes_of[node.cell]
    later = beside[beside.index(node) + 1 :]
    return [other for other in outline.nodes.values() if other.cell in seen or other in later]


def describe_node(park: Park, graph: Graph, name: str) -> Json:
    node, outline = node_in(graph, name), graph.outline
    onward = {other.name: effect_of(park, outline, other) for other in flows_to(outline, node)}
    return node.to_json() | {
        "graph_id": graph.id,
        "effect": effect_of(park, outline, node),
        "working_path": str(node.settings.get("working_path") or ""),
        "flows_to": list(onward),
        "flows_to_external": [name for name, effect in onward.items() if effect == "external"],
    }
