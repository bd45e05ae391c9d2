"""A node's result as the journal has it, for any process to read."""

from __future__ import annotations

from typing import Any

from agentpark.core.contract import FAILED, RESULT, NodeState
from agentpark.core.failure import Failure
from agentpark.core.jsonio import loads
from agentpark.core.usage import Usage
from agentpark.engine.port import Outcome, Port
from agentpark.store import Store
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord


def status_in(run: RunRecord, step: StepRecord) -> NodeState:
    """A step's state, allowing for an owner that died and could not say so."""
    if step.status == "running" and run.status == "interrupted":
        return "unknown" if step.risky else "queued"
    return step.status


def step_to_json(run: RunRecord, step: StepRecord) -> dict[str, Any]:
    result = step.result()
    data = result and result.data_part
    return {
        "status": status_in(run, step),
        "text": result and result.text,
        "data": loads(data.json) if data else None,
        "error": str(step.error) if step.error_ref else None,
    }


class NodeResult(Port):
    """What `run[name]` gives: it reads like the node, and never waits."""

    def __init__(self, store: Store, run: RunRecord, record: StepRecord) -> None:
        outcome = Outcome(record.path, status_in(run, record))
        outcome.outputs, outcome.failure = record.outputs(reveal=True), record.error
        super().__init__(outcome, RESULT if RESULT in outcome.outputs else next(iter(outcome.outputs), RESULT))
        self._store = store
        self.record = record

    @property
    def status(self) -> NodeState:
        return self._outcome.status

    @property
    def error(self) -> Failure | None:
        return self._outcome.failure

    @property
    def usage(self) -> Usage:
        return self._store.steps.usage(self.record.run, self.record.path)

    def __getitem__(self, port: str | int) -> Port:
        return Port(self._outcome, str(port))

    def __getattr__(self, port: str) -> Port:
        if port in self._outcome.outputs or port in (FAILED, "approved", "rejected", "done", "exhausted"):
            return self[port]
        raise AttributeError(f"{self._outcome.path} has no `{port}`. A port that may not have fired is [{port!r}].")

    def __repr__(self) -> str:
        return f"<result of {self._outcome.path}: {self.status}>"
