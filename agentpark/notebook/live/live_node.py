"""A node in a kernel: what its cell declared, and what the journal has for it now."""

from __future__ import annotations

from collections.abc import Callable

from agentpark.core.contract import NodeState
from agentpark.core.errors import NodeFailed, Skipped
from agentpark.core.usage import Usage
from agentpark.engine.arguments import Arguments
from agentpark.engine.fingerprint import code_of
from agentpark.engine.naming import Origin
from agentpark.engine.node import Node
from agentpark.engine.port import Outcome, Port
from agentpark.notebook.marimo_internals import MarimoStopError
from agentpark.store.steps import StepRecord

# States in which there is nothing to read yet, and those of them in which a value is on its way.
PENDING = frozenset({"queued", "running", "waiting", "unknown"})
UNSETTLED = PENDING | {"idle"}


class NotYet(MarimoStopError):
    """Stops a cell that reads a node without a result. The cell runs again when there is one."""

    def __init__(self, node: LiveNode) -> None:
        super().__init__(None)
        self.node = node


class _SkippedStop(Skipped, MarimoStopError):
    """A cell can catch it as it would in any other run; if it does not, it stops without a traceback."""

    output = None


class _FailedStop(NodeFailed, MarimoStopError):
    output = None


class LiveNode(Outcome):
    def __init__(
        self,
        name: str,
        cell: str,
        node: Node,
        arguments: Arguments,
        origin: Origin,
        on_read: Callable[[LiveNode], bool],
    ) -> None:
        super().__init__(name, "idle")
        self.cell = cell
        self.node = node
        self.arguments = arguments
        self.origin = origin
        self._on_read = on_read  # says whether a cell is the reader
        captured = [port for code in code_of(arguments) for port in code.ports]
        self.ports: list[Port] = [*arguments.sources, *arguments.gates, *captured]
        self.upstream: list[LiveNode] = [port._outcome for port in self.ports if isinstance(port._outcome, LiveNode)]
        self.record: StepRecord | None = None  # the one that it shows
        self.spent = Usage()
        self.is_outdated = False  # it is stale, or something upstream is
        self.newest_run = 0  # that gave a result to it or to anything upstream
        self.was_edited = False  # its own cell was edited and run, which has not been acted on yet

    def show(self, status: NodeState, record: StepRecord | None = None) -> None:
        has_value = record is not None and status in ("done", "stale")
        if not (
            has_value and record and self.record and self.outputs and record.outputs_ref == self.record.outputs_ref
        ):
            self.outputs = record.outputs(reveal=True) if has_value and record else {}
        self.failure = record.error if record and status == "failed" else None
        self.status, self.record, self.cause = status, record, None

    @property
    def version(self) -> object:
        """Changes exactly when a cell that read it must run again."""
        if self.status in UNSETTLED:
            return None
        return (
            self.record.outputs_ref if self.outputs and self.record else (self.status, self.failure, bool(self.cause))
        )

    def wait(self) -> None:
        if self._on_read(self) and self.status in UNSETTLED:
            raise NotYet(self)

    peek = wait

    @property
    def usage(self) -> Usage:
        return self.spent

    def why_not(self, port: str) -> Exception:
        error = super().why_not(port)
        if not isinstance(error, NodeFailed):
            return _SkippedStop(*error.args)
        stop = _FailedStop(error.node, error.error)
        stop.outcome = error.outcome
        return stop
