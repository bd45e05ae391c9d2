"""The commands that back up, restore and prune a park."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from agentpark.cli.options import Json, command_line
from agentpark.cli.terminal import excerpt, say, show, show_json
from agentpark.core.park import Park

commands = typer.Typer()


@commands.command()
def backup(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="Or a folder; backups/ if left out.")] = None,
    secrets: Annotated[bool, typer.Option("--secrets", help="Include .env, tokens and logins.")] = False,
    as_json: Json = False,
) -> None:
    """Write the park, with its runs and memory, to one zip file. It may be in use."""
    from rich.filesize import decimal

    from agentpark.service.care.backup import back_up

    made = back_up(Park.find(), file, with_secrets=secrets)
    if as_json:
        return show_json(asdict(made) | {"file": str(made.file)})
    show(str(made.file))
    say(f"Runs: {made.runs:,}. Files: {made.files:,}. Size: {decimal(made.bytes)}.")
    if made.left_out:
        say(f"Left out: {excerpt(', '.join(made.left_out), 600)}", "yellow")
    say("It holds your keys: keep it private." if secrets else "Keys and logins are included only with --secrets.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="What `agentpark backup` made.")],
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="This park if left out.")] = None,
    as_json: Json = False,
) -> None:
    """Turn a park back to a backup, or make a new one from it. What the park held is backed up first."""
    from agentpark.service.care.restore import restore

    park = Park.find(folder)
    done = restore(park, file)
    _restart_sidecar(park)
    if as_json:
        return show_json({key: str(value) if isinstance(value, Path) else value for key, value in asdict(done).items()})
    show(f"{park.root} is restored. Files: {done.files:,}.")
    if done.before:
        say(f"What it held before is in {done.before}")
    if done.damaged:
        say(f"Its store was damaged, and is now {done.damaged}", "yellow")
    if done.stopped:
        say(f"Stopped: {excerpt(', '.join(done.stopped), 300)}", "yellow")
    if done.paused:
        names, advice = excerpt(", ".join(done.paused), 300), f"`{command_line('resume')} RUN` carries one on"
        say(f"Paused, since they may have gone on after the backup: {names}. {advice}.", "yellow")


def _restart_sidecar(park: Park) -> None:
    """So that its workers and editors forget the runs that they knew."""
    import ssl

    import httpx

    from agentpark.service.devices import owner_token
    from agentpark.sidecar.network import running_sidecar

    if not (running := running_sidecar(park)):
        return
    try:
        trust = ssl.create_default_context(cafile=park.memories / "tls.pem" if "https:" in running["url"] else None)
        trust.check_hostname = False
        url, headers = f"{running['url']}/api/system/restart", {"Authorization": f"Bearer {owner_token(park)}"}
        httpx.post(url, headers=headers, verify=trust, trust_env=False, timeout=30).raise_for_status()
    except (httpx.HTTPError, OSError):
        say(f"The server at {running['url']} could not be restarted. Restart it yourself.", "yellow")


@commands.command()
def prune(
    days: Annotated[float, typer.Option(help="Remove runs that ended more than this many days ago.")] = 30,
    keep: Annotated[int, typer.Option(help="But keep this many of each graph's newest.")] = 10,
    graph: Annotated[str | None, typer.Option(help="Only this graph's runs.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Remove old runs and their files. Unfinished runs, pinned and last results, and conversations stay."""
    from rich.filesize import decimal

    from agentpark.service.care.prune import prune

    gone = prune(Park.find(), days=days, keep=keep, graph=graph, dry_run=dry_run)
    if as_json:
        return show_json(asdict(gone))
    counts = f"runs: {len(gone.runs):,}, files: {len(gone.files):,}, {decimal(gone.bytes)}"
    show(f"Would remove {counts}. --json lists them." if dry_run else f"Removed {counts}.")
    say(f"Runs of the last {days:g} days stay, and each graph's newest {keep}, and all that is still needed.")
