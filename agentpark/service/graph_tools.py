"""The companion's tools: list, explain, run and write graphs."""

from __future__ import annotations

import asyncio
import difflib
import re
from typing import Any

from agentpark.capabilities.approval import Gate
from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.engine.context import Context
from agentpark.engine.function import node
from agentpark.nodes._registry import catalog, node_type
from agentpark.notebook.edits.source import plain_text
from agentpark.notebook.subgraph import Subgraph
from agentpark.service import editing
from agentpark.service.validation import problems_in

# What a terminal would hide or reorder, so that the owner would not see what is approved.
_HIDDEN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@node(effect="pure")
def list_graphs(ctx: Context[Any]) -> dict[str, str]:
    """List the graphs, each with its nodes."""
    return {graph: _summary(ctx.park, graph) for graph in ctx.park.graph_ids()}


def _summary(park: Park, graph: str) -> str:
    try:
        nodes = editing.read_graph(park, graph).notebook.outline.nodes.values()
    except UsageError as error:
        return f"Broken: {error}"
    return ", ".join(f"{each.name} ({each.kind.name})" for each in nodes)


@node(effect="pure")
def read_graph(ctx: Context[Any], graph: str) -> str:
    """Get a graph's source, and any mistakes in it, to explain or change it."""
    file = editing.read_graph(ctx.park, graph)
    source = plain_text(file.source)
    return "\n".join([source, *(f"Mistake: {problem}" for problem in problems_in(ctx.park, file.path, source))])


@node(effect="pure")
def describe_nodes(ctx: Context[Any], type: str = "") -> dict[str, Any]:
    """List the node types, or get one type's inputs, ports and settings."""
    if type:
        return node_type(type, ctx.park).describe()
    return {kind["name"]: kind["description"].partition("\n")[0] for kind in catalog(ctx.park)["nodes"]}


@Gate(lambda ctx, arguments: editing.read_graph(ctx.park, str(arguments.get("graph"))).path.stem)
@node(idempotent=True)  # each step inside keeps its own record
async def run_graph(ctx: Context[Any], graph: str, input: str = "") -> object:
    """Run a graph, and get its result.

    Args:
        graph: Its name.
        input: What its trigger gives. If left out, the trigger's own text.
    """
    path = editing.read_graph(ctx.park, graph).path
    return Subgraph(*([input] if input else []), graph=path, name="graph")


@node(idempotent=True)
async def write_graph(ctx: Context[Any], graph: str, source: str) -> str:
    """Create a graph or replace one. It is checked, then shown to the owner, and saved if they approve.

    Args:
        graph: Its name: letters, digits, _ and -.
        source: The whole notebook.
    """
    park, source = ctx.park, plain_text(source).strip() + "\n"
    await asyncio.to_thread(check_source, park, graph, source)
    old = editing.read_graph(park, graph) if graph in park.graph_ids() else None
    if old and plain_text(old.source) == source:
        return f"{graph} is saved."
    if "replaces" not in ctx.state:
        ctx.remember(replaces=old and old.version)
    answer = await ctx.ask(
        f"{'Replace' if old else 'Save this as'} workspaces/{graph}.py?",
        kind="approval",
        choices=("approve", "reject"),
        message=Message.of(source + (_changes(plain_text(old.source), source) if old else "")),
    )
    if answer is None or answer.choice != "approve":
        raise AgentParkError(f"It was not saved: the owner refused. {answer.comment if answer else ''}".strip())
    if answer.text is not None:
        raise AgentParkError(f"It was not saved: the owner wants this instead. {answer.text}")
    if version := ctx.state["replaces"]:
        await asyncio.to_thread(editing.replace_source, park, graph, source, version)
    else:
        await asyncio.to_thread(editing.create_graph, park, graph, source=source)
    return f"{graph} is saved. {answer.comment}".strip()


def check_source(park: Park, graph: str, source: str) -> None:
    """Refuse what a model wrote if it hides something, holds a secret or has mistakes."""
    editing.check_graph_name(graph)
    if hidden := _HIDDEN.search(source):
        raise UsageError(f"The source holds the invisible character {hidden[0]!a}. Write it as an escape.")
    if "‹secret " in source or park.secrets.mask(source) != source:
        raise UsageError("The source holds a secret, or the mask of one. Ask the owner to keep that in .env.")
    if problems := problems_in(park, park.workspaces / f"{graph}.py", source):
        raise UsageError("\n".join(["It was not saved. Mend these, and send it again.", *problems]))


def _changes(before: str, after: str) -> str:
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), "now", "new", lineterm="", n=1)
    return "\n".join(["\nWhat changes:", *lines])


GRAPH_TOOLS = (list_graphs, read_graph, describe_nodes, run_graph, write_graph)
