"""Rewrites a notebook so that it carries a copy of each of the park's files that it uses."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NoReturn

from agentpark.capabilities.tools import find_tools
from agentpark.core.dropins import load_folder
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.park import Park
from agentpark.nodes._registry import BUILT_IN, node_type
from agentpark.notebook.cells import Notebook
from agentpark.notebook.edits.blocks import add_to_setup, with_signatures
from agentpark.notebook.edits.source import Source, Splice, literal

_LOOK_UP_BY_NAME = ("Graph", "node_type", "catalog")


def freeze(path: Path, park: Park) -> str:
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # as in a run, where a drop-in can import the modules beside the notebook
    return _Freezer(path, park, path.parent, ()).notebook()


class _Freezer:
    """For one file. The files that it carries are frozen in their turn."""

    def __init__(self, path: Path, park: Park, folder: Path, users: tuple[Path, ...]) -> None:
        if path in users:
            raise UsageError(
                f"{path.name} uses itself through {users[-1].name}, which an app cannot carry. Untie them."
            )
        self._path, self._park, self._folder, self._users = path, park, folder, users
        self._source = Source(read_text(path), str(path))
        self._files: dict[str, str] = {}
        self._tools: dict[str, str] = {}
        self._types: dict[str, str] = {}  # AgentPark's names, by what the file calls them

    def notebook(self) -> str:
        Notebook.load(self._path)  # refuses what is no notebook
        splices = self._rewrites()
        if not self._files:
            return self._source.text
        return with_signatures(self._source.spliced([add_to_setup(self._source, self._header(), first=True), *splices]))

    def module(self) -> str:
        splices = self._rewrites()
        if not self._files:
            return self._source.text
        body = self._source.tree.body
        futures = [s for s in body if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
        place = self._source.line_start((futures[-1].end_lineno or 0) + 1 if futures else 1)
        return self._source.spliced([Splice(place, place, f"{self._header()}\n"), *splices])

    def _header(self) -> str:
        for node in ast.walk(self._source.tree):
            if isinstance(node, ast.Name | ast.arg) and self._source.of(node) in ("carried", "Carried"):
                self._refuse(node, f"the name `{self._source.of(node)}`, which it needs itself", "Rename it")
        lines = ["from agentpark.notebook.carried import Carried", "", "carried = Carried({"]
        for name, text in self._files.items():
            pieces = text.splitlines(keepends=True) or [""]
            lines += [f"    {literal(name)}: (", *(f"        {literal(piece)}" for piece in pieces), "    ),"]
        return "\n".join([*lines, f"}}, tools={literal(self._tools)})", ""])

    def _refuse(self, node: ast.AST, what: str, advice: str) -> NoReturn:
        raise UsageError(f"{self._path}:{getattr(node, 'lineno', 1)}: an app cannot carry {what}. {advice}.")

    def _carry(self, path: Path, *, is_notebook: bool = False) -> str:
        name = (path.relative_to(self._park.root) if path.is_relative_to(self._park.root) else path).as_posix()
        if name not in self._files:
            inner = _Freezer(path, self._park, path.parent if is_notebook else self._folder, (*self._users, self._path))
            self._files[name] = inner.notebook() if is_notebook else inner.module()
        return name

    def _rewrites(self) -> list[Splice]:
        nodes, splices = list(ast.walk(self._source.tree)), []
        for node in nodes:
            if isinstance(node, ast.Import | ast.ImportFrom):
                lines = [self._import(node, alias) for alias in node.names]
                if any(line.partition(" = ")[1] for line in lines):
                    splices.append(self._source.replace(node, f"\n{self._source.indent_of(node)}".join(lines)))
        return splices + [splice for node in nodes if isinstance(node, ast.Call) for splice in self._call(node)]

    def _import(self, statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
        is_from, bound = isinstance(statement, ast.ImportFrom), alias.asname or alias.name
        module = (statement.module or "") if isinstance(statement, ast.ImportFrom) else alias.name
        if (module, is_from) == ("agentpark.nodes", False) or (module, alias.name) == ("agentpark", "nodes"):
            self._refuse(statement, "all of agentpark.nodes", "Write `from agentpark.nodes import NAME`")
        if module == "agentpark.nodes" and alias.name not in BUILT_IN:
            found = node_type(alias.name, self._park)
            file = literal(self._carry(Path(sys.modules[found.__module__].__file__ or "")))
            self._types[bound] = alias.name
            return f"{bound} = carried.node({file}, {literal(alias.name)})"
        if module in ("agentpark", "agentpark.nodes"):
            self._types[bound] = alias.name
        elif sibling := self._sibling(statement, module.partition(".")[0]):
            if alias.name == "*":
                self._refuse(statement, f"`from {module} import *`", "Name what it imports")
            return f"{bound} = carried.module({literal(self._carry(sibling))})" + (f".{alias.name}" if is_from else "")
        return (f"from {module} " if is_from else "") + f"import {ast.unparse(alias)}"

    def _sibling(self, statement: ast.stmt, name: str) -> Path | None:
        """A module beside the notebook. As in a run, a library of the same name comes first."""
        file, package = self._folder / f"{name}.py", self._folder / name
        if not name or not (file.is_file() or any(package.glob("*.py"))):
            return None
        libraries = [entry for entry in sys.path if Path(entry).resolve() != self._folder]
        found = PathFinder.find_spec(name, libraries)
        is_installed = found and found.origin and not Path(found.origin).is_relative_to(self._park.workspaces)
        if name in sys.stdlib_module_names or (is_installed and "site-packages" in str(found and found.origin)):
            return None
        if not file.is_file():
            self._refuse(statement, f"the package {name}/", "Install it, or make it one file beside the notebook")
        return file

    def _called(self, function: ast.expr) -> str | None:
        match function:
            case ast.Name(name):
                return self._types.get(name)
            case ast.Attribute(owner, name):
                return name if (outer := self._called(owner)) == "agentpark" else outer if outer == "Graph" else None
        return None

    def _call(self, call: ast.Call) -> Iterator[Splice]:
        called = self._called(call.func)
        if called in _LOOK_UP_BY_NAME:
            self._refuse(call, f"what `{called}` looks up", "Use Subgraph, or `from agentpark.nodes import NAME`")
        for keyword in call.keywords if called else ():
            value = keyword.value
            if keyword.arg is None and called in ("Agent", "Subgraph"):
                self._refuse(call, f"what `**{ast.unparse(value)}` may name", "Write those settings out")
            elif keyword.arg in ("skills", "plugins") and ast.unparse(value) != "[]":
                self._refuse(call, f"the {keyword.arg} {ast.unparse(value)}", "Use `system_prompt` and `tools`")
            elif keyword.arg == "graph" and called == "Subgraph":
                yield self._subgraph(call, value)
            elif keyword.arg == "tools" and called in BUILT_IN and self._carry_tools(value):
                start, end = self._source.span(value)
                yield from (Splice(start, start, "carried.tools("), Splice(end, end, ")"))

    def _subgraph(self, call: ast.Call, value: ast.expr) -> Splice:
        if not (isinstance(value, ast.Constant) and isinstance(value.value, str)):
            self._refuse(call, f"the sub-graph `{ast.unparse(value)}`", "Give `graph` its name as plain text")
        beside = self._park.root / value.value
        path = self._park.graph_path(beside if beside.is_file() else value.value)
        return self._source.replace(value, f"carried.path({literal(self._carry(path, is_notebook=True))})")

    def _carry_tools(self, value: ast.expr) -> bool:
        """Those that it names; all of functions/ if the names are known only when it runs."""
        items = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
        names = [item.value for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]
        find_tools(names, self._park)  # refuses an unknown name
        defined = {node.name for node in ast.walk(self._source.tree) if isinstance(node, ast.FunctionDef)}
        is_open = len(names) + sum(getattr(item, "id", None) in defined for item in items) < len(items)
        for drop_in in load_folder(self._park.functions):
            for name in drop_in.members:
                if name in names or (is_open and drop_in.file not in (*self._users, self._path)):
                    self._tools[name] = self._carry(drop_in.file)
        return bool(self._tools)
