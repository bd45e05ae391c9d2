"""The tools that see the screen and use the mouse and keyboard."""

from __future__ import annotations

from typing import Any

from pydantic import ValidationError

from agentpark.capabilities.approval import Gate, needs_approval
from agentpark.capabilities.results import FOR_THE_MODEL
from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.message import Message, Text
from agentpark.desktop.actions import Action, Direction, Kind
from agentpark.engine.context import Context
from agentpark.engine.function import node


@needs_approval
@node(effect="pure")
async def screenshot(ctx: Context[Any]) -> Message:
    """See the main screen."""
    return await _seen_after(ctx, None)


@Gate(lambda ctx, arguments: str(arguments.get("action", "")))
@node
async def control_computer(
    ctx: Context[Any],
    action: Kind,
    x: float | None = None,
    y: float | None = None,
    to_x: float | None = None,
    to_y: float | None = None,
    text: str | None = None,
    keys: list[str] | None = None,
    direction: Direction | None = None,
    amount: int | None = None,
    seconds: float | None = None,
) -> Message:
    """Do one thing with the mouse or keyboard, then see the screen. Make one call at a time.

    Args:
        x: For the mouse: pixels from the screenshot's left.
        y: Pixels from its top.
        to_x: Where a drag ends.
        text: What to type, where the focus is.
        keys: A hotkey's keys, such as ["ctrl", "s"] or ["enter"].
        direction: Which way to scroll.
        amount: How many notches to scroll.
        seconds: How long to wait.
    """
    try:
        wanted = Action.model_validate({name: value for name, value in locals().items() if name != "ctx"})
    except ValidationError as error:
        raise UsageError(f"Nothing was done. {explain_invalid(error)}") from None
    return await _seen_after(ctx, wanted)


async def _seen_after(ctx: Context[Any], action: Action | None) -> Message:
    from agentpark.desktop.screen import hold_screen

    async with hold_screen(ctx) as screen:
        if action:
            await screen.perform(action)
        said = f"{'Done. ' if action else ''}The screenshot is {screen.size[0]} by {screen.size[1]} pixels."
        return Message(Text(said), await screen.look(), FOR_THE_MODEL)
