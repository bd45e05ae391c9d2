"""The cells of a notebook's file: their signatures and returns, the setup cell's imports, and new cells."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from agentpark.notebook.edits.source import Source, Splice
from agentpark.notebook.marimo_internals import scope_cell

_LONGEST_LINE = 79  # marimo's
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass
class Block:
    """One cell, as a statement of the file."""

    statement: ast.stmt
    body: list[ast.stmt]  # without its return
    function: ast.FunctionDef | ast.AsyncFunctionDef | None = None  # unless it is the setup or a definition

    @property
    def first_line(self) -> int:
        return min(node.lineno for node in (self.statement, *getattr(self.statement, "decorator_list", ())))

    @property
    def last_line(self) -> int:
        return self.statement.end_lineno or 0


def blocks_of(source: Source) -> list[Block]:
    blocks = []
    for statement in source.tree.body:
        marks = [source.of(mark) for mark in getattr(statement, "decorator_list", ())]
        if isinstance(statement, ast.With):
            blocks.append(Block(statement, statement.body))
        elif isinstance(statement, _FUNCTIONS) and any(mark.startswith("app.cell") for mark in marks):
            returns = isinstance(statement.body[-1], ast.Return)
            blocks.append(Block(statement, statement.body[:-1] if returns else statement.body, statement))
        elif marks:
            blocks.append(Block(statement, [statement]))
        elif isinstance(statement, ast.Expr) and source.of(statement).startswith("app._unparsable_cell"):
            blocks.append(Block(statement, []))
    return blocks


def end_of(source: Source, block: Block) -> int:
    """The start of the line after a cell, and after the indented comments that end it."""
    end = place = source.line_start(line := block.last_line + 1)
    while (text := source.line_after(place)) and (not text.strip() or (text[0] in " \t" and text.strip()[0] == "#")):
        place = source.line_start(line := line + 1)
        end = place if text.strip() else end
    return end


def new_cell(source: Source, code: str, after: Block | None = None) -> Splice:
    """`code` is indented already. The cell comes last, unless it is to follow another."""
    after = after or next(reversed(blocks_of(source)), None)
    place = end_of(source, after) if after else _after_app(source)
    return Splice(place, place, f"\n\n@app.cell\ndef _():\n{code}\n")


def _after_app(source: Source) -> int:
    app = next(s for s in source.tree.body if isinstance(s, ast.Assign) and source.of(s.targets[0]) == "app")
    return source.line_start((app.end_lineno or 0) + 1)


def add_to_setup(source: Source, code: str, *, first: bool = False) -> Splice:
    """Put lines after the setup cell's leading imports, or `first` in it. It is made if there is none."""
    setup = next((s for s in source.tree.body if isinstance(s, ast.With)), None)
    indent = source.indent_of(setup.body[0]) if setup else "    "
    lines = "".join(f"{indent}{line}\n" if line else "\n" for line in code.split("\n"))
    if setup is None:
        return Splice(place := _after_app(source), place, f"\nwith app.setup:\n{lines}")
    line = setup.items[-1].context_expr.end_lineno
    for statement in () if first else setup.body:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            break
        line = statement.end_lineno
    return Splice(place := source.line_start((line or 0) + 1), place, lines)


def add_import(source: Source, module: str, name: str) -> list[Splice]:
    for statement in (s for setup in source.tree.body if isinstance(setup, ast.With) for s in setup.body):
        if isinstance(statement, ast.ImportFrom) and statement.module == module:
            following = next((alias for alias in statement.names if alias.name > name), None)
            alias = following or statement.names[-1]
            start, end = source.span(alias)
            gap = " " if (before := source.line_before(start)).strip() else f"\n{before}"
            return [Splice(start, start, f"{name},{gap}") if following else Splice(end, end, f",{gap}{name}")]
    return [add_to_setup(source, f"from {module} import {name}")]


