"""Chooses the driver for a node that is made outside any run. It sits above all layers, since it picks among them."""

from __future__ import annotations

import sys
from collections.abc import Callable

from agentpark.core.park import Park
from agentpark.engine.arguments import Arguments
from agentpark.engine.naming import Origin
from agentpark.engine.node import Node


def choose_driver() -> Callable[[Node, Arguments, Origin], None]:
    if "marimo" in sys.modules:
        from agentpark.notebook.marimo_internals import in_kernel, notebook_run_as_script

        if in_kernel():
            from agentpark.notebook.live.session import Session

            return Session.current().add
        if notebook := notebook_run_as_script():
            # `python graph.py` becomes one durable run, with all the rules of `agentpark run`.
            from agentpark.cli import main

            raise SystemExit(main(["run", notebook, *sys.argv[1:]]))
    from agentpark.engine.alone import run_alone

    return run_alone


def send_notifications(park: Park) -> None:
    from agentpark.channels.courier import send_in_background

    send_in_background(park)
