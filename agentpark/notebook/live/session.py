"""One kernel's session: it hears marimo run the cells, and has a thread that keeps them up with the journal."""

from __future__ import annotations

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import marimo as mo

from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.park import Park
from agentpark.engine.arguments import Arguments
from agentpark.engine.naming import Origin
from agentpark.engine.node import Node
from agentpark.engine.port import Port
from agentpark.notebook.cell_names import CellNames
from agentpark.notebook.cells import Cell
from agentpark.notebook.elements import split_off_passwords
from agentpark.notebook.live.actions import Actions
from agentpark.notebook.live.board import Board, CellState
from agentpark.notebook.live.cards import Cards
from agentpark.notebook.live.follower import Follower
from agentpark.notebook.live.judge import Judge
from agentpark.notebook.live.launcher import Launcher
from agentpark.notebook.live.live_node import PENDING, LiveNode, NotYet
from agentpark.notebook.live.marimo_kernel import Kernel
from agentpark.notebook.live.snapshot import Snapshot
from agentpark.notebook.live.visitors import Viewer, app_viewer
from agentpark.notebook.marimo_internals import UIElement, frontend_value
from agentpark.store import Store

BUSY_SECONDS = 0.01
IDLE_SECONDS = 0.1
PROGRESS_SECONDS = 0.1  # between redraws for what happens inside a node


