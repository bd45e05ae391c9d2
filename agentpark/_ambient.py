"""Chooses the driver for a node that is made outside any run. It sits above all layers, since it picks among them."""

from __future__ import annotations

import sys
from types import FrameType

from agentpark.engine.arguments import Arguments
from agentpark.engine.naming import origin_of
from agentpark.engine.node import Node


def drive(node: Node, arguments: Arguments, caller: FrameType) -> None:
    if "marimo" in sys.modules:
        from agentpark.notebook.marimo_internals import in_kernel, notebook_run_as_script

        if in_kernel():
            from agentpark.notebook.live.session import Session

            Session.current().add(node, arguments, origin_of(caller))
            return
        if notebook := notebook_run_as_script():
            # `python graph.py` becomes one durable run, with all the rules of `agentpark run`.
            from agentpark.cli import main

            raise SystemExit(main(["run", notebook, *sys.argv[1:]]))
    from agentpark.engine.alone import run_alone

    run_alone(node, arguments, origin_of(caller))
