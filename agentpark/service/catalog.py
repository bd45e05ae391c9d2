"""The node types and tools of a park. No drop-in runs in the caller's process."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import stamp_of
from agentpark.core.park import Park
from agentpark.nodes import _registry
from agentpark.service.apart import BrokenDropIn, apart

Catalog = dict[str, list[dict[str, Any]]]


def catalog(park: Park) -> Catalog:
    """Lists of "nodes", "tools" and "broken" drop-ins. Read again only when a drop-in has changed."""
    files = [file for folder in (park.nodes, park.functions) for file in sorted(folder.glob("*.py")) if file.is_file()]
    return _read(park, tuple((file, stamp_of(file)) for file in files))


def node_template(park: Park, type_id: str) -> dict[str, Any]:
    """A type's entry, with the default of each setting that has one."""
    kinds = catalog(park)["nodes"]
    kind = next((kind for kind in kinds if type_id in (kind["id"], kind["name"])), None)
    if kind is None:
        raise not_found("node type", type_id, [kind["id"] for kind in kinds])
    fields = kind["settings"].get("properties", {})
    defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
    return kind | {"type_id": kind["id"], "defaults": defaults}


@lru_cache(maxsize=4)
def _read(park: Park, versions: tuple[object, ...]) -> Catalog:
    broken = []
    try:
        if versions:
            return apart(_with_drop_ins, park)
    except BrokenDropIn as error:
        broken.append({"file": str(park.nodes), "line": 0, "error": str(error)})
    nodes = [_registry.built_in(name).describe() for name in _registry.BUILT_IN]
    return _completed(nodes, {}, broken)


def _with_drop_ins(park: Park) -> Catalog:
    from agentpark.core.dropins import load_folder

    found, files = _registry.catalog(park), load_folder(park.functions)
    failures = [{"file": f.error.file, "line": f.error.line, "error": f.error.message} for f in files if f.error]
    functions = {name: member for file in files for name, member in file.members.items()}
    return _completed(found["nodes"], functions, found["broken"] + failures)


def _completed(nodes: list[dict[str, Any]], functions: dict[str, Any], broken: list[dict[str, Any]]) -> Catalog:
    from agentpark.capabilities.builtin import MODULES, built_in_tool
    from agentpark.capabilities.tools import tool_of

    for kind in nodes:
        ports = len(kind["ports"]) - 1  # without `failed`
        kind |= {"input_num": kind["inputs"]["max"] or max(kind["inputs"]["min"], 1), "output_num": max(ports, 1)}
    tools = []
    for name, function in ({name: built_in_tool(name) for name in MODULES} | functions).items():
        try:
            tool = tool_of(function)
        except UsageError:
            continue  # a class, or a helper that no model can call
        tools.append({"name": name, "description": tool.description, "effect": tool.effect})
    return {"nodes": nodes, "tools": tools, "broken": broken}
