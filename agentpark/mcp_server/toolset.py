"""The tools of a park: the fixed ones, and one for each graph."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, cast

from mcp import types

from agentpark.capabilities.mcp.tools import alias_of
from agentpark.capabilities.tools import Tool
from agentpark.core.errors import UsageError, not_found
from agentpark.core.park import Park
from agentpark.mcp_server import graph_tools, run_tools, task_tools
from agentpark.mcp_server.replies import DEFAULT_WAIT, Awaited, Json, Wait, cut
from agentpark.notebook.cells import Notebook

_MODULES = (graph_tools, run_tools, task_tools)
_LONGEST_DESCRIPTION = 1000


class Operation(Tool):
    def perform(self, arguments: Json) -> Json | Awaited:
        return cast("Json | Awaited", self._bound(arguments, cast("Any", None))())

    def listed(self, *, only_reads: bool = False) -> types.Tool:
        hints = types.ToolAnnotations(read_only_hint=only_reads)
        return types.Tool(name=self.name, description=self.description, input_schema=self.parameters, annotations=hints)


def graph(park: Park, graph: str, input: str | None = None, wait: Wait = DEFAULT_WAIT) -> Awaited:
    """Run it.

    Args:
        input: The text that its trigger gives; the trigger's own if unset.
    """
    return run_tools.run_graph(park, graph, input, wait=wait)


class Toolset:
    def __init__(self, park: Park) -> None:
        self._park = park
        reading: list[Callable[..., Any]] = [function for module in _MODULES for function in module.READING]
        acting: list[Callable[..., Any]] = [function for module in _MODULES for function in module.ACTING]
        self._fixed = {function.__name__: Operation(partial(function, park=park)) for function in reading + acting}
        self._listed = [self._fixed[each.__name__].listed(only_reads=each in reading) for each in reading + acting]
        self._of_a_graph = self._running("").listed()

    def _running(self, id: str) -> Operation:
        return Operation(partial(graph, park=self._park, graph=id))

    def named(self, name: str) -> Operation:
        if name in self._fixed:
            return self._fixed[name]
        ids = {alias_of("graph", id): id for id in self._park.graph_ids()}
        if name not in ids:
            raise not_found("tool", name, [*self._fixed, *ids])
        return self._running(ids[name])

    def listed(self) -> list[types.Tool]:
        """A broken graph is left out. read_graph says what is wrong with it."""
        park, tools = self._park, list(self._listed)
        park.secrets.refresh()
        for id in park.graph_ids():
            with suppress(UsageError, OSError):
                stat = (path := park.workspaces / f"{id}.py").stat()
                about = cut(park.secrets.mask(_about(path, stat.st_mtime_ns, stat.st_size)), _LONGEST_DESCRIPTION)
                named = {"name": alias_of("graph", id), "description": about}
                tools.append(self._of_a_graph.model_copy(update=named))
        return tools


@lru_cache(maxsize=4096)
def _about(path: Path, *version: int) -> str:
    """From the notebook's first Markdown, its trigger's own text and its nodes. None of it is executed."""
    notebook = Notebook.load(path)
    nodes = notebook.outline.nodes.values()
    calls = (getattr(statement, "value", None) for cell in notebook.cells for statement in cell.tree.body)
    markdown = (
        inspect.cleandoc(str(call.args[0].value))
        for call in calls
        if isinstance(call, ast.Call) and ast.unparse(call.func) == "mo.md" and call.args
        if isinstance(call.args[0], ast.Constant)
    )
    inputs = (node.to_json()["inputs"] for node in nodes if node.kind.name == "Trigger")
    example = next((given[0]["value"] for given in inputs if given and given[0].get("value")), None)
    lines = [
        f"Run the graph {path.stem}, and get its result.",
        next(markdown, ""),
        f"An input that it takes: {example!r}" if example else "",
        f"Its nodes: {', '.join(f'{node.name} ({node.kind.name})' for node in nodes)}",
    ]
    return "\n\n".join(filter(None, lines))
