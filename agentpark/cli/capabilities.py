"""Commands that check a park and manage what its agents can use. They need no server."""

from __future__ import annotations

import json
from typing import Annotated, Any

import typer

from agentpark.cli.options import Json
from agentpark.cli.terminal import excerpt, show, show_json, show_table, stdout_kept_clean
from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.park import Park

commands = typer.Typer()
_capabilities = typer.Typer(help="List, enable and disable tools, MCP servers, skills and plugins.")
_config = typer.Typer(help="Check settings and graphs.")
_tools = typer.Typer(help="List tools and try them out.")
commands.add_typer(_capabilities, name="capabilities", no_args_is_help=True)
commands.add_typer(_config, name="config", no_args_is_help=True)
commands.add_typer(_tools, name="tools", no_args_is_help=True)

_KIND = typer.Option("--kind", help="tool, mcp, skill or plugin.")
_NAME = typer.Option("--name", help="The capability's name.")
InGraph = Annotated[str | None, typer.Option("--graph", help="A graph's name.")]
AtNode = Annotated[str | None, typer.Option("--node", help="A node of that graph.")]


@commands.command()
def doctor(as_json: Json = False) -> None:
    """Check the installation and every file of the park. Exits 1 if something is broken."""
    from agentpark.service.doctor import diagnose

    try:
        with stdout_kept_clean():
            report = diagnose(Park.find())
    except UsageError as error:  # its .env cannot be read
        report = {"ok": False, "checks": [{"name": "park", "status": "error", "detail": str(error)}]}
    _show_report(report, as_json)


@_config.command()
def validate(graph: InGraph = None, node: AtNode = None, as_json: Json = False) -> None:
    """Check the park's files, or one graph or node, without running any graph."""
    from agentpark.service import doctor

    with stdout_kept_clean():
        report = doctor.validate(Park.find(), graph, node)
    _show_report(report, as_json)


def _show_report(report: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(report)
    else:
        show_table((check["status"], check["name"], check["detail"]) for check in report["checks"])
    raise typer.Exit(0 if report["ok"] else 1)


@_capabilities.command("list")
def list_all(
    kind: Annotated[str | None, _KIND] = None,
    name: Annotated[str | None, _NAME] = None,
    graph: InGraph = None,
    node: AtNode = None,
    as_json: Json = False,
) -> None:
    """List them, with the file and reason of each that is broken. With --graph, mark those that it uses."""
    from agentpark.service.capabilities import list_capabilities

    with stdout_kept_clean():
        found = list_capabilities(Park.find(), kind=kind, name=name, graph=graph, node=node)
    if as_json:
        show_json(found)
    else:
        show_table(map(_row, found))


def _row(found: dict[str, Any]) -> list[str]:
    about = " ".join(found["diagnostics"]) or excerpt(found["description"], 70)
    about = about if found["status"] != "broken" or found["file"] in about else f"{about} ({found['file']})"
    status = found["status"] + ", in use" * bool(found.get("enabled"))
    return [found["kind"], found["name"], status, f"{found['source']} {found['version']}", about]


@_capabilities.command()
def enable(
    kind: Annotated[str, _KIND],
    name: Annotated[str, _NAME],
    graph: InGraph = None,
    node: AtNode = None,
    as_json: Json = False,
) -> None:
    """Give one to an agent. Without --graph, undo `disable` for the park."""
    _switch(kind, name, True, graph, node, as_json)


@_capabilities.command()
def disable(
    kind: Annotated[str, _KIND],
    name: Annotated[str, _NAME],
    graph: InGraph = None,
    node: AtNode = None,
    as_json: Json = False,
) -> None:
    """Take one from an agent. Without --graph, from all the park's agents."""
    _switch(kind, name, False, graph, node, as_json)


def _switch(kind: str, name: str, on: bool, graph: str | None, node: str | None, as_json: bool) -> None:
    from agentpark.service.capabilities import set_enabled

    with stdout_kept_clean():
        done = set_enabled(Park.find(), kind, name, on, graph=graph, node=node)
    if as_json:
        show_json(done)
        return
    state = f"{'is now' if done['changed'] else 'was already'} {'enabled' if on else 'disabled'}"
    place = f"{done['node']} in {graph}" if graph else "the park"
    show(f"{done['name']} {state} for {place}.")


@_tools.command("list")
def list_tools(
    server: Annotated[str | None, typer.Option(help="Start this MCP server, and list its tools.")] = None,
    as_json: Json = False,
) -> None:
    """List the built-in tools and those of the park and its plugins."""
    from agentpark.service.capabilities import describe_tool, server_tools

    if server is None:
        list_all("tool", as_json=as_json)
        return
    found = [describe_tool(Park.find(), tool) for tool in server_tools(Park.find(), server)]
    if as_json:
        show_json(found)
    else:
        show_table((tool["name"], tool["effect"], excerpt(tool["description"], 70)) for tool in found)


@_tools.command("test")
def try_tools(
    name: Annotated[str | None, typer.Argument(help="A tool; one of an MCP server is SERVER__TOOL.")] = None,
    arguments: Annotated[str | None, typer.Argument(help="A JSON object. The tool is really called with it.")] = None,
    as_json: Json = False,
) -> None:
    """Call a tool, or without arguments show what a model sees of it. With no name, load all and reach each server."""
    from agentpark.service.capabilities import call_tool, describe_tool, tool_named
    from agentpark.service.doctor import check_tools

    park = Park.find()
    given = None if arguments is None else _object_in(arguments)
    if name is None:
        with stdout_kept_clean():
            report = check_tools(park)
        _show_report(report, as_json)
        return
    with stdout_kept_clean():
        tool = tool_named(park, name)
        try:
            result = None if given is None else call_tool(park, tool, given)
        except AgentParkError as error:
            raise AgentParkError(park.secrets.mask(str(error))) from None
    if result is None:
        show_json(describe_tool(park, tool))
    elif as_json:
        show_json({"text": result.text, "parts": result.to_json()})
    else:
        show("\n".join([result.text, *(file.uri for file in result.files if file.uri not in result.text)]))


def _object_in(text: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(text), dict):
            return value
    except ValueError:
        pass
    raise UsageError("""The arguments are not a JSON object. Write them as '{"path": "notes.md"}'.""")
