"""Listing, switching and trying out tools, MCP servers, skills and plugins."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from agentpark.capabilities.mcp.tools import alias_of, tools_of
from agentpark.capabilities.plugins import find_plugins
from agentpark.capabilities.registry import Capability, capabilities_of
from agentpark.capabilities.sources import all_servers, all_skills, named
from agentpark.capabilities.switches import KINDS, Kind, switch
from agentpark.capabilities.tools import Tool, find_tools
from agentpark.core.errors import UsageError, not_found
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.engine.context import Context
from agentpark.engine.function import node as node_of
from agentpark.engine.loop import block_on, engine
from agentpark.engine.run import Run

if TYPE_CHECKING:
    from agentpark.notebook.outline import Outline, OutlineNode

SETTING_OF: dict[Kind, str] = {"tool": "tools", "mcp": "mcp_servers", "skill": "skills", "plugin": "plugins"}


def kind_named(typed: str) -> Kind:
    kind = typed.strip().lower().replace("-", "_").removesuffix("s").removesuffix("_server")
    if kind not in KINDS:
        raise not_found("kind of capability", typed, KINDS)
    return kind


def list_capabilities(
    park: Park, *, kind: str | None = None, name: str | None = None, graph: str | None = None, node: str | None = None
) -> list[dict[str, Any]]:
    """With a graph, each also says whether it is `enabled` there: named by `node`, or else by any node."""
    found = [each for each in capabilities_of(park, kind_named(kind) if kind else None) if name in (None, each.name)]
    if graph is None:
        _refuse_lone_node(node)
        return [each.to_json() for each in found]
    from agentpark.notebook.graph import Graph

    outline = Graph.load(graph, park).outline
    nodes = [node_in(outline, node)] if node else outline.nodes.values()
    used = {(k, _own_name(park, k, given)) for k in KINDS for each in nodes for given in names_in(each, k)}
    return [each.to_json() | {"enabled": (each.kind, each.name) in used} for each in found]


def set_enabled(
    park: Park, kind: str, name: str, enabled: bool, *, graph: str | None = None, node: str | None = None
) -> dict[str, Any]:
    """For one agent, in its notebook's source; without a graph, for the whole park."""
    kind = kind_named(kind)
    name = _own_name(park, kind, name)
    if graph is not None:
        node, changed = _edit_agent(park, graph, node, kind, name, enabled)
    else:
        _refuse_lone_node(node)
        if not (changed := enabled and switch(park, kind, name, on=True)):  # even if it is gone by now
            found = _require(park, kind, name)
            if enabled and found and found.status == "disabled":
                raise UsageError(f'{found.file} turns {name} off. Remove its "disabled" there.')
            changed = not enabled and switch(park, kind, name, on=False)
    return {"kind": kind, "name": name, "enabled": enabled, "changed": changed, "graph": graph, "node": node}


def _edit_agent(park: Park, graph: str, node: str | None, kind: Kind, name: str, enabled: bool) -> tuple[str, bool]:
    from agentpark.service.editing import apply_edit, read_graph

    file, key = read_graph(park, park.graph_id(park.graph_path(graph))), SETTING_OF[kind]
    agents = [each.name for each in file.notebook.outline.nodes.values() if each.kind.name == "Agent"]
    if node is None and len(agents) != 1:
        raise UsageError(f"Say which agent of {graph} you mean (--node): {', '.join(agents) or 'it has none'}.")
    agent = node_in(file.notebook.outline, node or agents[0])
    if code := agent.expressions.get(key) or agent.expressions.get("**"):
        raise UsageError(f"`{key}` of {agent.name} is code ({code}). Change it at {file.path}:{agent.call.lineno}.")
    before = names_in(agent, kind)
    others = [given for given in before if _own_name(park, kind, given) != name]
    if enabled == (others != before):
        _require(park, kind, name)
        return agent.name, False
    if enabled:
        found = _require(park, kind, name)
        if found is None or found.status != "ready":
            why = " ".join(found.diagnostics) if found else "Enable its MCP server."
            raise UsageError(f"{name} cannot be used. {why or 'It is disabled for the park: enable it there first.'}")
    after = [*before, name] if enabled else others
    edit = {"op": "set", "value": after} if after else {"op": "clear"}
    apply_edit(park, file.path.stem, {**edit, "node": agent.name, "key": key}, file.version)
    return agent.name, True


def _refuse_lone_node(node: str | None) -> None:
    if node is not None:
        raise UsageError("A node needs its graph. Add --graph NAME.")


def node_in(outline: Outline, name: str) -> OutlineNode:
    if name not in outline.nodes:
        raise not_found(f"node in {outline.notebook.path.name}", name, outline.nodes)
    return outline.nodes[name]


def names_in(node: OutlineNode, kind: Kind) -> list[str]:
    given = node.settings.get(SETTING_OF[kind])
    return [str(name) for name in given] if isinstance(given, list | tuple) else []


def _own_name(park: Park, kind: Kind, name: str) -> str:
    """A skill or plugin may be asked for by its folder, and all but tools in any letter case."""
    finders: dict[str, Any] = {"skill": all_skills, "plugin": find_plugins, "mcp": all_servers}
    try:
        return str(named(kind, name, finders[kind](park)).name) if kind in finders else name
    except UsageError:
        return name


def _require(park: Park, kind: Kind, name: str) -> Capability | None:
    """None for a tool of an MCP server, which only that server could confirm."""
    found = capabilities_of(park, kind)
    if match := next((each for each in found if each.name == name), None):
        return match
    if kind == "tool" and _server_behind(park, name):
        return None
    raise not_found(kind, name, [each.name for each in found])


def _server_behind(park: Park, tool: str) -> str | None:
    names = sorted((server.name for server in all_servers(park)), key=len, reverse=True)
    return next((name for name in names if tool.startswith(alias_of(name, "?")[: min(len(name) + 2, 55)])), None)


def server_tools(park: Park, name: str) -> list[Tool]:
    """Start or reach an MCP server, and ask it."""
    import asyncio

    server = named("MCP server", name, all_servers(park))
    return block_on(asyncio.run_coroutine_threadsafe(tools_of(server, park), engine.loop))


def tool_named(park: Park, name: str) -> Tool:
    if not (server := _server_behind(park, name)):
        return find_tools([name], park)[name]
    offered = {tool.name: tool for tool in server_tools(park, server)}
    if name not in offered:
        raise not_found("tool", name, offered)
    return offered[name]


def describe_tool(park: Park, tool: Tool) -> dict[str, Any]:
    from agentpark.core.jsonio import dumps, loads

    about = {"name": tool.name, "description": tool.description, "effect": tool.effect, "parameters": tool.parameters}
    return cast("dict[str, Any]", loads(park.secrets.mask_json(dumps(about | {"approval": tool.gate is not None}))))


def call_tool(park: Park, tool: Tool, arguments: dict[str, Any]) -> Message:
    """Call it once, in a run of its own, with no model and no approval: the owner gave the arguments."""

    @node_of(effect=tool.effect)
    async def call(ctx: Context[Any]) -> Message:
        return await tool.call(arguments, ctx)

    with Run("tools-test", park=park) as run:
        call(name=tool.name)
    return next(iter(run[tool.name].record.outputs().values()), Message())  # as journaled, with secrets masked
