"""The headless driver: runs a notebook's cells, each when those that it depends on have settled."""

from __future__ import annotations

import asyncio
import itertools
import sys
import time
from collections import deque
from types import ModuleType

from agentpark.core.errors import NodeFailed, Skipped, Stopped
from agentpark.core.failure import Failure, without_engine_frames
from agentpark.engine.loop import engine, resolve
from agentpark.engine.naming import SITES
from agentpark.engine.port import Outcome, Port
from agentpark.engine.scope import Scope, Unsettled, current_scope
from agentpark.engine.step import Step
from agentpark.engine.threads import Interrupt, in_thread
from agentpark.engine.user_code import are_harmless_globals, rerun_until_settled, skip_signals
from agentpark.notebook.absent import Absent
from agentpark.notebook.cell_scope import CellScope
from agentpark.notebook.cells import Cell
from agentpark.notebook.elements import apply_values
from agentpark.notebook.marimo_internals import MarimoStopError, set_notebook_file
from agentpark.notebook.plan import Plan
from agentpark.notebook.reach import Reach
from agentpark.store.steps import StepRecord

_module_numbers = itertools.count()
skip_signals.add(MarimoStopError)


class Driver:
    """One pass over one notebook, in `scope`: a run's root, or a Subgraph's context. Used on the engine's loop."""

    def __init__(self, plan: Plan, scope: Scope) -> None:
        self.plan = plan
        self.scope = scope
        self.reach = Reach(plan)
        self.name_claims: dict[str, Cell] = {}
        self.cells: dict[Cell, CellScope] = {}
        notebook = plan.notebook
        self._module = ModuleType(f"agentpark_notebook_{next(_module_numbers)}")
        self._globals = vars(self._module)
        self._globals.update({"__file__": str(notebook.path), SITES: notebook.sites})
        self._parents_left = {cell: len(set(cell.parents.values())) for cell in notebook.cells}
        self._ready = deque(cell for cell in notebook.cells if not cell.parents)
        self._tasks: set[asyncio.Task[None]] = set()
        self._wake: asyncio.Future[None] | None = None
        self._errors: dict[int, BaseException] = {}
        self._has_values = bool(plan.settings or plan.page_values or plan.passwords)

    async def run(self) -> None:
        """Return when every cell has run or been skipped and all nodes have settled; raise a cell's error."""
        folder = str(self.plan.notebook.path.parent)
        if folder not in sys.path:
            sys.path.append(folder)  # last, so that a graph named like a library does not hide it
        set_notebook_file(str(self.plan.notebook.path))
        sys.modules[self._module.__name__] = self._module  # pydantic and dataclasses look classes up there
        try:
            while self._ready or self._tasks:
                while self._ready and not self.scope.closed:
                    self._begin(self._ready.popleft())
                if self.scope.closed:
                    raise Interrupt
                if self._tasks:
                    self._wake = engine.loop.create_future()
                    await self.scope.wait_for(self._wake)
            await self.scope.drain()
        finally:
            for task in self._tasks:
                task.cancel()
            del sys.modules[self._module.__name__]
        if self._errors:
            raise self._errors[min(self._errors)]
        needed = [scope for cell, scope in self.cells.items() if scope.feeds_downstream or self._holds_start(cell)]
        self.reach.check([scope.cause for scope in needed])

    def finished_steps(self) -> dict[str, Step]:
        steps = (step for cell in self.plan.notebook.cells for step in self.cells[cell].steps.values())
        return {step.path.removeprefix(self.scope.prefix): step for step in steps if step.status == "done"}

    def _begin(self, cell: Cell) -> None:
        scope = self.cells[cell] = CellScope(self, cell)
        self.scope.enter(scope)
        stopped = [self.cells[parent] for parent in cell.parents.values() if self.cells[parent].stopped]
        awaited = self._inherit(scope)
        if cell.text.is_disabled or (stopped and not self._runs_below_stopped(cell)):
            self._stop(scope, next((parent.cause for parent in stopped if parent.cause), None))
            return
        quick = cell.quick_globals is not None and are_harmless_globals(cell.quick_globals, self._globals)
        if quick and not awaited and self._run_at_once(scope):
            return
        if not quick:  # quick code needs no wait: a node waits for its own inputs, and a read starts it over
            awaited += [value._outcome for name in cell.parents if isinstance(value := self._globals.get(name), Port)]
        task = self.scope.execution.spawn(scope, self._run_later(scope, awaited, on_loop=quick or cell.is_async))
        self._tasks.add(task)

    def _inherit(self, scope: CellScope) -> list[Outcome]:
        """Note what a cell takes from a run's start, and list the nodes behind the plain values that it uses."""
        awaited: list[Outcome] = []
        for name, parent in scope.cell.parents.items():
            value, theirs = self._globals.get(name), self.cells[parent]
            if isinstance(value, Port) and not theirs.stopped:
                scope.feeds_downstream |= value._outcome in self.reach.downstream
            elif name:
                awaited += theirs.open
                if theirs.feeds_downstream:
                    scope.is_downstream = scope.feeds_downstream = True
        return awaited

    def _runs_below_stopped(self, cell: Cell) -> bool:
        setup = self.plan.notebook.setup
        if setup and self.cells[setup].stopped:
            return False
        takes_message = self._holds_start(cell) and self.plan.input is not None and self.reach.is_partial
        return takes_message or any(node.kind.is_join for node in self.plan.notebook.outline.nodes_of[cell])

    def _holds_start(self, cell: Cell) -> bool:
        start = self.plan.notebook.outline.nodes.get(self.plan.start or "")
        return start.cell is cell if start else self.plan.start in cell.defs

    def _run_at_once(self, scope: CellScope) -> bool:
        token = current_scope.set(scope)
        try:
            exec(scope.cell.code, self._globals)
        except Unsettled:
            return False
        except Exception as error:
            self._end(scope, error)
        else:
            self._end(scope, None)
        finally:
            current_scope.reset(token)
        return True

    async def _run_later(self, scope: CellScope, awaited: list[Outcome], *, on_loop: bool) -> None:
        code, raised = scope.cell.code, None
        try:
            for step in awaited:
                if isinstance(step, Step):
                    await step.settling(scope)
            if on_loop:
                await rerun_until_settled(scope, lambda: eval(code, self._globals))
            else:
                await in_thread(exec, code, self._globals)
        except BaseException as error:
            raised = error
        self._tasks.discard(asyncio.current_task())
        if not scope.closed:
            self._end(scope, raised)
        if self._wake:
            resolve(self._wake)

    def _end(self, scope: CellScope, error: BaseException | None) -> None:
        if error is None and self._has_values:
            try:
                apply_values(self.plan, scope.cell.defs, self._globals)
            except Exception as refused:
                error = refused
        if error is None:
            self._release_children(scope.cell)
        elif isinstance(error, Skipped | MarimoStopError | Stopped):
            self._stop(scope, None)
        elif isinstance(error, NodeFailed) and self._is_ours(error.outcome):
            self._stop(scope, error.outcome)  # type: ignore[arg-type]
        else:
            self._stop(scope, self._fail(scope.cell, error))

    def _is_ours(self, outcome: object) -> bool:
        return outcome.execution is self.scope.execution if isinstance(outcome, Step) else outcome is not None

    def _fail(self, cell: Cell, error: BaseException) -> Outcome:
        outcome = Outcome(f"cell at line {cell.line}", "failed")
        outcome.failure = Failure.of(error, str(self.plan.notebook.path), cell.line)
        outcome.exception = without_engine_frames(error)
        self._errors[cell.index] = outcome.why_not("")
        self._record(outcome.path, "cell", outcome)
        return outcome

    def _stop(self, scope: CellScope, cause: Outcome | None) -> None:
        scope.stopped, scope.cause = True, cause
        self._globals.update({name: Absent(name, cause) for name in scope.cell.defs})
        for node in self.plan.notebook.outline.nodes_of[scope.cell]:
            if self.scope.prefix + node.name not in scope.steps:
                self._record(node.name, node.kind.type_id, Outcome(node.name, "skipped"))
        self._release_children(scope.cell)

    def _record(self, name: str, type_id: str, outcome: Outcome) -> None:
        """Journal what never became a step, so that every surface can show it."""
        execution, path = self.scope.execution, self.scope.prefix + name
        was = execution.store.steps.get(execution.record.key, path) if self.scope.replaying else None
        if not (was and was.started):
            record = StepRecord(
                execution.store.payloads, execution.record.key, path, execution.next_position(), type_id, outcome.status
            )
            record.ended, record.error = time.time(), outcome.failure
            execution.save(record)

    def _release_children(self, cell: Cell) -> None:
        for child in cell.children:
            self._parents_left[child] -= 1
            if not self._parents_left[child]:
                self._ready.append(child)
