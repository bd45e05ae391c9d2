"""Commands for a park on several machines."""

from __future__ import annotations

from typing import Annotated

import typer

from agentpark.cli.options import Json, command_line
from agentpark.cli.signals import stop_signals
from agentpark.cli.terminal import say, show, show_json, show_table
from agentpark.core.park import Park

commands = typer.Typer()
cluster = typer.Typer(help="Run a park on several machines, with PostgreSQL and Temporal.", no_args_is_help=True)
commands.add_typer(cluster, name="cluster")


@commands.command()
def worker(
    queue: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Serve this queue, in place of `default`. Repeatable.")
    ] = None,
    runs: Annotated[int, typer.Option(min=1, help="Runs at once from each queue.")] = 16,
) -> None:
    """Execute a cluster's runs. On Ctrl-C or SIGTERM, running steps finish and other workers take over."""
    import asyncio

    from agentpark.service.cluster.worker import work

    park, queues = Park.find(), queue or ["default"]

    async def main() -> None:
        end, loop = asyncio.Event(), asyncio.get_running_loop()

        def on_signal(_: int) -> None:
            loop.call_soon_threadsafe(end.set)

        with stop_signals(on_signal):
            await work(park, queues, runs, end, lambda: say(f"Taking runs from: {', '.join(queues)}."))

    asyncio.run(main())


@cluster.command()
def move(
    database: Annotated[str, typer.Argument(help="An empty database, as postgresql://USER@HOST/NAME.")],
    files: Annotated[str, typer.Option(help="A folder that all machines share, or s3://BUCKET/PREFIX.")],
    s3_endpoint: Annotated[str | None, typer.Option(metavar="URL", help="For storage other than Amazon's.")] = None,
    temporal: Annotated[str, typer.Option(metavar="HOST:PORT", help="Temporal's address.")] = "127.0.0.1:7233",
) -> None:
    """Move this park's store from SQLite to PostgreSQL, and write cluster.toml."""
    from agentpark.service.cluster.move import move_park

    rows = move_park(Park.find(), database=database, files=files, s3_endpoint=s3_endpoint, temporal=temporal)
    say(f"Moved {rows['runs']:,} runs and {rows['steps']:,} steps ({sum(rows.values()):,} rows in all).")
    say(
        f"Next, start `{command_line('serve')}`, and `{command_line('worker')}` on each machine that is to do the work."
    )


@cluster.command()
def status(as_json: Json = False) -> None:
    """Show each queue's runs and workers."""
    import asyncio

    from agentpark.service.cluster.status import cluster_status

    found = asyncio.run(cluster_status(Park.find()))
    if as_json:
        show_json(found)
        return
    show(f"Store: {found['store']}\nFiles: {found['files']}")
    show_table(
        [
            (
                one["queue"],
                f"{one['queued']} queued",
                f"{one['running']} running",
                ", ".join(one["workers"]) or "no worker",
            )
            for one in found["queues"]
        ]
    )
    if not found["hosted"]:
        say(f"Queued runs reach workers while `{command_line('serve')}` runs, and it is not running.", "yellow")
