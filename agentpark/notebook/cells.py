"""A notebook's source as compiled cells and their dependencies. Nothing in it is executed."""

from __future__ import annotations

import ast
import graphlib
import inspect
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING

from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.message import Message
from agentpark.engine.naming import Sites, call_sites
from agentpark.engine.user_code import globals_if_quick
from agentpark.notebook.marimo_internals import CellText, scope_cell, split_into_cells

if TYPE_CHECKING:
    from agentpark.notebook.outline import Outline

LARGEST_NOTEBOOK = 20_000_000  # characters


@dataclass(eq=False)
class Cell:
    index: int
    text: CellText
    line: int  # of the file, on which its code begins
    tree: ast.Module  # with the file's line numbers, and private names mangled
    code: CodeType
    defs: frozenset[str]
    refs: frozenset[str]
    parents: dict[str, Cell] = field(default_factory=dict, repr=False)  # by the name that links them
    children: list[Cell] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        self.is_async = bool(self.code.co_flags & inspect.CO_COROUTINE)
        self.quick_globals = globals_if_quick.__wrapped__(self.code)

    @property
    def label(self) -> str:
        return "setup" if self.text.is_setup else min(self.defs, default=f"cell{self.index}")


class Notebook:
    """One version of one file. Get it from `load` or `of`, which remember what they have compiled."""

    def __init__(self, path: Path, source: str) -> None:
        self.path = path
        self.source = source
        self.snapshot = Message.of(source)
        if len(source) > LARGEST_NOTEBOOK:
            raise UsageError(f"{path} is over {LARGEST_NOTEBOOK:,} characters. Move its data to files of their own.")
        try:
            lines = source.split("\n")
            texts = split_into_cells(source, str(path))
            self.cells = [self._compile(index, text, lines) for index, text in enumerate(texts)]
        except (SyntaxError, RecursionError) as error:
            # Python gives no line for a null character.
            line = getattr(error, "lineno", None) or source.count("\n", 0, max(source.find("\0"), 0)) + 1
            raise UsageError(f"{path}:{line}: {getattr(error, 'msg', error)}. Mend that line.") from None
        self.setup = next((cell for cell in self.cells if cell.text.is_setup), None)
        self.definers = self._link()
        self.order = self._sort()

    @staticmethod
    def load(path: Path) -> Notebook:
        return Notebook.of(path, read_text(path))

    @staticmethod
    @lru_cache(maxsize=256)
    def of(path: Path, source: str) -> Notebook:
        return Notebook(path, source)

    def _compile(self, index: int, text: CellText, lines: list[str]) -> Cell:
        line = _first_line(text, lines)
        try:
            tree = ast.parse(text.code, str(self.path))
        except SyntaxError as error:
            error.lineno = line + (error.lineno or 1) - 1
            raise
        ast.increment_lineno(tree, line - 1)
        defs, refs = scope_cell(tree, f"c{index}")
        code = compile(tree, str(self.path), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        return Cell(index, text, line, tree, code, defs, refs)

    def _link(self) -> dict[str, Cell]:
        definers: dict[str, Cell] = {}
        for cell in self.cells:
            for name in cell.defs:
                if (first := definers.setdefault(name, cell)) is not cell:
                    raise UsageError(
                        f"{self.path}:{cell.line}: `{name}` is also defined by the cell at line {first.line}. "
                        f"Rename one, or make it private to its cell as `_{name}`."
                    )
        for cell in self.cells:
            cell.parents = {name: definers[name] for name in sorted(cell.refs) if definers.get(name, cell) is not cell}
            if self.setup and cell is not self.setup:
                cell.parents[""] = self.setup
            for parent in dict.fromkeys(cell.parents.values()):
                parent.children.append(cell)
        return definers

    def _sort(self) -> list[Cell]:
        try:
            return list(graphlib.TopologicalSorter({cell: cell.parents.values() for cell in self.cells}).static_order())
        except graphlib.CycleError as error:
            cycle = " -> ".join(f"{cell.label} (line {cell.line})" for cell in error.args[1])
            raise UsageError(f"{self.path}: cells depend on each other: {cycle}. To repeat work, use Loop.") from None

    @cached_property
    def sites(self) -> Sites:
        return call_sites(ast.Module([statement for cell in self.cells for statement in cell.tree.body], []))

    @cached_property
    def outline(self) -> Outline:
        from agentpark.notebook.outline import Outline

        return Outline(self)


def _first_line(text: CellText, lines: list[str]) -> int:
    """marimo's own line for a cell may be that of its header, or of a blank line that it drops."""
    code = text.code.split("\n")
    blank = next((n for n, line in enumerate(code) if line.strip()), 0)
    nearby = range(max(text.line - 3, 0), min(text.line + 20, len(lines)))
    nearest = sorted(nearby, key=lambda n: abs(n - text.line))
    return next((n + 1 - blank for n in nearest if lines[n].strip() == code[blank].strip()), text.line + 1)
