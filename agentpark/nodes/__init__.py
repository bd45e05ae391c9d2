"""Node types. Built-in and drop-in ones alike can be imported from here: `from agentpark.nodes import word_count`."""

from __future__ import annotations

from typing import Any


def __getattr__(name: str) -> Any:
    if name.startswith("_"):  # the modules here are private, so that no type's name can collide with one
        raise AttributeError(name)
    from agentpark.nodes._registry import node_type

    return node_type(name)
