"""A node made outside any run is a run of its own."""

from __future__ import annotations

from pathlib import Path

from agentpark.engine.arguments import Arguments
from agentpark.engine.loop import engine
from agentpark.engine.naming import Origin
from agentpark.engine.node import Node
from agentpark.engine.run import Run


class _RunOfOneNode(Run):
    _kind = "node"


def run_alone(node: Node, arguments: Arguments, origin: Origin) -> None:
    """Run it now, and raise if it fails. Under an `await`, leave the waiting to that."""
    run = _RunOfOneNode(f"{Path(origin.file).stem.strip('<>')}.py")
    if origin.awaited or engine.is_current:
        run._open().root.add(node, arguments, origin)
        run._leave(None)
        return
    with run:
        assert run._execution
        run._execution.root.add(node, arguments, origin)
