"""Commands that pack, install and share."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from agentpark.cli.inputs import read_input
from agentpark.cli.options import GraphName, Json, command_line, values_of
from agentpark.cli.terminal import is_terminal, say, show, show_json, show_table, stdout_kept_clean, write
from agentpark.core.errors import AgentParkError, Conflict, UsageError
from agentpark.core.files import write_atomically
from agentpark.core.park import Park

if TYPE_CHECKING:
    from agentpark.service.packs.installing import Install

commands = typer.Typer()
packs = typer.Typer(help="List, search, upgrade and remove packs.")
commands.add_typer(packs, name="packs")
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="An installed pack.")]


@commands.command()
def pack(
    item: Annotated[str, typer.Argument(metavar="NAME", help="A graph, tool, skill, node or plugin, or KIND:NAME.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="A folder, or the file to write.")] = Path(),
    version: Annotated[str, typer.Option(help="A skill's or plugin's own if unset, else 0.1.0.")] = "",
    name: Annotated[str, typer.Option(help="The pack's name, if not the thing's.")] = "",
    description: Annotated[str, typer.Option(help="What libraries show and search.")] = "",
    include: Annotated[list[Path] | None, typer.Option(help="Another file or folder of the park. Repeatable.")] = None,
    requires: Annotated[list[str] | None, typer.Option(help="Another Python requirement. Repeatable.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a file of that name.")] = False,
    json: Json = False,
) -> None:
    """Make one archive of a graph, tool, skill, node or plugin, with all that it uses in the park."""
    from agentpark.service.packs.packing import make_pack

    more: dict[str, Any] = {"include": include or (), "requires": requires or ()}
    made, notes = make_pack(Park.find(), item, name=name, version=version, description=description, **more)
    file, content = out if out.suffix and not out.is_dir() else out / made.file_name, made.zipped()
    if file.exists() and file.read_bytes() != content and not force:
        raise Conflict(f"{file} exists, with other contents. Give a new --version, or add --force.")
    write_atomically(file, content)
    if json:
        show_json({"file": str(file), **made.manifest.model_dump(), "notes": notes})
        return
    needs = {"Python": made.manifest.requires, "Modes": made.manifest.modes, "Secrets": made.manifest.secrets}
    for line in [*made.files, *(f"{what}: {', '.join(names)}" for what, names in needs.items() if names), *notes]:
        say(f"  {line}")
    show(str(file))


@commands.command()
def install(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A file, URL, git repository or library's pack.")],
    provider: Annotated[list[str] | None, typer.Option(metavar="THEIRS=YOURS", help="Repeatable.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show it; with --json, its text too.")] = False,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Show what a pack holds and can do, ask, and install or upgrade it. Nothing of it is run."""
    from agentpark.service.packs.installing import Install

    try:
        providers = values_of(provider)
    except UsageError:
        raise UsageError("--provider takes the pack's provider and yours. Write --provider theirs=yours.") from None
    planned = Install.of(Park.find(), source, providers)
    if dry_run:
        show_json(planned.preview(with_text=True)) if json else _describe(planned.preview())
    elif done := _confirmed(planned, yes=yes, json=json):
        show_json(done)


def _confirmed(planned: Install, *, yes: bool, json: bool) -> dict[str, Any] | None:
    """Gives what was done, if that is still to be printed as JSON."""
    with stdout_kept_clean(json):
        _describe(preview := planned.preview())
    if not (preview["conflicts"] or yes or _agrees()):
        raise AgentParkError("Nothing was installed. To install without being asked, add --yes.")
    done = planned.carry_out()
    say(f"Installed {done['name']} {done['version']}. Nothing was started.", "green")
    if missing := [each["name"] for each in done["requires"] if not each["is_met"]]:
        say(f"It needs these: {shlex.join(['pip', 'install', *missing])}")
    return done if json else None


def _agrees() -> bool:
    write(sys.stderr, "Install it? [y/N] ")
    if is_terminal(sys.stdin):
        return sys.stdin.readline().strip().lower() in ("y", "yes")
    write(sys.stderr, "\n")
    return str(read_input(None, None, [])).strip().lower() in ("y", "yes")


