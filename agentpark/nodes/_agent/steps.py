"""The steps inside an Agent. Each is journaled by itself, so a resume repeats none that finished."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

from agentpark.capabilities.results import FOR_THE_MODEL, told_to_model
from agentpark.capabilities.tools import Tool
from agentpark.core.contract import RESULT, Effect
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message, Text, ToolCall
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.nodes._agent.gate import admit

Work = Callable[[Context[Any]], Awaitable[object]]


class InnerStep(Node):
    """Its work is code and not a setting, so the history behind a turn never reaches the journal."""

    __slots__ = ("_work",)

    def __init__(self, agent: Context[Any], name: str, work: Work, *inputs: Message, **settings: Any) -> None:
        self._port, self._work = RESULT, work
        self._join_run(inputs, settings, agent.step.origin._replace(name=name))  # errors point at the Agent's line

    async def run(self, ctx: Context[Any]) -> object:
        return await self._work(ctx)


class ModelTurn(InnerStep):
    type_id = "turn"
    effect = "paid"
    __slots__ = ()


class GateStep(InnerStep):
    type_id = "gate"
    effect = "pure"
    __slots__ = ()


@cache
def _tool_step(effect: Effect, idempotent: bool, delegates: bool) -> type[InnerStep]:
    declared = {"type_id": "tool", "effect": effect, "idempotent": idempotent, "is_container": delegates}
    return type("ToolStep", (InnerStep,), declared)


def start_gate(agent: Context[Any], tool: Tool, call: ToolCall) -> Node | None:
    """Every call of a gated tool gets one, so that a resume names them alike whatever has been allowed since."""
    if tool.gate is None:
        return None
    step = GateStep(agent, f"may {tool.name}", partial(admit, agent, tool.gate, call))
    step._outcome.use_failed_port()
    return step


def start_tool(agent: Context[Any], tool: Tool, call: ToolCall, limit: int, gate: Node | None) -> Node:
    async def work(ctx: Context[Any]) -> Message:
        ctx.in_body = True  # an agent that a tool makes starts afresh
        result = await tool.call(call.args, ctx)
        pictures = [file for file in result.files if file.kind == "image" and file.is_local]
        needed = [FOR_THE_MODEL] if FOR_THE_MODEL in result.parts else []
        return Message(Text(await told_to_model(result, limit, ctx.store)), *pictures, *needed)

    shown = agent.park.secrets.mask(f"{call.name} {dumps(call.args, spaced=True)}")[:300]
    step_type = _tool_step(tool.effect, tool.idempotent or agent.settings.idempotent, tool.delegates)
    step = step_type(agent, tool.name, work, Message(Text(shown), call), after=gate)
    step._outcome.use_failed_port()  # its failure is the model's to deal with
    return step
