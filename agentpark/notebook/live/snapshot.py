"""The kernel's cells as a `Notebook`, for naming nodes as a headless run does and for starting such runs."""

from __future__ import annotations

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agentpark.core.errors import UsageError
from agentpark.core.failure import Failure
from agentpark.notebook.cells import Cell, Notebook
from agentpark.notebook.live.marimo_kernel import KernelCell, cell_id_from_filename, notebook_source


class Snapshot:
    def __init__(self, path: Path, cells: dict[str, KernelCell], earlier: Snapshot | None) -> None:
        self.kernel_cells = cells
        self._taken = time.time()
        saved = _saved(path)
        matched = _match(saved, cells) if saved else {}
        if saved and len(matched) == len(cells) == len(saved.cells):
            self.notebook, self.cell_of = saved, matched
        else:  # the editor is ahead of the file, or behind it
            place = {id: cell.index for id, cell in (earlier.cell_of if earlier else {}).items()}
            place |= {id: cell.index for id, cell in matched.items()}
            order = sorted(cells, key=lambda id: (id != "setup", place.get(id, len(cells))))
            self.notebook = Notebook.of(path, notebook_source({id: cells[id] for id in order}))
            self.cell_of = dict(zip(order, self.notebook.cells, strict=True))
        self.id_of = {cell: id for id, cell in self.cell_of.items()}

    def as_seen(self) -> Notebook:
        """What the person sees in the editor: the file, if it was saved with edits that the kernel has not run."""
        path = self.notebook.path
        newer = path.is_file() and path.stat().st_mtime > self._taken
        return Notebook.load(path) if newer else self.notebook

    def in_file(self, failure: Failure) -> Failure:
        """The same failure, placed in the notebook's file and not in marimo's copy of one cell."""
        cell = self.cell_of.get(cell_id_from_filename(failure.file) or "")
        if cell is None:
            return failure
        path = str(self.notebook.path)
        trace = failure.trace.replace(
            f'"{failure.file}", line {failure.line},', f'"{path}", line {cell.line + failure.line - 1},'
        )
        return replace(failure, file=path, line=cell.line + failure.line - 1, trace=trace)


def _saved(path: Path) -> Notebook | None:
    with suppress(UsageError):
        return Notebook.load(path)
    return None


def _match(notebook: Notebook, cells: dict[str, KernelCell]) -> dict[str, Cell]:
    by_text: dict[KernelCell, list[Cell]] = defaultdict(list)
    for cell in notebook.cells:
        by_text[cell.text.code.strip(), cell.text.is_disabled].append(cell)
    return {id: by_text[text].pop(0) for id, text in cells.items() if by_text[text]}
