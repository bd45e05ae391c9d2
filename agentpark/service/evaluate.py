"""The process that computes triggers' settings. It runs the cells that they use, and every node in them is inert."""

from __future__ import annotations

import ast
import asyncio
import inspect
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from agentpark.core.errors import Skipped, UsageError
from agentpark.core.failure import Failure
from agentpark.core.jsonio import dumps, loads
from agentpark.engine.node import Node
from agentpark.engine.port import Outcome, readables_in
from agentpark.notebook.cells import Cell, Notebook
from agentpark.notebook.marimo_internals import set_notebook_file
from agentpark.notebook.outline import OutlineNode
from agentpark.service.arming import error_at, is_own_setting
from agentpark.service.pipes import take_pipes


class Evaluation:
    def __init__(self, notebook: Notebook) -> None:
        self._notebook = notebook
        self._globals: dict[str, Any] = {"__name__": "__main__", "__file__": str(notebook.path)}
        self._done: set[ast.stmt] = set()
        self._read_a_node = False

    def settings_of(self, node: OutlineNode) -> dict[str, Any]:
        keywords = [keyword for keyword in node.keywords if is_own_setting(keyword.arg or "")]
        keys: list[ast.expr | None] = [ast.Constant(keyword.arg) if keyword.arg else None for keyword in keywords]
        wanted = ast.copy_location(ast.Dict(keys, [keyword.value for keyword in keywords]), node.call)
        try:
            self._prepare(node, wanted)
            settings = self._run(ast.fix_missing_locations(ast.Expression(wanted)), "eval")
            if any(True for _ in readables_in(settings)):
                raise Skipped
            return dict(loads(dumps(settings)))
        except BaseException as error:
            if isinstance(error, Skipped) or (isinstance(error, NameError) and self._read_a_node):
                why = "Its settings use a node's result, and no node runs before a trigger fires. Use plain values."
                raise error_at(self._notebook, node, why) from None
            raise error_at(self._notebook, node, Failure.of(error)) from None

    def _prepare(self, node: OutlineNode, wanted: ast.expr) -> None:
        before = [line for line in node.cell.tree.body if (line.end_lineno or 0) < node.call.lineno]
        names = {part.id for tree in (wanted, *before) for part in ast.walk(tree) if isinstance(part, ast.Name)}
        needed: set[Cell] = {cell for name, cell in node.cell.parents.items() if name in names or not name}
        for cell in reversed(self._notebook.order):
            if cell in needed:
                needed.update(cell.parents.values())
        above = [line for cell in self._notebook.order if cell in needed for line in cell.tree.body]
        for statement in (*above, *before):
            if statement not in self._done:
                self._done.add(statement)
                try:
                    self._run(ast.Module([statement], []), "exec")
                except Skipped:
                    self._read_a_node = True

    def _run(self, tree: ast.Module | ast.Expression, mode: str) -> Any:
        code = compile(tree, str(self._notebook.path), mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        result = eval(code, self._globals)
        return asyncio.run(result) if code.co_flags & inspect.CO_COROUTINE else result


def _stay_inert(node: Node, *_: object) -> None:
    node._outcome = Outcome(type(node).__name__, "skipped")


def main() -> None:
    incoming, outgoing = take_pipes()
    job = loads(incoming.read().decode())
    notebook = Notebook.of(Path(job["path"]), job["source"])
    sys.path.append(str(notebook.path.parent))
    set_notebook_file(str(notebook.path))
    Node._join_run = _stay_inert  # type: ignore[assignment]
    evaluation = Evaluation(notebook)
    reply: dict[str, Any]
    try:
        reply = {"settings": {name: evaluation.settings_of(notebook.outline.nodes[name]) for name in job["nodes"]}}
    except UsageError as error:
        reply = {"error": str(error)}
    with suppress(OSError), outgoing:
        outgoing.write(dumps(reply).encode(errors="replace"))
    os._exit(0)  # a thread that a cell began must not keep it


if __name__ == "__main__":
    main()
