"""Nodes that shape text. Files in their input pass through."""

from __future__ import annotations

from pydantic import Field

from agentpark.core import contract
from agentpark.core.contract import Ports
from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.node import Node


def _words(message: Message) -> str:
    """Its text, leaving out the locations that stand in for text in a message of files alone."""
    return "" if len(message.files) == len(message.parts) else message.text


class Echo(Node):
    """Gives its input, after a prefix."""

    effect = "pure"

    class Settings(contract.Settings):
        prefix: str = Field("", description="Text to put before the input.")

    async def run(self, ctx: Context[Settings]) -> Message:
        prefix = ctx.settings.prefix
        return ctx.input.with_text(prefix + _words(ctx.input)) if prefix else ctx.input


class Append(Node):
    """Gives its input, with text added at the end."""

    effect = "pure"

    class Settings(contract.Settings):
        text: str = Field("", description="Text to put after the input.")

    async def run(self, ctx: Context[Settings]) -> Message:
        text = ctx.settings.text
        return ctx.input.with_text(_words(ctx.input) + text) if text else ctx.input


class Response(Node):
    """Gives a fixed text once its input has come."""

    effect = "pure"

    class Settings(contract.Settings):
        text: str | None = Field(None, description="The reply. Without one, the input is passed on.")

    async def run(self, ctx: Context[Settings]) -> Message | str:
        return ctx.input if ctx.settings.text is None else ctx.settings.text


class InputOutputTest(Node):
    """Tries out wiring: ports [0] to [2] give each input after a prefix, and [3] gives them all."""

    type_id = "input_output_test"
    effect = "pure"
    inputs = (0, 3)
    ports = ("0", "1", "2", "3")
    produces = ("text",)

    class Settings(contract.Settings):
        prefix: str = Field("IOTEST", description="Text that marks each output.")

    async def run(self, ctx: Context[Settings]) -> Ports:
        texts = [message.text for message in ctx.inputs] + [""] * (3 - len(ctx.inputs))
        outputs = {str(n): f"{ctx.settings.prefix}[{n}]: {text}" for n, text in enumerate([*texts, " | ".join(texts)])}
        return Ports(outputs["3"], outputs)