class Session:
    def __init__(self) -> None:
        kernel = self.kernel = Kernel()
        path = Path(kernel.filename).resolve() if kernel.filename else None
        park = Park.find(near=path)
        self._path = path or park.workspaces / "untitled.py"
        self.store = Store.of(park)
        self.viewer = app_viewer(kernel.request) if kernel.is_app else Viewer()
        self.snapshot = Snapshot(self._path, kernel.cells(), None)
        self.board = Board()
        self.follower = Follower(self.store, park.graph_id(self._path), self.viewer.conversation)
        self.launcher = Launcher(self.follower)
        self.judge = Judge(self.follower, self.launcher, lambda node: self.actions.plan_for(node))
        self.actions: Actions = Actions(self)
        self.cards = Cards(self)
        self._lock = threading.RLock()
        self._inbox: queue.SimpleQueue[tuple[str, Any] | None] = queue.SimpleQueue()
        self._kernel_thread = threading.get_ident()
        self._names: CellNames | None = None
        self._name_claims: dict[str, Cell] = {}
        self._cell: str | None = None  # the one whose code is running
        self._edited: set[str] = set()
        self._made_before: dict[str, set[str]] = {}  # by cell: the names whose work must end if they are not made again
        self._stand_ins: list[str] = []
        self._joins_woken: set[str] = set()
        self._woken: set[str] = set()
        self._in_pass = True
        self._is_dirty = True
        self._busy: set[str] = set()
        kernel.listen(self)
        kernel.tell_call_sites()
        self._hide_passwords()
        self.before_cell(kernel.running_cell or "")
        threading.Thread(target=self._keep_up, name="agentpark-notebook", daemon=True).start()

    @staticmethod
    def current() -> Session:
        kernel = Kernel.identity()
        if not hasattr(kernel, "agentpark_session"):
            kernel.agentpark_session = Session()
        return kernel.agentpark_session  # type: ignore[no-any-return]

    # In the kernel's thread

    def add(self, node: Node, arguments: Arguments, origin: Origin) -> None:
        if self._cell is None or self._names is None or threading.get_ident() != self._kernel_thread:
            raise UsageError("In a notebook, make nodes in a cell's own code, not in a callback, thread or scratchpad.")
        with self._lock:
            state = self.board.cells[self._cell]
            name = self._names.next(
                arguments.name or origin.name or type(node).__name__, explicit=arguments.name is not None
            )
            live = node._outcome = LiveNode(name, self._cell, node, arguments, origin, self._on_read)
            live.upstream += state.lineage
            live.was_edited = self._cell in self._edited
            live.will_be_handled = origin.name in self.snapshot.notebook.outline.failed_ports
            state.nodes.append(live)
            self.judge.judge(live)

    def _on_read(self, node: LiveNode) -> bool:
        if self._cell is None or threading.get_ident() != self._kernel_thread:
            return False
        with self._lock:
            state = self.board.cells[self._cell]
            state.read.setdefault(node, node.version)
            state.lineage[node] = None
        return True

    def before_pass(self, cells: list[str]) -> None:
        with self._lock:
            self._in_pass = True
            by_person = self.kernel.request is not None
            changed = self._take_snapshot()
            if by_person and not self.kernel.is_app:
                self._edited |= changed
            now = time.monotonic()
            for id in cells:
                if by_person or changed:
                    self.judge.touched[id] = now
                self._drop(id)
            self._woken -= set(cells)
            self._name_claims = {
                name: cell
                for name, cell in self._name_claims.items()
                if self.snapshot.id_of.get(cell) in self.board.cells
            }
            self._hide_passwords()
            # marimo leaves out a cell whose variables are missing, so the joins' are bound while it looks.
            for id in self._joins_woken & set(cells):
                self._bind_stand_ins(id)

    def before_cell(self, cell: str) -> None:
        with self._lock:
            self._unbind_stand_ins()
            self._bind_stand_ins(cell)
            self.board.begin(cell, self.snapshot, self.kernel.globals)
            known = self.snapshot.cell_of.get(cell)
            self._names = CellNames(self.snapshot.notebook.outline, known, self._name_claims) if known else None
            self._cell = cell

    def after_cell(self, cell: str, error: object, output: Callable[[], object]) -> mo.Html | None:
        with self._lock:
            state = self.board.cells.setdefault(cell, CellState())
            shown = self._readable(output(), state)
            self._cell, state.ended, state.error = None, True, error
            self._unbind_stand_ins()
            if not (isinstance(error, NotYet) and error.node.status in PENDING):
                self._edited.discard(cell)
                self._end_work_of(self._made_before.pop(cell, set()) - {node.path for node in self.board.nodes()})
            if not state.nodes or not (error is None or hasattr(error, "output")):
                return shown if isinstance(shown, mo.Html) else None
            widget = self.cards.open(cell, state.nodes, lambda message: self._inbox.put((cell, message)))
            return widget.html if shown is None else mo.vstack([widget.html, shown])

    def _readable(self, output: object, state: CellState) -> object:
        """A cell that ends in a node shows that node's text, unless its card is right there."""
        if not isinstance(output, Port):
            return output
        if output._outcome in state.nodes:
            return None
        with suppress(NotYet, AgentParkError):
            return mo.plain_text(output.text)
        return mo.Html("")

    def after_pass(self) -> None:
        with self._lock:
            self._in_pass, self._is_dirty = False, True
            self._unbind_stand_ins()
            # marimo never runs a join below a stopped cell, so it is woken on its own, once.
            waiting = {id for id in self.snapshot.cell_of if id not in self.board.cells}
            joins = {id for id in waiting if self.board.stand_ins_for(id, self.snapshot)}
            self._woken -= self._joins_woken
            again, self._joins_woken = joins - self._joins_woken, joins
            if again:
                self.kernel.wake(self._first_of(again))
                self._joins_woken = joins - (again - self._first_of(again))
        self._inbox.put(None)

    def _first_of(self, cells: set[str]) -> set[str]:
        """One cell at a time: a join below another join has to see what that gives."""
        ids = (self.snapshot.id_of[cell] for cell in self.snapshot.notebook.order)
        return {next(id for id in ids if id in cells)}

    def _bind_stand_ins(self, cell: str) -> None:
        for name, absent in (self.board.stand_ins_for(cell, self.snapshot) or {}).items():
            if self.kernel.globals.setdefault(name, absent) is absent:
                self._stand_ins.append(name)

    def _unbind_stand_ins(self) -> None:
        while self._stand_ins:
            self.kernel.globals.pop(self._stand_ins.pop(), None)

    def _take_snapshot(self) -> set[str]:
        """Catch up with the kernel's cells, and give those whose code is new."""
        before, now = self.snapshot.kernel_cells, self.kernel.cells()
        if now != before:
            self.snapshot = Snapshot(self._path, now, self.snapshot)
        for id in before.keys() - now.keys():
            self._drop(id)
            self._end_work_of(self._made_before.pop(id, set()))
        return {id for id, (code, _) in now.items() if id not in before or before[id][0] != code}

    def _drop(self, cell: str) -> None:
        self.cards.close(cell)
        if state := self.board.cells.pop(cell, None):
            self._made_before.setdefault(cell, set()).update(node.path for node in state.nodes)

    def _end_work_of(self, names: set[str]) -> None:
        for name in names:
            if name not in self.snapshot.notebook.outline.nodes or self.launcher.is_running_alone(name):
                self.launcher.stop(name)

    def _hide_passwords(self) -> None:
        namespace, notebook = self.kernel.globals, self.snapshot.notebook
        values = {
            name: frontend_value(e) for name in notebook.definers if isinstance(e := namespace.get(name), UIElement)
        }
        for name, value in split_off_passwords(notebook, values)[1].items():
            self.store.park.secrets.declare_field(name, value)

    # In the session's own thread

    def _keep_up(self) -> None:
        drawn = 0.0
        while not self.kernel.is_closed:
            try:
                with suppress(queue.Empty):
                    self._on_message(self._inbox.get(timeout=BUSY_SECONDS if self.follower.is_busy else IDLE_SECONDS))
                with self._lock:
                    redraw_progress = bool(self._busy) and time.monotonic() > drawn + PROGRESS_SECONDS
                    drawn = time.monotonic() if redraw_progress else drawn
                    self._catch_up(redraw_progress)
            except Exception:  # the cards must come back to life when, say, the disk has room again
                if not self.kernel.is_closed:
                    logging.getLogger("agentpark").exception("The notebook's cards could not be updated.")
                    time.sleep(1)
        with self._lock:
            for cell in list(self.board.cells):
                self.cards.close(cell)

    def _on_message(self, received: tuple[str, Any] | None) -> None:
        if received is None or not isinstance(received[1], dict):
            return
        cell, message = received
        with self._lock:
            if message.get("action") == "hello":  # a page has just drawn this cell
                self.cards.stream(
                    [event for events in self.follower.streamed.values() for event in events], only_to=cell
                )
                return
            if message.get("action") == "piece":
                self.cards.send_piece(cell, message)
                return
            self.cards.refusals = {}
            self._is_dirty = True
            try:
                self.actions.perform(message)
            except AgentParkError as error:
                self.cards.refusals[message.get("node")] = str(error)

    def _catch_up(self, redraw_progress: bool) -> None:
        if not self._in_pass and any(not self.kernel.has_cell(id) for id in self.board.cells):
            self._take_snapshot()  # deleting a cell that nothing depends on begins no pass
            self._is_dirty = True
        listed, requests, pins = self.follower.listed, self.follower.requests, self.follower.pins
        news = self.follower.poll()
        if news:
            self._busy |= news.busy
            follower = self.follower
            self._is_dirty |= bool(news.moved) or (listed, requests, pins) != (
                follower.listed,
                follower.requests,
                follower.pins,
            )
        if redraw_progress or (news and news.moved):
            self.cards.forget(self._busy)
            self._busy, self._is_dirty = set(), True
        if self._is_dirty:
            self._is_dirty = False
            for node in self.board.nodes():
                self.judge.judge(node)
            self.cards.refresh()
            if not self._in_pass and (cells := self.board.cells_to_wake() - self._woken):
                self._woken |= cells
                self.kernel.wake(cells)
        if news and news.text:
            self.cards.stream(news.text)
