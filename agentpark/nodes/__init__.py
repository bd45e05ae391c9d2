"""Node types. Built-in and drop-in ones alike can be imported from here: `from agentpark.nodes import word_count`."""

from __future__ import annotations

import sys
from typing import Any

from agentpark.core.errors import NotFound


def __getattr__(name: str) -> Any:
    if name.startswith("_"):  # the modules here are private, so that no type's name can collide with one
        raise AttributeError(name)
    from agentpark.nodes._registry import node_type

    try:
        return node_type(name)
    except NotFound as error:
        if sys._getframe(1).f_globals.get("__name__", "").startswith("importlib"):
            raise  # an import would replace an AttributeError, and with it the reason
        raise AttributeError(str(error)) from None  # as pickle expects, which asks every module
