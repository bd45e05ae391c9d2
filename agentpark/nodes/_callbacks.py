"""How the functions in a node's settings are handed a message."""

from __future__ import annotations

import typing
from collections.abc import Callable
from types import FunctionType
from typing import Any

from agentpark.core.convert import Converter, converter_for
from agentpark.core.message import Message


def argument_for(function: Callable[..., Any]) -> Converter:
    """They get the message itself, unless their first parameter is annotated as something else."""
    if isinstance(function, FunctionType) and function.__code__.co_argcount:
        first = function.__code__.co_varnames[0]
        if first in function.__annotations__:
            return converter_for(typing.get_type_hints(function)[first])
    return converter_for(Message)
