"""Names the nodes of a cell in a way that does not depend on the order in which cells happen to run."""

from __future__ import annotations

from agentpark.core.errors import UsageError
from agentpark.notebook.cells import Cell
from agentpark.notebook.outline import Outline


class CellNames:
    __slots__ = ("_cell", "_claims", "_counts", "_outline")

    def __init__(self, outline: Outline, cell: Cell, claims: dict[str, Cell]) -> None:
        self._outline = outline
        self._cell = cell
        self._claims = claims  # for the whole run: which cell gave each name that the outline could not foresee
        self._counts: dict[str, int] = {}

    def restart(self) -> None:
        self._counts = {}

    def next(self, base: str, *, explicit: bool) -> str:
        outline, cell = self._outline, self._cell
        count = self._counts[base] = self._counts.get(base, -1) + 1
        reserved = outline.reserved[cell].get(base, ())
        if count < len(reserved):
            return reserved[count]
        holder = outline.last_holder.get(base) or outline.notebook.definers.get(base)
        if holder is None and explicit:
            holder = self._claims.setdefault(base, cell)
            if holder is not cell:
                raise UsageError(f"The cell at line {holder.line} also names a node '{base}'. Give each its own name.")
        if holder is cell:
            count += outline.counts[base] - len(reserved)
        else:
            base = f"{cell.label}.{base}"
        return f"{base}[{count}]" if count else base
