"""How the functions in a node's settings are handed a message, and how a test's answer is read."""

from __future__ import annotations

import typing
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

from agentpark.core.convert import Converter, converter_for
from agentpark.core.errors import Skipped, UsageError
from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.port import Port


def argument_for(function: Callable[..., Any]) -> Converter:
    """They get the message itself, unless their first parameter is annotated as something else."""
    if isinstance(function, FunctionType) and function.__code__.co_argcount:
        first = function.__code__.co_varnames[0]
        if first in function.__annotations__:
            return converter_for(typing.get_type_hints(function)[first])
    return converter_for(Message)


async def holds(ctx: Context[Any], place: str, test: Callable[..., Any], argument: object) -> bool:
    """Call a test. It answers with a plain value, a port that may fire, or a node whose data is True or False."""
    answer = await ctx.evaluate(place, test, argument)
    if isinstance(answer, Port):
        await answer._outcome.wait_async()
    if not isinstance(answer, Node | Message):
        return bool(answer)
    with suppress(Skipped):
        if isinstance(answer.data, bool):
            return answer.data
    raise UsageError(
        f"A test returned a whole {type(answer).__name__}, which is neither True nor False. "
        'Return a comparison, such as `.text == "yes"`, or a port, such as `.approved`.'
    )
