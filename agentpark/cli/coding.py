"""Commands for coding pipelines."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from agentpark.cli.options import Json, RunId, command_line
from agentpark.cli.terminal import excerpt, say, show, show_json, show_table
from agentpark.core.park import Park
from agentpark.service import runs

commands = typer.Typer()
TaskId = Annotated[str, typer.Argument(metavar="TASK", help="A task's id, as `tasks` lists it.")]


@commands.command()
def plan(
    goal: Annotated[str, typer.Argument(metavar="GOAL", help="What is to be built.")],
    repo: Annotated[Path, typer.Option(metavar="DIR", help="The git repository.")] = Path(),
    name: Annotated[str | None, typer.Option(help="The new graph's name.")] = None,
    agent: Annotated[str, typer.Option(help="Who does the tasks: claude, codex or gemini.")] = "claude",
    check: Annotated[str | None, typer.Option(help="A command that each task has to pass.")] = None,
    provider: Annotated[str | None, typer.Option(help="The provider that plans.")] = None,
) -> None:
    """Have a model split a goal into coding tasks, and write them as a notebook."""
    from agentpark.service.breakdown import plan_pipeline

    file = plan_pipeline(Park.find(), goal, repo, name=name, agent=agent, check=check, provider=provider, notice=say)
    show(str(file.path))
    say(f"Review it with `{command_line('edit', file.path.stem)}`, then `{command_line('run', file.path.stem)}`.")


@commands.command()
def tasks(
    task: Annotated[str | None, typer.Argument(metavar="TASK", help="Show this task's log and diff.")] = None,
    run: Annotated[str | None, typer.Option(help="List only this run's tasks.")] = None,
    clean: Annotated[bool, typer.Option("--clean", help="Remove merged and discarded tasks' worktrees.")] = False,
    as_json: Json = False,
) -> None:
    """List coding tasks, show one, or clean up."""
    from agentpark.service import coding

    park = Park.find()
    if clean and (task or run):
        raise typer.BadParameter("--clean takes all merged and discarded tasks. Name no task or run.")
    if clean:
        outcomes = coding.clean_up(park)
        show_json(outcomes) if as_json else show_table(outcomes.items() or [("There is nothing to clean up.",)])
    elif task:
        one = coding.get_task(park, task)
        show_json(one) if as_json else show(f"{one['status']}: {one['worktree']}\n\n{one['log']}\n{one['diff']}")
    elif as_json:
        show_json(coding.list_tasks(park, run=run))
    else:
        found = coding.list_tasks(park, run=run)
        rows = [(one["id"], one["run"], one["node"], one["status"], excerpt(one["summary"])) for one in found]
        show_table([("TASK", "RUN", "NODE", "STATUS", "SUMMARY"), *rows]) if rows else say("There are no coding tasks.")


@commands.command()
def follow_up(task: TaskId, note: Annotated[str, typer.Argument(metavar="NOTE")], as_json: Json = False) -> None:
    """Send a finished task a note, in the same session. The nodes after it run again."""
    from agentpark.cli.attend import attend
    from agentpark.service import coding

    raise typer.Exit(attend(lambda: coding.follow_up(Park.find(), task, note), as_json=as_json))


@commands.command()
def merge(
    task: TaskId, into: Annotated[str | None, typer.Option(help="The branch; else the one it began on.")] = None
) -> None:
    """Merge a task's branch. Uncommitted work is left as it is."""
    from agentpark.service.coding import merge_task

    merged = merge_task(Park.find(), task, into)
    show(f"Merged into {merged['branch']} at {merged['commit'][:10]}.")


@commands.command()
def discard(task: TaskId) -> None:
    """Give a task's work up. The next `tasks --clean` removes it."""
    from agentpark.service.coding import discard_task

    discard_task(Park.find(), task)
    show(f"Task {task}: discarded")


@commands.command()
def context(
    run: RunId,
    key: Annotated[str | None, typer.Argument(metavar="KEY")] = None,
    value: Annotated[str | None, typer.Argument(metavar="VALUE", help="Set the key to this text.")] = None,
) -> None:
    """Show a run's shared context as JSON, or set a key in it."""
    from agentpark.core.errors import not_found

    if key is not None and value is not None:
        runs.set_context(Park.find(), run, key, value)
    shared = runs.get_context(Park.find(), run)
    if key is not None and key not in shared:
        raise not_found(f"key in run {run}", key, shared)
    show_json(shared if key is None else shared[key])
