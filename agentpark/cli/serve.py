"""Commands that run the sidecar and say who may use it."""

from __future__ import annotations

import io
import os
import subprocess
import sys
import threading
import time
from dataclasses import asdict
from typing import Annotated

import typer

from agentpark.cli.options import Json, command_line
from agentpark.cli.terminal import say, show, show_json, show_table
from agentpark.core.errors import UsageError
from agentpark.core.park import Park

commands = typer.Typer()
devices = typer.Typer()
commands.add_typer(devices, name="devices")

LOOPBACK = "127.0.0.1"


@commands.command()
def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on; this PC alone if unset.")] = None,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="8788 if unset; if busy, the next.")] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
    phone: Annotated[bool, typer.Option("--phone", help="Listen on the local network, and show a QR code.")] = False,
    tls: Annotated[bool, typer.Option("--tls", help="Use HTTPS, with memories/tls.pem.")] = False,
) -> None:
    """Keep graphs running, and serve the pages, the editor, the apps and the API. Plain `agentpark` does this."""
    from agentpark.service.remotes import DEFAULT_PORT
    from agentpark.sidecar.network import running_sidecar

    park = Park.find()
    if not (host or port is not None or phone or tls or no_browser) and (running := running_sidecar(park)):
        show(f"AgentPark is already at {running['url']}")
        return _open_browser(park, running["url"])
    from agentpark.sidecar.server import Server

    park.workspaces.mkdir(parents=True, exist_ok=True)
    host = host or ("0.0.0.0" if phone else LOOPBACK)
    server = Server(park, host, DEFAULT_PORT if port is None else port, tls=tls)

    def on_ready() -> None:
        show(f"AgentPark is at {server.url}")
        say(f"Park: {park.root}. `{command_line('token')}` prints the token. Ctrl-C stops it.")
        if phone:
            _show_pairing(park, server.sidecar.address)
        if host not in (LOOPBACK, "localhost", "::1") and not tls:
            say("Others on this network can read what is sent. Add --tls unless you trust them.", "yellow")
        if not no_browser:
            threading.Thread(target=_open_browser, args=(park, server.url), daemon=True).start()

    server.run_until_stopped(on_ready)
    if server.wants_restart:
        _start_again(park, ["--host", host, "--port", str(server.port), "--no-browser", *(["--tls"] * tls)])


def _start_again(park: Park, options: list[str]) -> None:
    from agentpark.store import close_all

    close_all()
    command = [sys.executable, "-P", "-m", "agentpark", "--park", str(park.root), "serve", *options]
    if sys.platform == "win32":
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)


def _open_browser(park: Park, url: str) -> None:
    import webbrowser

    from agentpark.service.devices import pairing_link

    link = pairing_link(park, url)
    if not webbrowser.open(link):
        say(f"No browser could be opened. This link logs one in: {link}")


def _show_pairing(park: Park, address: str) -> None:
    import segno

    from agentpark.service.devices import CODE_SECONDS, pairing_link

    link, picture = pairing_link(park, address), io.StringIO()
    segno.make_qr(link).terminal(picture, compact=True)
    show(picture.getvalue())
    show(f"Scan it, or open {link}")
    say(f"It works once, for {CODE_SECONDS // 60} minutes. `{command_line('devices', 'pair')}` makes another.")


@commands.command()
def token() -> None:
    """Print the token that the API, the login page and other AgentParks take."""
    from agentpark.service.devices import owner_token

    show(owner_token(Park.find()))


@devices.callback(invoke_without_command=True)
def list_devices(context: typer.Context, as_json: Json = False) -> None:
    """List the browsers and phones that are logged in, pair one, or revoke one."""
    from agentpark.service.devices import list_devices

    if context.invoked_subcommand:
        return
    found = list_devices(Park.find())
    if as_json:
        show_json([asdict(device) for device in found])
    elif found:
        show_table((one.id, time.strftime("%Y-%m-%d %H:%M", time.localtime(one.created)), one.name) for one in found)
    else:
        say(f"No device is logged in. `{command_line('serve', '--phone')}` shows a code for a phone.")


@devices.command()
def pair() -> None:
    """Show a QR code that logs one device in."""
    from agentpark.sidecar.network import running_sidecar

    if not (running := running_sidecar(Park.find())):
        raise UsageError(f"AgentPark is not running. Start it with `{command_line('serve', '--phone')}`.")
    _show_pairing(Park.find(), running["address"])


@devices.command()
def revoke(id: Annotated[str, typer.Argument(metavar="DEVICE", help="A device's id.")]) -> None:
    """Log a device out, at once."""
    from agentpark.service.devices import revoke_device

    revoke_device(Park.find(), id)
    show(f"Device {id} is logged out.")
