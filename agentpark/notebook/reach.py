"""Which nodes a run reaches from its start, and what the others give in place of running."""

from __future__ import annotations

from agentpark.core.errors import UsageError
from agentpark.core.failure import Failure
from agentpark.engine.fingerprint import code_of
from agentpark.engine.port import Outcome
from agentpark.engine.step import Step, broken
from agentpark.notebook.plan import Plan


class NoEarlierResult(Outcome):
    """The cause of a skip upstream of the start. It matters only if the run needs that node."""

    def __init__(self, name: str, base: str | None = None) -> None:
        super().__init__(name, "failed")
        self.failure = Failure(
            f"{name} did not finish in run {base}. Resume that run, or retry from {name}."
            if base
            else f"{name} has no earlier result. Run the graph from its trigger first."
        )


class Reach:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        start = plan.notebook.outline.nodes.get(plan.start or "")
        self.is_partial = plan.start is not None and (plan.only or not (start and start.kind.is_trigger))
        self.downstream: set[Outcome] = set()  # the start and its descendants, in a partial run
        self._start: Step | None = None

    def admit(self, step: Step, name: str, *, cell_is_downstream: bool) -> None:
        plan = self._plan
        if name == plan.start:
            self._start, step.replaced_input = step, plan.input
            self.downstream.add(step)
        elif name in plan.reuse:
            step.stand_in = lambda step: _reuse(step, plan.reuse[name])
        elif not self.is_partial:
            if step.node.is_trigger and plan.start is not None:
                step.stand_in = _skip
        elif cell_is_downstream or self._is_fed_from_start(step) or _is_failure_to_retry(step):
            self.downstream.add(step)
            step.stand_in = _leave_out if plan.only else None
        else:
            step.stand_in = _last_result

    def _is_fed_from_start(self, step: Step) -> bool:
        arguments = step.arguments
        ports = [*arguments.sources, *arguments.gates, *(port for code in code_of(arguments) for port in code.ports)]
        return any(port._outcome in self.downstream for port in ports)

    def check(self, causes: list[Outcome | None]) -> None:
        """Refuse to call a run done that could not do what it was started for."""
        for cause in (*causes, *(step.cause for step in self.downstream)):
            if isinstance(cause, NoEarlierResult):
                raise UsageError(str(cause.failure))
        if self._plan.start and self._start is None and self.is_partial and not any(causes):
            raise UsageError(
                f"`{self._plan.start}` made no node in this run. Start at a node whose cell is not stopped."
            )


def _is_failure_to_retry(step: Step) -> bool:
    """A failure that was taken over from the base run is tried again when this run is resumed."""
    base = step.execution.base
    was = step.execution.store.steps.get(base, step.path) if base and step.scope.retry_before else None
    return bool(was and was.status == "failed" and not was.handled)


def _skip(step: Step) -> bool:
    step.settle("skipped")
    return True


def _leave_out(step: Step) -> bool:
    step.settle("stale")
    return True


def _reuse(step: Step, run: int) -> bool:
    if step.skip_if_unfed():
        return True
    was = step.execution.store.steps.get(run, step.path)
    if was and was.status == "done":
        step.reuse(was)
    return step.status == "done"


def _last_result(step: Step) -> bool:
    causes = [broken(port._outcome) for port in step.unfed_by()]
    if not all(isinstance(cause, NoEarlierResult) for cause in causes):
        return step.skip_if_unfed()  # its branch was not taken
    store, run, base = step.execution.store, step.execution.record, step.execution.base
    was = store.steps.get(base, step.path) if base else store.steps.last(run.graph, run.conversation, step.path)
    status = was.status if was and was.type == step.node.type_id else None
    if was and status == "done":
        step.reuse(was)
    elif was and status == "failed":
        step.failure = step.record.error = was.error
        step.record.origin = was.origin or was.run
        step.settle("failed")
    elif (status == "skipped" and not causes) or (step.node.is_trigger and step.node.type_id != "basic_trigger_node"):
        step.settle("skipped")
    elif not causes and step.node.effect == "pure" and not step.node.is_container:
        return False  # it costs nothing to make one
    else:
        step.cause = causes[0] if causes else NoEarlierResult(step.path, store.runs.by_key(base).id if base else None)
        step.settle("skipped")
    return True
