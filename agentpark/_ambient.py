"""Chooses the driver for a node that is made outside any run. It sits above all layers, since it picks among them."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any, NoReturn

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
            _run_and_exit(notebook)
    from agentpark.engine.alone import run_alone

    return run_alone


def run_if_notebook_script(function: Callable[..., Any]) -> None:
    """Under `python graph.py`, marimo's `@app.function` cannot find the source of the class that `@node` makes."""
    script, marimo = vars(sys.modules["__main__"]), sys.modules.get("marimo")
    is_in_script = getattr(inspect.unwrap(function), "__globals__", None) is script and "__file__" in script
    if marimo and is_in_script and isinstance(script.get("app"), marimo.App) and not marimo.running_in_notebook():
        _run_and_exit(script["__file__"])


def _run_and_exit(notebook: str) -> NoReturn:
    """`python graph.py` becomes one durable run, with all the rules of `agentpark run`."""
    from agentpark.cli import main

    raise SystemExit(main(["run", notebook, *sys.argv[1:]]))


def send_notifications(park: Park) -> None:
    from agentpark.channels.courier import send_in_background

    send_in_background(park)
