"""The command that talks with the companion."""

from __future__ import annotations

import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated

import typer

from agentpark.cli.signals import Interrupted
from agentpark.cli.terminal import say
from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.park import Park
from agentpark.core.processes import OWN_SESSION, kill_tree, reaper

commands = typer.Typer()
_SHUTDOWN_SECONDS = 10


@commands.command()
def chat(
    message: Annotated[str | None, typer.Option("--message", "-m", help="Say this, print the answer and end.")] = None,
    serve: Annotated[
        bool, typer.Option("--serve", help="Run `agentpark serve` for as long as the chat lasts.")
    ] = False,
    debug: Annotated[
        bool, typer.Option("--debug-terminal", help="Describe the terminal, and show every event.")
    ] = False,
) -> None:
    """Talk with the companion, which lists, explains, runs and writes graphs."""
    from agentpark.cli.conversation import describe_terminal, take_turn

    park = Park.find()
    if debug:
        say(describe_terminal(), "dim")
    if message is not None and not message.strip():
        raise UsageError("--message is empty. Give it some text, or leave it out to chat.")
    while True:
        with ExitStack() as beside:
            if serve:
                beside.enter_context(_sidecar(park))
            if message is not None:
                run, stopped_by = take_turn(park, message, set(), debug=debug)
                raise typer.Exit({"done": 0, "waiting": 3}.get(run.status, 128 + stopped_by if stopped_by else 1))
            if not _talk(park, debug):
                return


def _talk(park: Park, debug: bool) -> bool:
    """Until the person leaves, or asks for a restart, which gives True."""
    from agentpark.capabilities.mcp.connection import close_connections
    from agentpark.cli.conversation import COMMANDS, line_reader, take_turn
    from agentpark.service.companion import clear_companion

    say(f"The companion of {park.root}. /help lists commands; Ctrl-C stops an answer.", "dim")
    read, told = line_reader(), set[str]()
    while True:
        try:
            line = read().strip()
            command = line.lower() if re.fullmatch(r"/[a-zA-Z?]*", line) else ""
            if command in ("/exit", "/quit"):
                return False
            if command == "/restart":
                close_connections(_SHUTDOWN_SECONDS)
                say("Restarted.", "dim")
                return True
            if command == "/clear":
                say(f"Forgot {clear_companion(park)} messages.", "dim")
            elif command:
                say("\n".join(f"{name:10}{what}" for name, what in COMMANDS.items()), "dim")
            elif line and (stopped_by := take_turn(park, line, told, debug=debug)[1]):
                raise Interrupted(stopped_by)
        except EOFError:
            return False
        except KeyboardInterrupt:
            continue
        except Interrupted as interrupted:
            if interrupted.signal != signal.SIGINT or not sys.stdin.isatty():
                raise
        except AgentParkError as error:
            say(f"Error: {error}", "red")


@contextmanager
def _sidecar(park: Park) -> Iterator[None]:
    """In a session of its own, so that Ctrl-C in the chat does not reach it. What it prints is shown."""
    from agentpark.sidecar.network import running_sidecar

    if running := running_sidecar(park):
        say(f"AgentPark is already at {running['url']}")
        yield
        return
    words = [sys.executable, "-P", "-m", "agentpark", "--park", str(park.root), "serve", "--no-browser"]
    child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=sys.stderr, **OWN_SESSION)
    reaper.note(child.pid, "running")
    try:
        while not running_sidecar(park):
            if child.poll() is not None:
                raise AgentParkError("The server did not start. Mend what it says above, or leave out --serve.")
            time.sleep(0.05)
        yield
    finally:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SHUTDOWN_SECONDS)
        if child.poll() is None:
            kill_tree(child.pid, group=True)
        reaper.note(child.pid, "over")
