"""The commands that record, replay and evaluate."""

from __future__ import annotations

import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from agentpark.cli.options import GraphName, Json, RunId, command_line
from agentpark.cli.terminal import excerpt, is_terminal, say, show, show_json, show_table, stdout_kept_clean
from agentpark.core.errors import UsageError
from agentpark.core.park import Park

commands = typer.Typer()
_MOST_LISTED = 30


@commands.command()
def record(
    run: RunId,
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="In recordings/ if left out.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Write over the file.")] = False,
) -> None:
    """Save a run as a test."""
    from agentpark.service.replay.files import record_run

    show(str(record_run(Park.find(), run, file, replace=replace)))
    say(f"Secrets are masked, but it holds the run's text: read it before you share it. Try: {command_line('test')}")


@commands.command("test")
def replay(
    names: Annotated[list[str] | None, typer.Argument(metavar="[RECORDING]...", help="All if left out.")] = None,
    as_json: Json = False,
) -> None:
    """Replay recorded runs offline, and show the first step that differs."""
    from agentpark.service.replay.files import find_recordings

    park, reports = Park.find(), []
    if not (files := find_recordings(park, *names or ())):
        raise UsageError("There are no recordings. Make one with `agentpark record RUN`.")
    for file in files:
        with stdout_kept_clean():
            reports.append(report := _replayed(park, file))
        if not as_json:
            show(f"{report['status']:7} {file.stem}\n{report['message']}".strip())
    if as_json:
        show_json(reports)
    raise typer.Exit(any(report["status"] in ("failed", "error") for report in reports))


def _replayed(park: Park, file: Path) -> dict[str, Any]:
    from agentpark.service.replay.replay import OfAScript, replay_graph

    try:
        difference = replay_graph(park, file).difference
    except UsageError as error:
        status = "skipped" if isinstance(error, OfAScript) else "error"
        return {"file": str(file), "status": status, "message": str(error), "difference": None}
    found = {"message": str(difference or ""), "difference": difference and asdict(difference)}
    return {"file": str(file), "status": "failed" if difference else "passed", **found}


@commands.command("eval")
def evaluate(
    graph: GraphName,
    cases: Annotated[Path, typer.Argument(metavar="CASES", help="A CSV or JSONL file with the column `input`.")],
    against: Annotated[str | None, typer.Option(metavar="GRAPH", help="An older version to compare with.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="TEXT", help="What a model checks in each answer.")] = None,
    judge_provider: Annotated[str | None, typer.Option(metavar="ID", help="The provider that judges.")] = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="The node that takes the input.")] = None,
    output: Annotated[str | None, typer.Option(metavar="NAME", help="The node whose result is checked.")] = None,
    concurrency: Annotated[int, typer.Option(help="How many cases run at once.")] = 4,
    budget: Annotated[str | None, typer.Option(metavar="AMOUNT", help="Dollars or tokens, for all cases.")] = None,
    label: Annotated[str, typer.Option(metavar="TEXT", help="A new label runs all cases afresh.")] = "",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write each case's result as CSV.")] = None,
    as_json: Json = False,
) -> None:
    """Run a graph on many cases, and score it. The same command again resumes."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from agentpark.notebook.graph import Graph
    from agentpark.service.evals.cases import read_cases
    from agentpark.service.evals.evaluation import Evaluation
    from agentpark.service.evals.results import changes, export_csv

    found, ignored = read_cases(cases)
    if out and out.exists() and out.samefile(cases):
        raise UsageError("--out would write over the cases. Name another file.")
    if ignored:
        say(f"Columns that are not used: {', '.join(ignored)}.", "yellow")
    if not (judge or any(case.checks for case in found)):
        say("No case has a check, so each passes if it gives an answer.", "yellow")
    graphs = [Graph.load(name) for name in (graph, against) if name]
    if against and graphs[0].id == graphs[1].id:
        raise UsageError("--against names the same graph. Give a copy of the older version.")
    evaluation = Evaluation(
        graphs, found, node=node, output=output, judge=judge, judge_provider=judge_provider, budget=budget, label=label
    )
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task("Cases", total=len(found) * len(graphs))
    with stdout_kept_clean(), bar if is_terminal(sys.stderr) else nullcontext():
        scores = evaluation.run(concurrency, lambda _: bar.advance(task))
    report: dict[str, Any] = {
        "versions": [score.to_json() for score in scores],
        **(changes(*scores) if against else {}),
    }
    if out:
        export_csv(scores, out)
    (show_json if as_json else _show_report)(report)
    newest = report["versions"][0]
    unfinished = any(version["unfinished"] for version in report["versions"])
    raise typer.Exit(3 if unfinished else int(newest["passed"] < newest["total"]))


def _show_report(report: dict[str, Any]) -> None:
    wrong = [case for case in report["versions"][0]["cases"] if case["status"] != "passed"]
    for case in wrong[:_MOST_LISTED]:
        answer = f" It said: {excerpt(case['answer'])}" if case["answer"] else ""
        show(f"{case['status']:7} {excerpt(case['case'], 30)}: {excerpt(case['reason'], 200)}{answer}")
    if len(wrong) > _MOST_LISTED:
        show(f"And {len(wrong) - _MOST_LISTED:,} more, which --out and --json list.")
    rows = [
        (
            version["graph"],
            f"{version['passed']}/{version['total']} ({version['pass_rate']:.0%})",
            f"{version['usage']['total_tokens']:,}",
            *("unknown" if (cost := version[of]["cost"]) is None else f"${cost:.4f}" for of in ("usage", "judging")),
            "" if version["median_seconds"] is None else f"{version['median_seconds']:.2f} s",
        )
        for version in report["versions"]
    ]
    show_table([("GRAPH", "PASSED", "TOKENS", "COST", "JUDGING", "MEDIAN TIME"), *rows])
    for change in ("fixed", "broken"):
        if report.get(change):
            show(f"{change.capitalize()}: {', '.join(report[change])}")
