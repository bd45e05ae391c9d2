"""Runs the cases. Each is a run whose id follows from the graph's version and the case, so an eval resumes."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from agentpark.core.budget import checked, park_budgets, read_budget
from agentpark.core.contract import EVAL_PREFIX
from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.message import Message
from agentpark.engine.run import Run
from agentpark.notebook.graph import Graph, GraphRun
from agentpark.service.evals.cases import Case
from agentpark.service.evals.checks import complaints, judge
from agentpark.service.evals.results import Result, Score
from agentpark.store import Store
from agentpark.store.spending import Account, Spent

MOST_AT_ONCE = 256
_SHARED = ("nodes", "functions", "skills", "plugins", "providers")


class Evaluation:
    """`graphs` are the versions to compare. `budget` covers them all with their judging, earlier tries included."""

    def __init__(
        self,
        graphs: Sequence[Graph],
        cases: Sequence[Case],
        *,
        node: str | None = None,
        output: str | None = None,
        judge: str | None = None,
        judge_provider: str | None = None,
        budget: float | str | None = None,
        label: str = "",
    ) -> None:
        self._graphs, self._cases, self._node, self._output = graphs, cases, node, output
        self._criterion, self._provider, self._label = judge, judge_provider, label
        self._store = Store.of(graphs[0].park)
        self._budget = read_budget(given) if (given := checked(budget)) else park_budgets(graphs[0].park)["run"]
        self._lock = threading.Lock()
        self._active: dict[str, Run] = {}
        self._counted: dict[int, Spent] = {}
        self._spent = Spent()
        self._stopped = False
        for graph in graphs:
            if output:
                graph.outline.start_at(output)  # raises for a name that is no node
            for case in cases:
                graph.plan(case.input, node=node, set=_values(graph, case))  # a mistake shows before anything is spent

    def run(self, concurrency: int = 4, on_result: Callable[[Result], object] = lambda _: None) -> list[Score]:
        if not 1 <= concurrency <= MOST_AT_ONCE:
            raise UsageError(f"The concurrency is from 1 to {MOST_AT_ONCE}.")
        scores = [Score(graph.id, self._unstarted(graph)) for graph in self._graphs]
        for result in (result for score in scores for result in score.results):
            self._count(result.run)
        # Case by case, so that a budget that runs out leaves the versions with the same cases done.
        work = [
            (graph, case, score.results[number])
            for number, case in enumerate(self._cases)
            for graph, score in zip(self._graphs, scores, strict=True)
        ]
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                for future in as_completed([pool.submit(self._try, *each) for each in work]):
                    on_result(future.result())
            except BaseException:
                pool.shutdown(wait=False, cancel_futures=True)
                self._stop()
                raise
        return scores

    def _unstarted(self, graph: Graph) -> list[Result]:
        version, seen, results = _version_of(graph), Counter[str](), []
        for case in self._cases:
            what = _digest(graph.id, version, self._label, self._node, case.input, sorted(case.set.items()))
            seen[what] += 1  # a repeated case is another sample
            shown = self._store.payloads.clean("" if case.input is None else Message.of(case.input).text)
            results.append(Result(case.id, shown, run=f"{EVAL_PREFIX}{_digest(what, seen[what])}"))
        return results

    def _try(self, graph: Graph, case: Case, result: Result) -> Result:
        try:
            if self._may_go_on(result.run, result):
                with self._lock:
                    if self._stopped:
                        return result
                    id = result.run
                    run = self._active[id] = graph.start(
                        case.input, node=self._node, id=id, conversation=id, set=_values(graph, case)
                    )
                self._assess(run.wait(), case, result)
        except AgentParkError as error:
            result.status, result.reason = "error", str(error)
        finally:
            self._count(result.run)
            self._active.pop(result.run, None)
        result.reason = self._store.payloads.clean(result.reason)
        return result

    def _assess(self, run: GraphRun, case: Case, result: Result) -> None:
        result.usage, result.seconds = run.usage, _seconds_at_work(run)
        self._count(run.id)
        last = run[self._output] if self._output and self._output in run else None if self._output else run.result
        answer = last.record.result() if last is not None else None
        if run.status == "waiting":
            result.status, result.reason = "waiting", f"It asks a question. See `agentpark answer {run.id}`."
        elif run.status != "done":
            result.status, result.reason = "error", str(run.error or f"Its run is {run.status}.")
        elif answer is None:
            result.status, result.reason = "failed", "It gave no answer."
        else:
            result.answer = answer.text
            wrong = complaints(case, answer) or self._judged(case, answer, result)
            if wrong is not None:
                result.status, result.reason = "failed" if wrong else "passed", " ".join(wrong)

    def _judged(self, case: Case, answer: Message, result: Result) -> list[str] | None:
        """None if the budget has no room for it."""
        if not (criterion := "\nAnd: ".join(str(each) for each in (self._criterion, case.checks.get("judge")) if each)):
            return []
        id = f"{result.run}-{_digest(criterion, self._provider, answer.text)}"
        if not self._may_go_on(id, result):
            return None
        run = self._active[result.run] = Run("eval judge", id=id, conversation=id, park=self._store.park)
        try:
            return judge(run, case, answer, criterion, self._provider)
        finally:
            self._count(id)
            result.judging = run.usage

    def _may_go_on(self, id: str, result: Result) -> bool:
        if (known := self._store.runs.find(id)) and known.status == "done":
            return True
        budget, spent = self._budget, self._spent
        if budget.dollars is not None and budget.tokens is None and spent.unpriced_tokens:
            result.reason = "A model's price is unknown. Give its provider a price, or --budget a limit in tokens."
        elif any(most is not None and used >= most for most, used in zip(budget, spent, strict=False)):
            result.reason = f"The budget of {budget} is used up. Run it again with a higher --budget."
        return not (result.reason or self._stopped)

    def _count(self, id: str) -> None:
        if record := self._store.runs.find(id):
            with self._lock:
                before, now = self._counted.get(record.key, Spent()), self._store.spending.spent(Account(record.key))
                self._counted[record.key] = now
                self._spent = Spent(*(sum + new - old for sum, new, old in zip(self._spent, now, before, strict=True)))

    def _stop(self) -> None:
        with self._lock:
            self._stopped = True
        for run in list(self._active.values()):
            with suppress(AgentParkError):  # it has not begun
                run.stop()


def _values(graph: Graph, case: Case) -> dict[str, Any]:
    """A column's letter case need not be the variable's."""
    names = graph.notebook.definers
    folded = {name.lower(): name for name in names}
    return {name if name in names else folded.get(name.lower(), name): value for name, value in case.set.items()}


def _digest(*parts: object) -> str:
    return blake2b(repr(parts).encode(), digest_size=10).hexdigest()


def _version_of(graph: Graph) -> str:
    """Changes with the notebook, the files beside it that it names, and the park's tools, skills and providers."""
    root = graph.park.root
    sources, beside = [graph.notebook.snapshot.text], {*graph.path.parent.iterdir(), *graph.park.workspaces.glob("*")}
    beside = {file for file in beside if file.suffix == ".py" and file.is_file()} - {graph.path}
    for source in sources:
        named = sorted(file for file in beside if any(f"{mark}{file.stem}" in source for mark in "\"'/ "))
        beside -= set(named)
        sources += [file.read_text("utf-8", "replace") for file in named]
    files: list[Path] = [root / "agentpark.toml", root / "mcp.json"]
    files += sorted(file for name in _SHARED for file in (root / name).rglob("*") if "__pycache__" not in file.parts)
    return _digest(sources, [blake2b(file.read_bytes()).digest() for file in files if file.is_file()])


def _seconds_at_work(run: Run) -> float:
    """Without the time between a stop or a question and the resume."""
    seconds, since, seq = 0.0, None, 0
    while events := run.store.events.after(run.key, seq):
        for event in events:
            begins = event.kind == "run" and event.status == "running"
            seconds += event.time - since if since and not begins else 0
            since = event.time if begins or (since and event.kind != "run") else None
        seq = events[-1].seq
    return seconds
