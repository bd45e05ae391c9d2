"""`Graph`: a notebook that plain Python can run, and the runs that it makes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

from agentpark.capabilities.nested import nested_tool
from agentpark.core.budget import checked
from agentpark.core.contract import OWNER
from agentpark.core.errors import Conflict, UsageError
from agentpark.core.message import Message
from agentpark.core.park import Park, PathLike
from agentpark.engine.execution import Execution
from agentpark.engine.function import FunctionNode
from agentpark.engine.results import NodeResult
from agentpark.engine.run import Run, open_record
from agentpark.notebook.cells import Notebook
from agentpark.notebook.elements import split_off_passwords
from agentpark.notebook.headless import Driver
from agentpark.notebook.outline import Outline
from agentpark.notebook.plan import Plan
from agentpark.notebook.subgraph import Subgraph
from agentpark.store import Store
from agentpark.store.requests import Request
from agentpark.store.runs import RunRecord


class GraphRun(Run):
    """A run of a notebook. Its source is in the journal, so any process can carry it on."""

    _passwords: Mapping[str, Any] = {}

    @property
    def plan(self) -> Plan:
        return Plan.load(self.store, self.record.plan or "")

    @property
    def is_under_way(self) -> bool:
        if (status := self.status) == "interrupted":  # its queue's next worker takes it up
            return self._execution is None and not may_run_here(self.store, self.plan)
        return status in ("queued", "running")

    @property
    def result(self) -> NodeResult | None:
        """The graph's answer: of the nodes that finished and feed no other, the last in the file."""
        steps = self.store.steps.top(self.key)
        finished = [step.path for step in steps if step.status == "done" and not step.origin]
        plan = self.plan
        name = plan.start if plan.only and plan.start in finished else plan.notebook.outline.last_of(finished)
        return self[name] if name else None

    def resume(self, *, set: Mapping[str, Any] | None = None, source: Notebook | bool = False) -> Self:
        """Carry it on in this process, and return at once. A failed or stopped run tries its failures again.

        It goes on from the source that it began with or, with `source=True`, from the file as it is now.
        """
        if self.status == "done":
            return self
        plan = self.plan
        if source:
            plan.notebook = Notebook.load(plan.notebook.path) if source is True else source
        values, passwords = split_off_passwords(plan.notebook, dict(set or {}))
        plan.settings |= values
        plan.passwords |= {**self._passwords, **passwords}
        plan.require_passwords()
        record = self.store.runs.claim(self.key, plan=plan.save(self.store) if source or values else None)
        self.store.steps.forget_cell_failures(record.key)
        if self._execution or may_run_here(self.store, plan):
            self._execute(record, plan, resumed=True)
        else:
            self.store.write(lambda: self.store.runs.release(record.key, "queued"), sync=True)
        return self

    def answer_request(
        self, request: Request, reply: str | bool, *, text: str | None = None, comment: str = ""
    ) -> Self:
        super().answer_request(request, reply, text=text, comment=comment)
        if (record := self.record).owner is None and record.ended is None:
            with suppress(Conflict):  # another process got there first
                self.resume()
        return self

    def _execute(self, record: RunRecord, plan: Plan, *, resumed: bool) -> None:
        self._passwords = plan.passwords
        for name, value in plan.passwords.items():
            self.store.park.secrets.declare_field(name, value)
        self._execution = Execution(self.store, record, resumed=resumed)
        self._execution.replaces_turns, self._execution.base = plan.replaces, plan.base
        self._execution.start(lambda root: Driver(plan, root).run())


def may_run_here(store: Store, plan: Plan) -> bool:
    """Not if its graph asks for certain workers of a cluster. A password is never stored, so it cannot reach those."""
    return bool(plan.passwords) or not store.has_queue_for(store.park.graph_id(plan.notebook.path))


