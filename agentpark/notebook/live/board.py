"""The nodes that a kernel's cells have made, which cells have read them, and which cells are stopped."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from agentpark.core.errors import NodeFailed
from agentpark.core.failure import Failure
from agentpark.engine.port import Outcome, Port
from agentpark.notebook.absent import Absent
from agentpark.notebook.live.live_node import LiveNode, NotYet
from agentpark.notebook.live.snapshot import Snapshot
from agentpark.notebook.marimo_internals import MarimoStopError


@dataclass
class CellState:
    """One execution of one cell."""

    nodes: list[LiveNode] = field(default_factory=list)
    read: dict[LiveNode, object] = field(default_factory=dict)  # with the version that it saw
    lineage: dict[LiveNode, None] = field(default_factory=dict)  # the nodes behind its plain values
    ended: bool = False
    error: object = None


class Board:
    def __init__(self) -> None:
        self.cells: dict[str, CellState] = {}  # in the order in which they ran, so upstream comes first

    def nodes(self) -> Iterator[LiveNode]:
        return (node for state in self.cells.values() for node in state.nodes)

    def begin(self, id: str, snapshot: Snapshot, namespace: dict[str, object]) -> CellState:
        self.cells.pop(id, None)
        state = self.cells[id] = CellState()
        cell = snapshot.cell_of.get(id)
        for name, parent in cell.parents.items() if cell else ():
            if (
                name
                and not isinstance(namespace.get(name), Port)
                and (theirs := self.cells.get(snapshot.id_of[parent]))
            ):
                state.lineage |= theirs.lineage
        return state

    def cells_to_wake(self) -> set[str]:
        """Those that read a value which has since come, gone or changed."""
        return {
            id
            for id, state in self.cells.items()
            if state.ended and any(node.version != seen for node, seen in state.read.items())
        }

    def stand_ins_for(self, id: str, snapshot: Snapshot) -> dict[str, Absent] | None:
        """Values for a join's variables from stopped cells. None if it is no join, or one of them may yet run."""
        cell = snapshot.cell_of.get(id)
        if not (cell and any(node.kind.is_join for node in snapshot.notebook.outline.nodes_of[cell])):
            return None
        stand_ins = {}
        for name, parent in cell.parents.items():
            errors = self._errors_at_or_above(snapshot.id_of[parent], snapshot)
            if any(isinstance(error, NotYet) for error in errors) or (errors and not name):
                return None
            if errors:
                stand_ins[name] = Absent(name, next(filter(None, map(_cause_of, errors)), None))
        return stand_ins

    def _errors_at_or_above(self, id: str, snapshot: Snapshot) -> list[object]:
        errors, seen, stack = [], {id}, [id]
        while stack:
            current = stack.pop()
            cell = snapshot.cell_of[current]
            if cell.text.is_disabled:
                errors.append(MarimoStopError(None))
            elif state := self.cells.get(current):
                errors += [state.error] if state.error else []  # type: ignore[list-item]
            else:  # it did not run, so the reason is further up
                above = {snapshot.id_of[parent] for parent in cell.parents.values()} - seen
                seen |= above
                stack += above
        return list(errors)


def _cause_of(error: object) -> Outcome | None:
    if isinstance(error, NodeFailed) and isinstance(error.outcome, Outcome):
        return error.outcome
    if isinstance(error, MarimoStopError):
        return None
    cause = Outcome("a cell above", "failed")
    cause.failure = Failure(str(error))
    return cause