def drop_import(source: Source, name: str) -> list[Splice]:
    """Take a node type that nothing uses any more out of the setup cell's imports."""
    if any(name in refs for _, refs in _scopes(source, blocks_of(source))):
        return []
    for setup in (s for s in source.tree.body if isinstance(s, ast.With)):
        if any(isinstance(node, ast.Name) and node.id == name for node in ast.walk(setup)):
            return []
        for statement in setup.body:
            names = statement.names if isinstance(statement, ast.ImportFrom) else []
            index = next((n for n, alias in enumerate(names) if (alias.asname or alias.name) == name), None)
            if index is None:
                continue
            if len(names) == 1:
                return [source.remove(*source.span(statement))] if len(setup.body) > 1 else []
            side, (low, high) = (0, (index, index + 1)) if index + 1 < len(names) else (1, (index - 1, index))
            start, end = source.span(names[low])[side], source.span(names[high])[side]
            return [] if "#" in source.text[start:end] else [Splice(start, end)]
    return []


@lru_cache(maxsize=8192)
def _scope(code: str) -> tuple[frozenset[str], frozenset[str]]:
    statement = ast.parse(code).body[0]
    block = next(iter(blocks_of(Source(code))), Block(statement, []))
    return scope_cell(ast.Module(block.body, []), "c")


def _scopes(source: Source, blocks: list[Block]) -> list[tuple[frozenset[str], frozenset[str]]]:
    return [_scope(source.text[source.line_start(b.first_line) : source.line_start(b.last_line + 1)]) for b in blocks]


def with_signatures(text: str) -> str:
    """Make each cell take what it reads and return what others read. Those that do so already are not touched."""
    source = Source(text)
    blocks = blocks_of(source)
    scopes = _scopes(source, blocks)
    shared = {name for block, (defs, _) in zip(blocks, scopes, strict=True) if block.function for name in defs}
    read = {name for _, refs in scopes for name in refs}
    given = {name for defs, _ in scopes for name in defs}.union(vars(builtins), ["__file__"]) - shared
    splices: list[Splice] = []
    for block, (defs, refs) in zip(blocks, scopes, strict=True):
        if block.function:
            wanted = sorted(name for name in refs - given - defs if not name.startswith("_"))
            splices += _parameters(source, block.function, wanted)
            splices += _returns(source, block.function, sorted(defs & read))
    return source.spliced(splices)


def _parameters(source: Source, function: ast.FunctionDef | ast.AsyncFunctionDef, names: list[str]) -> Iterator[Splice]:
    written = {parameter.arg: parameter for parameter in function.args.args}
    if list(written) == names:
        return
    start = source.text.index("(", source.span(function)[0]) + 1
    end = source.text.index(")", source.span(function.args.args[-1])[1] if written else start)
    parameters = [source.of(written[name]) if name in written else name for name in names]
    yield Splice(start, end, _listed(parameters, "", len(f"def {function.name}():")))


def _returns(source: Source, function: ast.FunctionDef | ast.AsyncFunctionDef, names: list[str]) -> Iterator[Splice]:
    last = function.body[-1]
    value = last.value if isinstance(last, ast.Return) else None
    if [getattr(item, "id", None) for item in getattr(value, "elts", ())] == names:
        return
    indent = source.indent_of(function.body[0])
    listed = _listed(names, indent, len(f"{indent}return "))
    code = f"return ({listed})" if "\n" in listed else f"return ({listed},)" if len(names) == 1 else f"return {listed}"
    if not isinstance(last, ast.Return):
        place = end_of(source, Block(function, []))
        yield Splice(place, place, f"{indent}{code}\n")
    elif names or len(function.body) == 1:
        yield source.replace(last, code.strip())
    else:
        yield source.remove(*source.span(last))


def _listed(items: list[str], indent: str, taken: int) -> str:
    if taken + len(line := ", ".join(items)) < _LONGEST_LINE:
        return line
    return "".join(f"\n{indent}    {item}," for item in items) + f"\n{indent}"
