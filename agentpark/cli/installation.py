"""The commands that concern AgentPark as it is installed on this machine."""

from __future__ import annotations

from typing import Annotated, Literal

import typer

from agentpark.cli.terminal import say, show, show_table
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.park import Park

commands = typer.Typer()


@commands.command()
def service(
    host: Annotated[str | None, typer.Option(help="As for `serve`.")] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="As for `serve`.")] = None,
    tls: Annotated[bool, typer.Option("--tls", help="As for `serve`.")] = False,
    system: Annotated[Literal["systemd", "launchd", "windows"] | None, typer.Option(help="With --print.")] = None,
    only_print: Annotated[bool, typer.Option("--print", help="Show the entry, and write nothing.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Write over an entry that differs.")] = False,
    remove: Annotated[bool, typer.Option("--remove", help="Delete the entry.")] = False,
) -> None:
    """Write a systemd, launchd or Windows entry that serves this park whenever you log in."""
    from agentpark.service.autostart import HERE, entry_for, remove_entry, write_entry

    if system not in (None, HERE) and not only_print:
        raise UsageError(f"This machine does not use {system}. Add --print to see such an entry.")
    options = [*(["--host", host] if host else []), *(["--port", str(port)] if port else []), *(["--tls"] * tls)]
    entry = entry_for(Park.find(), options, system or HERE)
    if only_print:
        show(entry.content.decode().rstrip())
    elif remove:
        remove_entry(entry)
        show(f"{entry.file} is deleted.")
        say(f"If the server is running, stop it with: {entry.stop}")
    else:
        write_entry(entry, replace=replace)
        show(str(entry.file))
        say(f"Start it with: {entry.start}")
        say("It will not see this shell's variables, so keep keys in the park's .env.")


@commands.command()
def docs(page: Annotated[str | None, typer.Argument(metavar="[PAGE]", help="Lists them if left out.")] = None) -> None:
    """Print a page of the manual."""
    from agentpark.service.manual import manual_page, manual_pages

    if page:
        show(read_text(manual_page(page)).rstrip())
    else:
        show_table((name, read_text(file).partition("\n")[0].lstrip("# ")) for name, file in manual_pages().items())