def start_plan(
    park: Park,
    plan: Plan,
    *,
    id: str | None = None,
    conversation: str | None = None,
    own: bool = True,
    budget: float | str | None = None,
) -> GraphRun:
    """Record a run and, if it is to be this process's `own`, start it. A known id gives that run, as it is."""
    store, budget = Store.of(park), checked(budget)
    start = plan.notebook.outline.nodes.get(plan.start or "")
    is_message = plan.input is not None and not (start and start.kind.is_trigger)
    record, is_new = open_record(
        store,
        park.graph_id(plan.notebook.path),
        id,
        conversation=conversation or OWNER,
        kind="notebook",
        plan=plan.save(store),
        ordered=is_message or conversation is not None,
        own=own,
    )
    if record.kind != "notebook":
        raise UsageError(f"Run {record.id} belongs to a script. Choose another id.")
    store.spending.set_run_budget(record.key, budget)
    run = GraphRun.of(store, record)
    if is_new and own:
        run._execute(record, plan, resumed=False)
    return run


def open_run(id: str, park: Park | PathLike | None = None) -> Run:
    """The run with this id, whichever process started it."""
    store = Store.of(Park.find(park))
    return run_of(store, store.runs.get(id))


def run_of(store: Store, record: RunRecord) -> Run:
    return (GraphRun if record.plan else Run).of(store, record)


class Graph:
    """A notebook as it was when it was loaded."""

    def __init__(self, notebook: Notebook, park: Park) -> None:
        self.notebook = notebook
        self.park = park
        self.path = notebook.path
        self.id = park.graph_id(notebook.path)

    @classmethod
    def load(cls, graph: PathLike, park: Park | PathLike | None = None) -> Graph:
        """Read a graph by its name in workspaces/, or by its path. None of it is executed."""
        found = Park.find(park, near=Path(graph) if Path(graph).is_file() else None)
        return cls(Notebook.load(found.graph_path(graph)), found)

    @property
    def outline(self) -> Outline:
        return self.notebook.outline

    def plan(self, input: object = None, *, node: str | None = None, set: Mapping[str, Any] | None = None) -> Plan:
        values, passwords = split_off_passwords(self.notebook, dict(set or {}))
        start = self.outline.start_at(node, has_input=input is not None)
        return Plan(self.notebook, start, None if input is None else Message.of(input), values, passwords=passwords)

    def start(
        self,
        input: object = None,
        *,
        node: str | None = None,
        id: str | None = None,
        conversation: str | None = None,
        set: Mapping[str, Any] | None = None,
        budget: float | str | None = None,
    ) -> GraphRun:
        """Start a run at `node`, or at the graph's trigger, and return at once. A known `id` resumes that run.

        `set` gives `mo.ui` elements their values, by variable. Runs in a named `conversation` go in order.
        """
        store, plan = Store.of(self.park), self.plan(input, node=node, set=set)
        begin = partial(start_plan, self.park, plan, id=id, conversation=conversation, budget=budget)
        if may_run_here(store, plan):
            run = begin()
            has_begun = run._execution is not None
        else:  # in one transaction, so that no worker takes it before it has its budget
            run, has_begun = store.write(lambda: (made := begin(own=False), made.status == "queued"), sync=True)
        if not has_begun:
            with suppress(Conflict):  # it is running already
                run.resume(set=plan.passwords)
        return run

    def run(
        self,
        input: object = None,
        *,
        node: str | None = None,
        id: str | None = None,
        conversation: str | None = None,
        set: Mapping[str, Any] | None = None,
        budget: float | str | None = None,
    ) -> GraphRun:
        """Like `start`, but return when the run has ended or waits for a person. Ctrl-C stops it."""
        run = self.start(input, node=node, id=id, conversation=conversation, set=set, budget=budget)
        try:
            return run.wait()
        except BaseException:
            is_running_here = run._execution and not run._execution.frozen
            if is_running_here or (run._execution is None and run.store.has_queue_for(self.id)):
                run.stop()
            raise

    def as_tool(self, description: str, *, name: str | None = None) -> type[FunctionNode]:
        """This graph as a tool for an Agent. The model's `task` goes to its trigger."""

        def start(task: str) -> Subgraph:
            return Subgraph(task, graph=self.path, name="graph")

        return nested_tool(name or self.path.stem, description, start, "external", self.notebook.snapshot)

    def __repr__(self) -> str:
        return f"<Graph {self.id}>"
