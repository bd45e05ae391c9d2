"""Commands that start, list and steer runs."""

from __future__ import annotations

import time
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, cast

import typer

from agentpark.cli import questions
from agentpark.cli.inputs import read_input
from agentpark.cli.options import GraphName, Json, RunId, Set, using_park, values_of
from agentpark.cli.summary import failures, usage_line
from agentpark.cli.terminal import excerpt, say, show, show_json, show_table
from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.engine.run import Run
from agentpark.service import runs as service

commands = typer.Typer()
_DAY = ["%Y-%m-%d"]


@commands.command()
def run(
    graph: GraphName,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="The input; - reads stdin.")] = None,
    file: Annotated[Path | None, typer.Option(help="Take the input from a text file.")] = None,
    attach: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="Send it too. Repeatable.")] = None,
    node: Annotated[str | None, typer.Option(help="Start at this node, not at the trigger.")] = None,
    set: Set = None,
    id: Annotated[str | None, typer.Option(help="The run's id. A known one resumes that run.")] = None,
    conversation: Annotated[str | None, typer.Option(help="Whose memory agents use; main by default.")] = None,
    budget: Annotated[str | None, typer.Option(help="Ask after this much: 0.50 (dollars) or '200k tokens'.")] = None,
    as_json: Json = False,
) -> None:
    """Run a graph. Exits 0 only when it is done."""
    from agentpark.cli.attend import attend
    from agentpark.notebook.graph import Graph

    loaded, values = Graph.load(graph), values_of(set)
    message = read_input(text, file, attach or [])
    with using_park(loaded.park.root):
        code = attend(
            lambda: loaded.start(message, node=node, id=id, conversation=conversation, set=values, budget=budget),
            as_json=as_json,
        )
    raise typer.Exit(code)


@commands.command()
def runs(
    run: Annotated[str | None, typer.Argument(metavar="RUN", help="Show this run's nodes.")] = None,
    graph: Annotated[str | None, typer.Option(help="List only this graph's runs.")] = None,
    status: Annotated[str | None, typer.Option(help="List only runs in this state, such as failed.")] = None,
    since: Annotated[datetime | None, typer.Option(formats=_DAY, help="From this day on.")] = None,
    until: Annotated[datetime | None, typer.Option(formats=_DAY, help="Up to the end of this day.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many to list.")] = 20,
    as_json: Json = False,
) -> None:
    """List runs, newest first, or show one."""
    if run is not None:
        _show_run(service.get_run(Park.find(), run), as_json)
        return
    found = service.list_runs(
        Park.find(), graph=graph, status=status, since=_midnight(since), until=_midnight(until, 1), limit=limit
    )
    if as_json:
        show_json([each.to_json() for each in found])
    elif found:
        show_table([("RUN", "GRAPH", "STATUS", "STARTED", "USAGE"), *map(_row, found)])
    else:
        say("No run fits that." if status or since or until else "There are no runs yet.")


def _midnight(day: datetime | None, later: int = 0) -> float | None:
    try:
        return (day + timedelta(later)).timestamp() if day else None
    except (OverflowError, ValueError, OSError):
        raise UsageError(f"{day:%Y-%m-%d} is too far off. Give a nearer day.") from None


def _row(run: Run) -> tuple[str, ...]:
    record = run.record
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(record.created))
    return record.id, record.graph, record.status, started, usage_line(run.usage)


def _show_run(run: Run, as_json: bool) -> None:
    described = run.to_json()
    if as_json:
        show_json(described)
        return
    show_table([_row(run)])
    show_table((name, node["status"], excerpt(node["text"] or "")) for name, node in described["nodes"].items())
    for failure in failures(run):
        show(failure)
    for request in run.requests:
        show(f"{questions.describe(request)}\n{questions.how_to_answer(request)}")


@commands.command()
def resume(
    run: RunId,
    edited: Annotated[bool, typer.Option("--edited", help="Use the notebook as it is now.")] = False,
    set: Set = None,
    as_json: Json = False,
) -> None:
    """Carry a run on. Finished steps are not repeated."""
    from agentpark.cli.attend import attend

    if service.is_paused(Park.find(), run) and not service.get_run(Park.find(), run).record.plan:
        show(f"Run {run}: {service.continue_run(Park.find(), run).status}")
        return
    values = values_of(set)
    raise typer.Exit(attend(lambda: service.resume_run(Park.find(), run, edited=edited, set=values), as_json=as_json))


@commands.command()
def pause(run: RunId) -> None:
    """Let a run's running steps finish, and start no more until `resume`."""
    service.pause_run(Park.find(), run)
    show(f"Run {run}: paused")


@commands.command()
def stop(run: RunId) -> None:
    """Stop a run and all that it started, whichever process owns it."""
    show(f"Run {run}: {service.stop_run(Park.find(), run).status}")


@commands.command()
def answer(
    request: Annotated[str | None, typer.Argument(metavar="REQUEST_OR_RUN", help="A request's or run's id.")] = None,
    reply: Annotated[str | None, typer.Argument(metavar="REPLY", help="A choice, or a question's answer.")] = None,
    comment: Annotated[str, typer.Option(help="A comment to go with a choice.")] = "",
    text: Annotated[str | None, typer.Option(help="Text to pass on instead of what was shown.")] = None,
    as_json: Json = False,
) -> None:
    """Answer a request and carry its run on. Alone, list what waits."""
    park = Park.find()
    if request is None:
        _show_pending(park, as_json)
        return
    found = service.find_request(park, request)
    if reply is None:
        raise UsageError(f"The reply is missing.\n{questions.describe(found)}\n{questions.how_to_answer(found)}")
    if text is not None and not found.choices:
        raise UsageError("--text edits what an approval passes on. Give a question's answer as REPLY.")

    def send() -> Run:
        return service.answer_request(park, found.id, reply, text=text, comment=comment)

    record = service.get_run(park, found.run).record
    if record.plan and record.owner is None:
        from agentpark.cli.attend import attend
        from agentpark.notebook.graph import GraphRun

        raise typer.Exit(attend(lambda: cast(GraphRun, send()), as_json=as_json))
    answered = send()
    if as_json:
        show_json(answered.to_json())
    say(f"Answered. Run {record.id} goes on {'in its own process' if record.owner else 'when its script is run'}.")


def _show_pending(park: Park, as_json: bool) -> None:
    pending = service.pending_requests(park)
    if as_json:
        show_json([request.to_json() for request in pending])
        return
    for request in pending:
        show(f"Run {request.run} of {request.graph}\n{questions.describe(request)}\n{questions.how_to_answer(request)}")
    if not pending:
        say("Nothing waits for an answer.")
