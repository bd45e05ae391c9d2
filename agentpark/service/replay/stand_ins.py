"""What a replay puts in the place of models, tools, people and all else that costs money or changes the world."""

from __future__ import annotations

from typing import Any

from agentpark.capabilities.approval import Gate
from agentpark.capabilities.toolbox import Toolbox, describe_toolbox
from agentpark.capabilities.tools import Tool
from agentpark.core.contract import Ports
from agentpark.core.errors import AgentParkError, Skipped
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.step import Step
from agentpark.nodes._agent import Agent
from agentpark.service.replay.recording import Recording, ancestors, outputs_of

_TIMEOUT = "TimeoutError: It timed out"


class RecordedFailure(AgentParkError):
    retryable = False


class StandIns:
    """An execution's `replay`."""

    def __init__(self, recording: Recording) -> None:
        self._steps: dict[str, dict[str, Any]] = recording["steps"]
        self.replaced: set[str] = set()
        # What a timeout cut short left no outcome, so the step around it gives its own.
        cancelled = [path for path, step in self._steps.items() if step["status"] == "cancelled"]
        self._timed_out = {
            next((outer for outer in ancestors(path) if self._steps.get(outer, {}).get("status") == "failed"), None)
            for path in cancelled
        }
        self._timed_out |= {path for path, step in self._steps.items() if step.get("error", "").startswith(_TIMEOUT)}

    def replaces(self, step: Step) -> bool:
        node = step.node
        if step.path in self._timed_out or node.type_id == "gate" or step.arguments.given.get("across_runs"):
            return True
        if node.type_id == "tool":  # a pure one too, since it may read the web, files or memory
            return not node.is_container
        if node.type_id == "turn":  # an Agent's turn makes its request, and then asks for the outcome itself
            return not (isinstance(step.scope, Context) and type(step.scope.step.node) is Agent)
        return node.effect != "pure" and type(node) is not Agent

    def outcome(self, step: Step) -> Ports:
        was = self._steps.get(step.path, {})
        if was.get("type") != step.record.type:
            raise RecordedFailure(f"The recording has nothing for {step.path}, and a replay does not perform it.")
        if was["status"] == "skipped":
            raise Skipped
        if was["status"] != "done":
            raise RecordedFailure(was.get("error", f"It was {was['status']} in the recording."))
        return Ports(fired=outputs_of(was))

    def refusals(self, path: str) -> int:
        return int(self._steps.get(path, {}).get("request", {}).get("refused", 0))

    def was_blind(self, path: str) -> bool:
        return bool(self._steps.get(path, {}).get("request", {}).get("blind"))

    def toolbox(self, ctx: Context[Any]) -> Toolbox:
        """The agent's tools as they are now, with those of its MCP servers as recorded, so that none is started."""
        box = describe_toolbox(ctx.settings, ctx.park)
        specs = self._steps.get(f"{ctx.path}/turn", {}).get("request", {}).get("tools", ())
        for spec in specs if box.servers else ():
            box.tools.setdefault(spec["name"], _RecordedTool(spec, f"{ctx.path}/may {spec['name']}" in self._steps))
        return box


class _RecordedTool(Tool):
    def __init__(self, spec: dict[str, Any], gated: bool) -> None:
        self.name, self.description, self.parameters = spec["name"], spec["description"], spec["parameters"]
        self.effect, self.idempotent, self.gate = "pure", True, Gate() if gated else None


class _StandIn:
    """Passes for the node, but gives the recorded outcome."""

    def __init__(self, node: Node) -> None:
        self._node = node

    def __getattr__(self, name: str) -> Any:
        return getattr(self._node, name)

    async def run(self, ctx: Context[Any]) -> object:
        ctx.execution.replay.replaced.add(ctx.path)
        return ctx.execution.replay.outcome(ctx.step)


class ReplayedStep(Step):
    __slots__ = ()

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        if self.execution.replay.replaces(self):
            self.node = _StandIn(self.node)  # type: ignore[assignment]
