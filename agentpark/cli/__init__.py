"""The `agentpark` command."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from agentpark.cli import (
    capabilities,
    care,
    channels,
    chat,
    cluster,
    coding,
    forks,
    importing,
    inspect,
    installation,
    mcp,
    memory,
    notebooks,
    packs,
    parks,
    providers,
    runs,
    serve,
    testing,
    triggers,
    usage,
)
from agentpark.cli.options import take_park, using_park
from agentpark.cli.signals import Interrupted, raise_interrupted, stop_signals
from agentpark.cli.terminal import say, use_utf8_in_pipes
from agentpark.core.errors import AgentParkError, UsageError

# Each module has a `commands` app, and imports what is slow to load inside its commands.
GROUPS = (
    serve,
    packs,
    parks,
    notebooks,
    runs,
    forks,
    triggers,
    cluster,
    channels,
    coding,
    importing,
    inspect,
    providers,
    memory,
    usage,
    testing,
    care,
    installation,
    capabilities,
    mcp,
    chat,
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and give its exit code."""
    use_utf8_in_pipes()
    try:
        park, words = take_park(sys.argv[1:] if argv is None else argv)
        with using_park(park), stop_signals(raise_interrupted):
            _app()(words or ["serve"], prog_name="agentpark")
    except SystemExit as end:
        return int(end.code or 0)
    except Interrupted as interrupted:
        return 128 + interrupted.signal
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (AgentParkError, OSError) as error:
        say(f"Error: {error}", "red")
        return 2 if isinstance(error, UsageError) else 1
    return 0


def _app() -> typer.Typer:
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for group in GROUPS:
        app.add_typer(group.commands)
    return app


def _root(
    park: Annotated[str | None, typer.Option(metavar="DIR", help="The park to use; before or after a command.")] = None,
) -> None:
    """Durable AI agent workflows, written as marimo notebooks."""
