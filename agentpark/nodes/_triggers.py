"""Nodes at which a run can start."""

from __future__ import annotations

from typing import Any

from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.node import Node


class Trigger(Node):
    """Starts a run by hand, from the CLI or through the API. The run's input replaces its text."""

    type_id = "basic_trigger_node"
    effect = "pure"
    is_trigger = True
    input_name = "text"

    async def run(self, ctx: Context[Any]) -> Message:
        return ctx.input
