"""Durable AI agent workflows, written as marimo notebooks or as plain Python."""

# ruff: noqa: F403, F405
from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentpark import _ambient
from agentpark.core.contract import Ports, Settings
from agentpark.core.errors import (
    AgentParkError,
    Conflict,
    NodeFailed,
    NotFound,
    ProviderError,
    Skipped,
    Stopped,
    StoreError,
    UsageError,
)
from agentpark.core.message import Data, Message, Meta, Resource, Text, ToolCall
from agentpark.core.park import Park
from agentpark.core.usage import Usage
from agentpark.engine.context import Context
from agentpark.engine.function import before_defining, node
from agentpark.engine.node import Node
from agentpark.engine.port import Port
from agentpark.engine.run import Run
from agentpark.engine.scope import ambient_drivers
from agentpark.engine.shared import run_context
from agentpark.nodes._registry import BUILT_IN, catalog, node_type
from agentpark.store.events import RunEvent
from agentpark.store.outbox import couriers

if TYPE_CHECKING:
    from agentpark._constructors import *  # the node types, with their settings spelled out
    from agentpark.capabilities.approval import needs_approval
    from agentpark.notebook.graph import Graph, GraphRun, open_run

__all__ = [
    "Agent", "AgentParkError", "Append", "Approval", "Ask", "ChannelReceiver", "ChannelSender", "Clock", "CodingTask",
    "Conflict", "ConsoleCommand", "Context", "Data", "Echo", "Event", "Graph", "GraphRun", "GuiAgent",
    "ImageGeneration", "InputOutputTest", "Loop", "Map", "MergeBranch", "Message", "Meta", "ModelGeneration",
    "ModelTextureGeneration", "MultiInput", "Node", "NodeFailed", "NotFound", "OnEvent", "Park", "Port", "Ports",
    "ProviderError", "Resource", "Response", "Run", "RunEvent", "SaveFile", "Settings", "Skipped", "Stopped",
    "StoreError", "Subgraph", "Switch", "Text", "TimerTrigger", "ToolCall", "Trigger", "Usage", "UsageError",
    "VideoChangePerson", "VideoGeneration", "Webhook", "catalog", "needs_approval", "node", "node_type", "open_run",
    "run_context",
]  # fmt: skip

_LAZY = BUILT_IN | dict.fromkeys(("Graph", "GraphRun", "open_run"), "agentpark.notebook.graph")
_LAZY["needs_approval"] = "agentpark.capabilities.approval"
ambient_drivers.append(_ambient.choose_driver)
before_defining.append(_ambient.run_if_notebook_script)
couriers.append(_ambient.send_notifications)

if not TYPE_CHECKING:  # a type checker would take any name for valid

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'agentpark' has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(_LAZY[name]), name))


def __dir__() -> list[str]:
    return list(__all__)
