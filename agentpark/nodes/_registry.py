"""Finds node types: the built-in ones, and those in the park's nodes/."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from agentpark.core.dropins import load_folder
from agentpark.core.errors import not_found
from agentpark.core.failure import Failure
from agentpark.core.park import Park
from agentpark.engine.node import Node
from agentpark.engine.scope import current_scope

# Each is imported only when it is asked for.
BUILT_IN = {
    "Agent": "agentpark.nodes._agent",
    "Append": "agentpark.nodes._text",
    "Approval": "agentpark.nodes._people",
    "Ask": "agentpark.nodes._people",
    "ChannelReceiver": "agentpark.nodes._channels",
    "ChannelSender": "agentpark.nodes._channels",
    "Clock": "agentpark.nodes._triggers",
    "CodingTask": "agentpark.nodes._coding",
    "ConsoleCommand": "agentpark.nodes._console",
    "Echo": "agentpark.nodes._text",
    "Event": "agentpark.notebook.event",
    "GuiAgent": "agentpark.nodes._gui",
    "ImageGeneration": "agentpark.nodes._generation",
    "InputOutputTest": "agentpark.nodes._text",
    "Loop": "agentpark.nodes._repeat",
    "Map": "agentpark.nodes._repeat",
    "ModelGeneration": "agentpark.nodes._generation",
    "ModelTextureGeneration": "agentpark.nodes._generation",
    "MergeBranch": "agentpark.nodes._coding",
    "MultiInput": "agentpark.nodes._routing",
    "OnEvent": "agentpark.nodes._triggers",
    "Response": "agentpark.nodes._text",
    "SaveFile": "agentpark.nodes._save_file",
    "Subgraph": "agentpark.notebook.subgraph",
    "Switch": "agentpark.nodes._routing",
    "TimerTrigger": "agentpark.nodes._triggers",
    "Trigger": "agentpark.nodes._triggers",
    "VideoChangePerson": "agentpark.nodes._generation",
    "VideoGeneration": "agentpark.nodes._generation",
    "Webhook": "agentpark.nodes._triggers",
}


def built_in(name: str) -> type[Node]:
    return getattr(import_module(BUILT_IN[name]), name)  # type: ignore[no-any-return]


def drop_ins(park: Park) -> tuple[dict[str, type[Node]], list[Failure]]:
    """The types in nodes/, and in plugins, by name, and what is wrong with the files that gave none."""
    from agentpark.capabilities.plugins import plugin_folders

    found: dict[str, type[Node]] = {}
    broken = []
    for drop_in in (file for folder in (park.nodes, *plugin_folders(park, "nodes")) for file in load_folder(folder)):
        broken += [drop_in.error] if drop_in.error else []
        for name, member in drop_in.members.items():
            if not (isinstance(member, type) and issubclass(member, Node)):
                continue
            if name in found or name in BUILT_IN:
                broken.append(Failure(f"Another node type is named {name}. Rename this one.", str(drop_in.file), 1))
            else:
                found[name] = member
    return found, broken


def node_type(name: str, park: Park | None = None) -> type[Node]:
    """A type by its name or its `type_id`."""
    if name in BUILT_IN:
        return built_in(name)
    scope = current_scope.get()
    found, broken = drop_ins(Park.find(park or (scope.execution.store.park if scope else None)))
    if name in found:
        return found[name]
    for candidate in (*found.values(), *map(built_in, BUILT_IN)):
        if candidate.type_id == name:
            return candidate
    hint = " ".join(f"A file in nodes/ is broken: {failure}" for failure in broken)
    raise not_found("node type", name, [*BUILT_IN, *found], hint)


def catalog(park: Park | None = None) -> dict[str, list[dict[str, Any]]]:
    """Every type's description under "nodes", and each broken drop-in's file, line and error under "broken"."""
    found, broken = drop_ins(Park.find(park))
    described = []
    for member in (*map(built_in, BUILT_IN), *found.values()):
        try:
            described.append(member.describe())
        except Exception as error:
            broken.append(Failure.of(error, member.__name__))
    return {"nodes": described, "broken": [{"file": f.file, "line": f.line, "error": f.message} for f in broken]}
