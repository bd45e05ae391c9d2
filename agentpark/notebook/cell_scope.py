"""One cell in one headless run: the scope in which its nodes are named and admitted."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentpark.engine.arguments import Arguments
from agentpark.engine.port import Outcome
from agentpark.engine.scope import Scope
from agentpark.engine.step import Step
from agentpark.notebook.cell_names import CellNames
from agentpark.notebook.cells import Cell

if TYPE_CHECKING:
    from agentpark.notebook.headless import Driver


class CellScope(Scope):
    __slots__ = ("_driver", "_names", "cause", "cell", "feeds_downstream", "is_downstream", "steps", "stopped")

    def __init__(self, driver: Driver, cell: Cell) -> None:
        super().__init__(driver.scope.execution, driver.scope.prefix, driver.scope)
        self._driver = driver
        self._names = CellNames(driver.plan.notebook.outline, cell, driver.name_claims)
        self.cell = cell
        self.failures = driver.scope.failures
        self.steps: dict[str, Step] = {}
        self.made = self.steps
        self.stopped = False
        self.cause: Outcome | None = None  # the failure that stopped it
        self.is_downstream = False  # it has used a value that comes from the run's start
        self.feeds_downstream = False  # what it defines may hold such a value

    def name_for(self, base: str, arguments: Arguments) -> str:
        return self._names.next(base, explicit=arguments.name is not None)

    def restart_names(self) -> None:
        self._names.restart()

    def admit(self, step: Step) -> None:
        reach = self._driver.reach
        step.will_be_handled |= step.origin.name in self._driver.plan.notebook.outline.failed_ports
        reach.admit(step, step.path.removeprefix(self.prefix), cell_is_downstream=self.is_downstream)
        self.feeds_downstream |= step in reach.downstream

    def note_read(self, step: Step) -> None:
        if step in self._driver.reach.downstream:
            self.is_downstream = self.feeds_downstream = True
