"""Every use of the private names of marimo's kernel. The browser tests are their contract."""

from __future__ import annotations

import ast
import asyncio
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, Protocol

from marimo import Html
from marimo._ast.cell import CellConfig
from marimo._ast.codegen import generate_filecontents
from marimo._ast.compiler import cell_id_from_filename, fix_source_position, solve_source_position
from marimo._output.formatters.repr_formatters import _maybe_as_anywidget_html
from marimo._plugins.ui._impl.anywidget.init import WIDGET_COMM_MANAGER
from marimo._plugins.ui._impl.comm import MarimoComm
from marimo._runtime.context import get_context
from marimo._runtime.context.utils import get_mode
from marimo._runtime.runner.cell_runner import Runner
from marimo._runtime.runner.hooks import Priority

from agentpark.engine.naming import SITES, call_sites
from agentpark.notebook.marimo_internals import MarimoStopError

__all__ = ["cell_id_from_filename"]
KernelCell = tuple[str, bool]  # its code, and whether it is disabled


class Listener(Protocol):
    def before_pass(self, cells: list[str]) -> None: ...
    def before_cell(self, cell: str) -> None: ...
    def after_cell(self, cell: str, error: object, output: Callable[[], object]) -> Html | None: ...
    def after_pass(self) -> None: ...


class Kernel:
    """One marimo kernel: an editor's process, or one visitor's thread of an app."""

    def __init__(self) -> None:
        self._context = get_context()
        self._kernel = self.identity()
        self._woken: set[str] = set()
        self.is_app = get_mode() == "run"

    @staticmethod
    def identity() -> Any:
        return get_context()._kernel  # type: ignore[attr-defined]

    @property
    def filename(self) -> str | None:
        return self._kernel.app_metadata.filename  # type: ignore[no-any-return]

    @property
    def globals(self) -> dict[str, Any]:
        return self._kernel.globals  # type: ignore[no-any-return]

    @property
    def is_closed(self) -> bool:
        return not self._kernel.globals

    @property
    def request(self) -> Any:
        """The HTTP request that caused this pass. None in a pass that we woke, or that a file watcher began."""
        return self._context.request

    @property
    def running_cell(self) -> str | None:
        return self._context.cell_id

    def has_cell(self, cell: str) -> bool:
        return cell in self._kernel.graph.cells and cell not in self._kernel.errors

    def cells(self) -> dict[str, KernelCell]:
        """Every cell that could run, also those that have not run yet."""
        kernel = self._kernel
        codes = {id: request.code for id, request in kernel._pending_execution_requests.copy().items()}
        codes |= {id: cell.code for id, cell in kernel.graph.cells.copy().items()}
        configs = {id: metadata.config for id, metadata in kernel.cell_metadata.copy().items()}
        return {
            id: (code.strip(), id in configs and configs[id].disabled)
            for id, code in codes.items()
            if id not in kernel.errors
        }

    def tell_call_sites(self) -> None:
        """An app's cells are compiled under the file's name, but not at the file's columns."""
        if self.is_app and self.filename:
            trees: list[ast.stmt] = []
            for code, _ in self.cells().values():
                position = solve_source_position(code, self.filename)
                trees += fix_source_position(ast.parse(code), position).body if position else []
            self.globals[SITES] = call_sites(ast.Module(trees, []))

    def wake(self, cells: set[str]) -> None:
        """Have these cells and their descendants run again. Any thread may call this."""
        for id in cells:
            if cell := self._kernel.graph.cells.get(id):
                cell.set_stale(True)
                self._woken.add(id)
        self._kernel._execute_stale_cells_callback()

    def listen(self, listener: Listener) -> None:
        """Call from a cell. The pass in progress is heard from here on."""

        def before_pass(context: Any) -> None:
            for id in self._woken & set(context.cells_to_run):
                # One that a stopped ancestor keeps from running would otherwise join every later wake-up.
                self._woken.discard(id)
                context.graph.cells[id].set_stale(False)
            listener.before_pass(list(context.cells_to_run))

        def after_cell(cell: Any, context: Any, result: Any) -> None:
            stopped = result.exception is None or isinstance(result.exception, MarimoStopError)

            def output() -> object:
                own = result.output if result.output is not None or not result.accumulated_output else None
                return (
                    (result.accumulated_output.stack() if own is None and result.accumulated_output else own)
                    if stopped
                    else None
                )

            if (shown := listener.after_cell(cell.cell_id, result.exception, output)) is not None and stopped:
                result.output = shown

        # A pass works on its own copy of the kernel's hooks, so the one in progress needs them too.
        runner = next(runner for frame in _all_frames() if isinstance(runner := _self_in(frame), Runner))
        for hooks in (self._kernel._hooks, runner._hooks):
            hooks.add_preparation(before_pass, Priority.LATE)
            hooks.add_pre_execution(lambda cell, context: listener.before_cell(cell.cell_id))
            hooks.add_post_execution(after_cell, Priority.EARLY)
            hooks.add_on_finish(lambda context: listener.after_pass(), Priority.LATE)


def _self_in(frame: FrameType) -> object:
    return frame.f_locals.get("self") if frame.f_code.co_name == "run_all" else None


def _all_frames() -> Iterator[FrameType]:
    """This stack, then those of the loop's other tasks: an async cell is a task of its own."""
    yield from (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    for task in asyncio.all_tasks():
        coroutine: Any = task.get_coro()
        while frame := getattr(coroutine, "cr_frame", None):
            yield frame
            coroutine = coroutine.cr_await


def notebook_source(cells: dict[str, KernelCell]) -> str:
    """The file that marimo would save for these cells."""
    names = ["setup" if id == "setup" else "_" for id in cells]
    configs = [CellConfig(disabled=disabled) for _, disabled in cells.values()]
    return generate_filecontents([code for code, _ in cells.values()], names, configs)


def _sendable(value: Any) -> Any:
    """marimo drops a message that holds half of a surrogate pair."""
    if isinstance(value, dict):
        return {_sendable(key): _sendable(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_sendable, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) and not value.isascii() else value


class Widget:
    """A widget in anywidget's protocol. Its Python library is not used: importing it takes longer than 100 cards do."""

    def __init__(self, module: str, state: dict[str, Any], on_message: Callable[[Any], None]) -> None:
        id: Any = uuid.uuid4().hex
        opening = {"method": "open", "state": {**_sendable(state), "_esm": module}}
        self._comm = MarimoComm(id, WIDGET_COMM_MANAGER, "jupyter.widgets", opening)
        self._comm.on_msg(lambda message: on_message(message["content"]["data"].get("content")))
        found = _maybe_as_anywidget_html({"application/vnd.jupyter.widget-view+json": {"model_id": id}})
        self.html = Html(found[1] if found else "")

    def update(self, state: dict[str, Any]) -> None:
        self._comm.send({"method": "update", "state": _sendable(state)})

    def send(self, content: object) -> None:
        self._comm.send({"method": "custom", "content": _sendable(content)})

    def close(self) -> None:
        with suppress(OSError, EOFError):  # the page's connection went first
            self._comm.close()
