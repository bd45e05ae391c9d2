"""The tool calls of one model turn, run side by side."""

from __future__ import annotations

from dataclasses import replace

from agentpark.capabilities.results import FOR_THE_MODEL
from agentpark.capabilities.tools import Tool
from agentpark.core.errors import not_found
from agentpark.core.message import Message, Text, ToolCall
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.nodes._agent.settings import AgentSettings
from agentpark.nodes._agent.steps import start_gate, start_tool
from agentpark.providers import Turn

MOST_CALLS = 128
MOST_PICTURES = 8


class Calls:
    def __init__(self, ctx: Context[AgentSettings], tools: dict[str, Tool], calls: list[ToolCall]) -> None:
        self._ctx = ctx
        most = ctx.settings.max_result_chars
        self._limit = min(most, 2 * most // min(len(calls), MOST_CALLS))
        self._calls = [_admitted(call, position, tools) for position, call in enumerate(calls)]
        self._gates = [
            start_gate(ctx, tools[call.name], call) if call.status == "requested" else None for call in self._calls
        ]
        self._steps = [
            start_tool(ctx, tools[call.name], call, self._limit, gate) if call.status == "requested" else None
            for call, gate in zip(self._calls, self._gates, strict=True)
        ]

    async def wait(self) -> None:
        for step in self._steps:
            if step is not None:
                await step.failed

    def results(self) -> Turn:
        """Every call with what came of it. One that has not ended counts as cancelled."""
        return Turn("tool", Message(*map(self._ended, self._calls, self._gates, self._steps)))

    def pictures(self) -> Message | None:
        """The images in the results, as the message that shows them. Few services take one as a tool's result."""
        results = [step._outcome.outputs[""] for step in self._steps if step is not None and step.status == "done"]
        screens = [result for result in results if FOR_THE_MODEL in result.parts]
        files = list(dict.fromkeys(file for result in results if result not in screens[:-1] for file in result.files))
        if not files:
            return None
        shown = files[-MOST_PICTURES:]
        more = f" Left out for room: the {len(files) - len(shown)} before them." if shown != files else ""
        said = f"[The newest pictures from your tools: {', '.join(file.name for file in shown)}.{more}]"
        return Message(Text(said), *shown, *([FOR_THE_MODEL] if screens else []))

    def _ended(self, call: ToolCall, gate: Node | None, step: Node | None) -> ToolCall:
        if step is None:
            return call
        mask = self._ctx.park.secrets.mask  # a replayed step comes with its secrets put back
        if step.status == "done":
            return replace(call, status="done", result=mask(step._outcome.outputs[""].text))
        if error := step.error or (gate.error if gate is not None else None):
            return replace(call, status="failed", result=mask(error.message)[: self._limit])
        if gate is not None and gate.status != "done":
            return replace(call, status="cancelled", result="It was stopped before it was approved, and did not run.")
        if step.status == "skipped":
            return replace(call, status="skipped", result="It gave no result, and may or may not have taken effect.")
        return replace(call, status="cancelled", result="It was stopped, and may or may not have taken effect.")


def _admitted(call: ToolCall, position: int, tools: dict[str, Tool]) -> ToolCall:
    if call.status != "requested":
        return call
    if position >= MOST_CALLS:
        return replace(call, status="failed", result=f"It was not run: make at most {MOST_CALLS} calls at once.")
    if call.name not in tools:
        return replace(call, status="failed", result=str(not_found("tool", call.name[:100], tools)))
    return call
