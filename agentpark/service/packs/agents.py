"""Saves a configured agent as a node type in nodes/, which other graphs import by name and packs carry."""

from __future__ import annotations

import ast
import builtins
import keyword
from pathlib import Path

from agentpark.core.errors import Conflict, UsageError
from agentpark.core.files import read_text, write_atomically
from agentpark.core.park import Park
from agentpark.core.safety import mask
from agentpark.nodes._registry import BUILT_IN
from agentpark.notebook.cells import Notebook
from agentpark.notebook.edits.source import Source, literal
from agentpark.notebook.starters import free_variable
from agentpark.service.capabilities import node_in
from agentpark.service.packs.collecting import Collector
from agentpark.service.trash import keep_in_trash

_TEMPLATE = '''"""A saved agent. Use it with `from agentpark.nodes import {name}`."""

{above}


class {name}(Agent):
    {about}

    def __init__(self, *inputs, **settings):
        saved = dict({settings})
        super().__init__(*inputs, **saved | settings)
'''


def save_agent(park: Park, graph: str, node: str, name: str, *, description: str = "", replace: bool = False) -> Path:
    """Its settings go, with the imports, functions, classes and constants that they use. Inputs and memory stay."""
    if not (name.isidentifier() and name.isascii()) or name[0] == "_" or keyword.iskeyword(name) or name in BUILT_IN:
        raise UsageError(f"'{name[:70]}' cannot name a node type. Use a free Python name, such as Reviewer.")
    notebook = Notebook.load(park.graph_path(graph))
    found = node_in(notebook.outline, node)
    if found.kind.name != "Agent":
        raise UsageError(f"{node} is a {found.kind.name}. Only an Agent can be saved.")
    source = Source(found.cell.text.code)
    end = (found.call.end_lineno or 0) - found.cell.line + 1, found.call.end_col_offset
    call = next(n for n in ast.walk(source.tree) if isinstance(n, ast.Call) and (n.end_lineno, n.end_col_offset) == end)
    given = [each for each in call.keywords if each.arg not in ("name", "after")]
    above = dict.fromkeys(["from agentpark import Agent"])
    for each in given:
        _gather(notebook, each.value, above, {"Agent"}, each.arg or "**")
    lines = [f"{each.arg}={ast.unparse(each.value)}" if each.arg else ast.unparse(each) for each in given]
    for number, each in enumerate(given):
        if isinstance(each.value, ast.Constant) and isinstance(each.value.value, str):
            lines[number] = f"{each.arg}={literal(each.value.value)}"
    imports = [text for text in above if text.startswith(("import ", "from "))]
    text = _TEMPLATE.format(
        name=name,
        above="\n\n\n".join(["\n".join(imports), *(text for text in above if text not in imports)]),
        about=literal(description or f"The agent {node} of {notebook.path.stem}."),
        settings="".join(f"\n            {line}," for line in lines) + ("\n        " if lines else ""),
    )
    park.secrets.refresh()
    if mask(park, text) != text:
        raise UsageError(f"The settings of {node} hold a secret. Put it in .env, and read it from there.")
    path = Collector(park).definitions("node").get(name) or park.nodes / f"{free_variable(name, ())}.py"
    if path.exists():
        if not read_text(path).startswith(_TEMPLATE.partition(".")[0]):
            raise Conflict(f"{path} is there already, and is no saved agent. Choose another name.")
        if not replace:
            raise Conflict(f"{path} is there already. Choose another name, or add --replace.")
        keep_in_trash(park, path)
    write_atomically(path, text.encode())
    return path


def _gather(notebook: Notebook, tree: ast.AST, above: dict[str, None], seen: set[str], setting: str) -> None:
    """Add the source of what `tree` refers to, each piece after those that it needs itself."""
    names = [each for each in ast.walk(tree) if isinstance(each, ast.Name)]
    local = {each.id for each in names if not isinstance(each.ctx, ast.Load)}
    local |= {each.arg for each in ast.walk(tree) if isinstance(each, ast.arg)}
    for name in dict.fromkeys(each.id for each in names if each.id not in local):
        cell = notebook.definers.get(name)
        if name in seen or (not cell and (hasattr(builtins, name) or not isinstance(tree, ast.expr))):
            continue
        seen.add(name)
        source = Source(cell.text.code if cell else "")
        statement = next((each for each in source.tree.body if name in _bound_by(each)), None)
        is_live = isinstance(statement, ast.Assign | ast.AnnAssign) and cell and not cell.text.is_setup
        if statement is None or (is_live and any(isinstance(each, ast.Call) for each in ast.walk(statement))):
            raise UsageError(
                f"`{setting}` uses `{name}`, which has a value only while the graph runs. "
                "Write it out, or define it in the setup cell."
            )
        if isinstance(statement, ast.Import | ast.ImportFrom):
            statement.names = [each for each in statement.names if (each.asname or each.name).split(".")[0] == name]
            above[ast.unparse(statement)] = None
        else:
            _gather(notebook, statement, above, seen, setting)
            first = min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))
            above[source.text[source.line_start(first) : source.span(statement)[1]]] = None


def _bound_by(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Import(names) | ast.ImportFrom(_, names):
            return [(alias.asname or alias.name).split(".")[0] for alias in names]
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return [name]
    return []