def _describe(preview: dict[str, Any]) -> None:
    replacing = f", in place of {preview['installed']}" if preview["installed"] else ""
    show(f"{preview['name']} {preview['version']} ({preview['kind']}){replacing}")
    show_table([[preview["description"]]] if preview["description"] else [])
    needs = [
        *(("provider", f"{each['name']} -> {each['use'] or 'none of yours'}") for each in preview["providers"]),
        *(("mode", f"{each['name']}: {'you have it' if each['use'] else 'no provider'}") for each in preview["modes"]),
        *(("secret", f"{each['name']}: {'set' if each['is_set'] else 'not set'}") for each in preview["secrets"]),
        *(
            ("Python", f"{each['name']}: {'installed' if each['is_met'] else 'missing'}")
            for each in preview["requires"]
        ),
    ]
    tables: dict[str, Sequence[Sequence[str]]] = {
        "It holds": [(each["path"], each["action"]) for each in preview["files"]],
        "It can": [(each["power"], each["where"], each["what"]) for each in preview["powers"]],
        "It needs": needs,
        "These started graphs will be stopped": [(graph,) for graph in preview["stops"]],
    }
    for title, rows in tables.items():
        if rows:
            show(f"\n{title}:")
            show_table(("", *row) for row in rows)
    show(
        "\nThis list comes from reading its code. Installed code can do all that you can, so take only what you trust."
    )


@packs.callback(invoke_without_command=True)
def _packs(context: typer.Context, json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_(json)


@packs.command("list")
def list_(json: Json = False) -> None:
    """List the installed packs."""
    from agentpark.service.packs.installing import list_packs

    found = list_packs(Park.find())
    if json:
        show_json(found)
    elif not found:
        say(f"No pack is installed. Add one: {command_line('install', 'SOURCE')}")
    else:
        show_table((p["name"], p["version"], p["kind"], "edited" if p["edited"] else "", p["source"]) for p in found)


@packs.command()
def search(words: Annotated[list[str] | None, typer.Argument(metavar="[WORD]...")] = None, json: Json = False) -> None:
    """Find packs in the libraries."""
    from agentpark.service.packs import library

    found = library.search(Park.find(), " ".join(words or ()), refresh=True)
    if json:
        show_json(found)
        return
    show_table(
        (p["name"], p["version"], p["kind"], f"installed {p['installed']}" if p["installed"] else "", p["description"])
        for p in found["packs"]
    )
    for problem in found["problems"]:
        say(problem, "yellow")
    if not found["packs"]:
        say(f"No pack was found. Add a library: {command_line('packs', 'library', 'PLACE')}")


@packs.command()
def upgrade(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="All packs if unset.")] = None,
    yes: Yes = False,
    json: Json = False,
) -> None:
    """Install the newer version that a pack's source has. Your edits are kept."""
    from agentpark.service.packs.installing import find_upgrade, list_packs

    park, upgraded, failed = Park.find(), [], []
    for each in [name] if name else [pack["name"] for pack in list_packs(park)]:
        try:
            if planned := find_upgrade(park, each):
                upgraded.append(_confirmed(planned, yes=yes, json=json))
            else:
                say(f"{each} is up to date.")
        except AgentParkError as error:  # one that fails does not hold up the rest
            failed.append(f"{each}: {error}")
    if json:
        show_json(upgraded)
    if failed:
        raise AgentParkError("\n".join(failed))


@packs.command()
def remove(name: Name, json: Json = False) -> None:
    """Remove a pack's files, except those that you edited or another pack uses."""
    from agentpark.service.packs.installing import remove_pack

    done = remove_pack(Park.find(), name)
    show_json(done) if json else show_table((what, path) for what, paths in done.items() for path in paths)


@packs.command()
def library(
    place: Annotated[str | None, typer.Argument(metavar="[PLACE]", help="A folder or git repository.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Forget it. Its installed packs stay.")] = False,
    json: Json = False,
) -> None:
    """Add a library of packs, and list them all."""
    from agentpark.service.packs.library import add_library, remove_library
    from agentpark.service.packs.record import Record

    if place:
        (remove_library if remove else add_library)(Park.find(), place)
    libraries = Record.of(Park.find()).libraries
    show_json(libraries) if json else show_table([each] for each in libraries)


@commands.command("save-agent")
def save_agent(
    graph: GraphName,
    node: Annotated[str, typer.Argument(metavar="NODE", help="An Agent in that graph.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="What other graphs call it, such as Reviewer.")],
    description: Annotated[str, typer.Option(help="What the list of node types says of it.")] = "",
    replace: Annotated[bool, typer.Option("--replace", help="Replace a saved agent of that name.")] = False,
) -> None:
    """Save an agent's settings as a node type that any graph can use."""
    from agentpark.service.packs import agents

    show(str(agents.save_agent(Park.find(), graph, node, name, description=description, replace=replace)))
    say(f"Use it with: from agentpark.nodes import {name}")
