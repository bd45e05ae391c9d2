"""Commands that open, draw and publish notebooks."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentpark.cli.options import GraphName, Json, command_line
from agentpark.cli.terminal import say, show, show_json, stdout_kept_clean
from agentpark.core.errors import NotFound, UsageError
from agentpark.core.park import Park

if TYPE_CHECKING:
    from agentpark.service.launch import Launch

commands = typer.Typer()
apps = typer.Typer(help="Export graphs as read-only apps, and serve them.", no_args_is_help=True)
commands.add_typer(apps, name="app")

Port = Annotated[int | None, typer.Option(min=0, max=65535, help="The port to listen on.")]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")]
_PASS_ON = {"allow_extra_args": True, "ignore_unknown_options": True}


@commands.command(context_settings=_PASS_ON)
def edit(
    context: typer.Context,
    graph: Annotated[str | None, typer.Argument(metavar="[GRAPH]", help="A new name starts a new graph.")] = None,
    port: Port = None,
    no_browser: NoBrowser = False,
) -> None:
    """Open a graph in marimo's editor. Other options go to marimo."""
    from agentpark.service.launch import editor_command

    park, extra = Park.find(near=Path(graph) if graph and Path(graph).is_file() else None), context.args
    if graph and graph.startswith("-"):
        extra, graph = [graph, *extra], ""
    _become(
        editor_command(park, _opened(park, graph) if graph else None, port=port, browser=not no_browser, extra=extra)
    )


def _opened(park: Park, graph: str) -> Path:
    from agentpark.service.editing import create_graph

    try:
        return park.graph_path(graph)
    except NotFound:
        created = create_graph(park, graph.removesuffix(".py"))
        say(f"New graph: {created.path}")
        return created.path


def _become(launch: Launch) -> None:
    """marimo takes this process's place, so that signals reach it and nothing is left behind."""
    if sys.platform == "win32":
        raise typer.Exit(subprocess.call(launch.argv, cwd=launch.cwd, env=launch.env))
    os.chdir(launch.cwd)
    os.execve(launch.argv[0], launch.argv, launch.env)


@commands.command("graph")
def draw(
    graph: GraphName,
    svg: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a picture there instead.")] = None,
    as_json: Json = False,
) -> None:
    """Print a graph as a Mermaid flowchart, without running any of it."""
    from agentpark.core.files import write_atomically
    from agentpark.notebook.diagram import diagram_of
    from agentpark.notebook.drawing import as_mermaid, as_svg
    from agentpark.notebook.graph import Graph

    loaded = Graph.load(graph)
    with stdout_kept_clean():
        diagram = diagram_of(loaded.notebook, loaded.park, expand=True)
    if svg:
        write_atomically(svg, as_svg(diagram).encode())
        show(str(svg))
    elif as_json:
        show_json(diagram.to_json())
    else:
        show(as_mermaid(diagram))


@apps.command()
def export(
    graph: GraphName,
    html: Annotated[bool, typer.Option("--html", help="Export a finished run as one static page.")] = False,
    run: Annotated[str | None, typer.Option(metavar="ID", help="With --html: the run; the newest if unset.")] = None,
) -> None:
    """Write a snapshot of a graph, with all that it uses, to apps/."""
    from agentpark.service.apps import export_app, export_page

    if run and not html:
        raise UsageError("--run chooses the run for a static page. Add --html.")
    path = export_page(Park.find(), graph, run) if html else export_app(Park.find(), graph)
    show(str(path))
    if not html:
        say(f"Serve it with: {command_line('app', 'run', path.stem)}")


@apps.command("run", context_settings=_PASS_ON)
def serve(context: typer.Context, name: str, port: Port = None, no_browser: NoBrowser = False) -> None:
    """Serve an app with its code hidden. Other options go to marimo."""
    from agentpark.service.apps import app_path
    from agentpark.service.launch import app_command

    park = Park.find()
    _become(app_command(park, app_path(park, name), port=port, browser=not no_browser, extra=context.args))


@apps.command("list")
def list_(as_json: Json = False) -> None:
    """List the apps."""
    from agentpark.service.apps import list_apps

    names = list_apps(Park.find())
    if as_json:
        show_json(names)
    else:
        show("\n".join(names) or "There are no apps yet. `agentpark app export GRAPH` makes one.")
