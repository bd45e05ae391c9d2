"""Builds the views of a kernel's cards and run bar, and sends the pages what has changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentpark.core.errors import AgentParkError
from agentpark.notebook import web
from agentpark.notebook.live.bar import bar_of
from agentpark.notebook.live.large_files import LargeFiles
from agentpark.notebook.live.live_node import PENDING, LiveNode
from agentpark.notebook.live.marimo_kernel import Widget
from agentpark.notebook.live.visitors import COOKIE
from agentpark.notebook.views import View, Views
from agentpark.store.events import RunEvent
from agentpark.store.memory import MemoryKey
from agentpark.store.runs import RunRecord

if TYPE_CHECKING:
    from agentpark.notebook.live.session import Session

MOST_HIDDEN_CARDS = 30
_CHANGES = {"save_file_node": "writes a file", "console_command_node": "runs a command", "agent_node": "may use tools"}
_CHANGES |= dict.fromkeys(("approval_node", "ask_node"), "asks a person")
_CHANGES |= {"coding_task_node": "starts a coding agent", "merge_branch_node": "changes a git branch"}


@cache
def _module() -> str:
    return web.bundle() + Path(__file__).with_name("widget.js").read_text(encoding="utf-8")


class Cards:
    """Each cell that makes nodes has one widget. The first of them in the file also holds the run bar."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._files = LargeFiles()
        self._views = Views(session.store, self._files.link_to, show_code=not session.kernel.is_app)
        self._widgets: dict[str, Widget] = {}
        self._sent: dict[str, dict[str, Any]] = {}
        self._built: dict[str, tuple[object, View]] = {}  # the journal's part of each card, and what it was built from
        self.refusals: dict[str | None, str] = {}  # why the last action on a node, or on the bar, was refused

    def open(self, cell: str, nodes: list[LiveNode], on_message: Callable[[Any], None]) -> Widget:
        self.close(cell)
        state: dict[str, Any] = {f"card:{node.path}": self._card(node) for node in nodes}
        cookie = self._session.viewer.new_cookie
        state |= {"names": [node.path for node in nodes], "bar": None, "cookie": cookie and f"{COOKIE}={cookie}"}
        self._sent[cell] = state
        self._widgets[cell] = Widget(_module(), state, on_message)
        return self._widgets[cell]

    def close(self, cell: str) -> None:
        if widget := self._widgets.pop(cell, None):
            widget.close()
            del self._sent[cell]

    def forget(self, names: Iterable[str]) -> None:
        for name in names:
            self._built.pop(name, None)

    def refresh(self) -> None:
        session, host = self._session, self._bar_host()
        for cell, widget in self._widgets.items():
            state: dict[str, Any] = {f"card:{node.path}": self._card(node) for node in session.board.cells[cell].nodes}
            state["bar"] = self._bar() if cell == host else None
            sent = self._sent[cell]
            if changed := {key: value for key, value in state.items() if sent[key] != value}:
                sent |= changed
                widget.update(changed)

    def stream(self, events: Iterable[RunEvent], only_to: str | None = None) -> None:
        cell_of = {node.path: node.cell for node in self._session.board.nodes() if node.cell in self._widgets}
        batches: dict[str | None, list[View]] = defaultdict(list)
        host = self._bar_host()
        for event in events if self._session.judge.picked is None else ():
            batches[cell_of.get(event.node, host)].append(event.to_json())
        for cell, batch in batches.items():
            if cell and only_to in (None, cell):
                self._widgets[cell].send({"stream": batch})

    def send_piece(self, cell: str, asked: dict[str, Any]) -> None:
        if widget := self._widgets.get(cell):
            piece = self._files.piece(asked.get("link"), asked.get("offset"))
            widget.send({"piece": piece | {"id": asked.get("id")}})

    def _bar_host(self) -> str | None:
        cell_of = self._session.snapshot.cell_of
        return min(self._widgets, key=lambda cell: cell_of[cell].index if cell in cell_of else 1e9, default=None)

    def _from_journal(self, name: str, record: Any, has_chat: bool = False) -> View:
        follower = self._session.follower
        run = follower.run(record.run) if record else None
        basis = (record, run and run.status)
        if name not in self._built or self._built[name][0] != basis:
            view = self._views.card(run, record) if run else {}
            if view.get("error") and not self._session.kernel.is_app:
                view["error"] = asdict(self._session.snapshot.in_file(record.error))
            if has_chat:
                view["conversation"] = self._views.conversation(
                    MemoryKey(follower.graph, follower.conversation, name), record
                )
            self._built[name] = (basis, view)
        return self._built[name][1]

    def _card(self, node: LiveNode) -> View:
        session, name, node_type = self._session, node.path, type(node.node)
        compose = session.actions.compose_for(node)
        view = self._from_journal(name, node.record, has_chat=node_type.type_id == "agent_node") | {
            "name": name,
            "type": node_type.__name__,
            "state": node.status,
            "effect": node_type.effect_to_warn_of(),
            "pinned": name in session.follower.pins,
            "notices": session.follower.notices.get(name, []) if session.judge.picked is None else [],
            "requests": self._requests(name),
            "actions": session.actions.offered_on(node),
            "compose": compose,
            "task": self._views.task(node.record),
            "refusal": self.refusals.get(name),
        }
        if node.status in ("waiting", "unknown") and not (view["requests"] or session.viewer.is_owner):
            view["notices"] = ["This waits for the app's owner. You can come back later."]
        if node.status == "stale":
            reason = "Its settings, its code or something upstream has changed"
            view["stale"] = {"reason": reason, "changes": self._changes(node), "last_usage": view["usage"]}
        return view

    @staticmethod
    def _changes(node: LiveNode) -> str | None:
        try:
            effect = node.node.effect_with(node.arguments.resolve_settings())
        except (AgentParkError, LookupError):
            effect = node.node.effect
        return _CHANGES.get(node.node.type_id, "acts outside the notebook") if effect == "external" else None

    def _requests(self, name: str | None = None) -> list[View]:
        session = self._session
        return [
            self._views.request(request)
            for request in session.follower.requests
            if name in (None, request.path.partition("/")[0]) and session.actions.may_answer(request)
        ]

    def _bar(self) -> View:
        session, follower = self._session, self._session.follower
        outline, run = session.snapshot.notebook.outline, session.actions.run_in_view()
        live = {node.path: node for node in session.board.nodes()}
        visible = {name for name, node in live.items() if node.cell in self._widgets}
        names = list(dict.fromkeys([*outline.nodes, *live]))
        hidden = {name: self._hidden_card(name, live.get(name), run) for name in names if name not in visible}
        working = any(node.status == "running" for node in live.values())
        return bar_of(follower, outline, run, show_code=not session.kernel.is_app) | {
            **({"state": "running"} if working else {}),
            **({"graph": Path(follower.graph).stem} if session.kernel.is_app else {}),
            "nodes": [
                {key: hidden[name][key] for key in ("name", "type", "state")} | {"hidden": True}
                if name in hidden
                else {"name": name, "type": type(live[name].node).__name__, "state": live[name].status}
                for name in names
            ],
            "stale": sum(node.status == "stale" for node in live.values()),
            "requests": self._requests(),
            "picked": session.judge.picked and follower.run(session.judge.picked).id,
            "actions": session.actions.offered_on_bar(),
            "cards": [card for card in hidden.values() if card["state"] != "idle"][:MOST_HIDDEN_CARDS],
            "refusal": self.refusals.get(None),
        }

    def _hidden_card(self, name: str, node: LiveNode | None, run: RunRecord | None) -> View:
        """For a node whose cell is behind a stopped one, or shows an error."""
        if node:
            return self._card(node) | {"requests": []}
        session = self._session
        picked = session.judge.picked
        record = session.store.steps.get(picked, name) if picked else session.follower.latest(name)
        is_coming = run and run.status in PENDING and (record is None or record.run < run.key)
        view = (
            {"state": "queued" if is_coming else "idle"}
            if is_coming or not record
            else self._from_journal(name, record)
        )
        return view | {"name": name, "type": session.snapshot.notebook.outline.nodes[name].kind.name}
