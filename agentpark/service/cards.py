"""A graph's cards and run bar for a page that has no kernel, and what their buttons do."""

from __future__ import annotations

from typing import Any

from agentpark.core.contract import OWNER, SETTLED
from agentpark.core.errors import Conflict, UsageError
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.engine.run import Run
from agentpark.notebook.graph import Graph
from agentpark.notebook.live.bar import bar_of, offered_for
from agentpark.notebook.live.follower import Follower
from agentpark.notebook.outline import Outline, OutlineNode
from agentpark.notebook.queueing import enqueue
from agentpark.notebook.uploads import message_from_card
from agentpark.notebook.views import View, Views
from agentpark.service import coding
from agentpark.service.files import link_to
from agentpark.service.graphs import effect_of, node_in, open_graph
from agentpark.service.nodes import stop_runs
from agentpark.service.staleness import stale_nodes
from agentpark.service.submit import queue_answer, queue_resume
from agentpark.service.wakeups import wake
from agentpark.store import Store
from agentpark.store.memory import MemoryKey
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord

_UNDER_WAY = ("queued", "running", "waiting", "unknown")


class GraphCards:
    """Follows one conversation. With `run`, the cards are those of that run. `prefix` goes before each file's URL."""

    def __init__(self, park: Park, graph: str, conversation: str = OWNER, run: str | None = None, prefix: str = ""):
        self._park, self._graph, self._conversation, self._run = park, graph, conversation, run
        self._store = Store.of(park)
        self._views = Views(self._store, link_to(park, prefix))
        self._follower: Follower | None = None
        self._outline: Outline | None = None
        self._built: dict[str, tuple[object, View]] = {}
        self._view: View = {"bar": None, "cards": {}, "names": []}

    def view(self) -> View:
        self.changes()
        return self._view

    def snapshot(self) -> list[tuple[str, Any]]:
        streamed = self._follower.streamed.values() if self._follower and not self._run else ()
        text = [event.to_json() for events in streamed for event in events]
        return [("cards", self._view), *([("text", text)] if text else [])]

    def changes(self) -> list[tuple[str, Any]]:
        """A `cards` event with the cards that changed, and a `text` event with what was streamed."""
        follower = self._follower = self._follower or Follower(self._store, self._graph, self._conversation)
        news, outline = follower.poll(), self._current_outline()
        if news is None and outline is self._outline:
            return []
        for name in news.busy | news.moved if news else ():
            self._built.pop(name, None)
        self._outline, before = outline, self._view
        self._view = self._build(follower, outline)
        events: list[tuple[str, Any]] = []
        if self._view != before:
            cards = {name: card for name, card in self._view["cards"].items() if card != before["cards"].get(name)}
            events.append(("cards", self._view | {"cards": cards}))
        if news and news.text and not self._run:
            events.append(("text", [event.to_json() for event in news.text]))
        return events

    def _current_outline(self) -> Outline:
        try:
            return open_graph(self._park, self._graph).outline
        except UsageError:
            if self._outline is None:
                raise
            return self._outline  # a save that is broken for the moment

    def _build(self, follower: Follower, outline: Outline) -> View:
        picked = self._store.runs.get(self._run) if self._run else None
        run = picked or next(iter(follower.listed), None)
        requests = [self._views.request(request) for request in follower.requests]
        cards, stale = {}, {} if picked else self._stale(follower, outline)
        for name, node in outline.nodes.items():
            step = self._store.steps.get(picked.key, name) if picked else follower.latest(name)
            card = self._from_journal(follower, node, step, picked)
            if name in stale:
                card = card | {"state": "stale", "stale": {"reason": stale[name], "last_usage": card["usage"]}}
            task = self._views.task(step)
            on_task = task["actions"] if task and not picked else []
            offered = [*_offered_on(card["state"], name in follower.pins), *(a for a in on_task if a != "follow_up")]
            can_chat = "conversation" in card or "follow_up" in on_task
            cards[name] = card | {
                "name": name,
                "type": node.kind.name,
                "effect": effect_of(self._park, outline, node),
                "pinned": name in follower.pins,
                "notices": [] if picked else list(follower.notices.get(name, [])),
                "requests": [request for request in requests if request["node"].partition("/")[0] == name],
                "actions": [] if picked else offered,
                "compose": "trigger" if node.kind.is_trigger else "chat" if can_chat else None,
                "task": task,
            }
        bar = bar_of(follower, outline, run) | {
            "nodes": [{key: card[key] for key in ("name", "type", "state")} for card in cards.values()],
            "requests": requests,
            "picked": self._run,
            "actions": offered_for(follower, run) + ["pause"] * bool(_pausable(self._store, follower.unfinished)),
        }
        return {"bar": bar, "cards": cards, "names": list(cards)}

    def _stale(self, follower: Follower, outline: Outline) -> dict[str, str]:
        if follower.is_busy:
            return {}  # what it has yet to reach would turn stale for a moment
        latest = {name: follower.latest(name) for name in outline.nodes if name not in follower.pins}
        results = {name: step for name, step in latest.items() if step and step.status == "done"}
        return stale_nodes(self._store, outline, results)

    def _from_journal(
        self, follower: Follower, node: OutlineNode, step: StepRecord | None, picked: RunRecord | None
    ) -> View:
        run = picked or (follower.run(step.run) if step else None)
        key = MemoryKey(self._graph, self._conversation, node.name)
        has_chat = node.kind.type_id == "agent_node"
        basis = (step, run and run.status, has_chat and self._store.memory.extent(key))
        if node.name not in self._built or self._built[node.name][0] != basis:
            view: View = self._views.card(run, step) if run and step else {"state": "idle", "parts": []}
            if has_chat:
                view["conversation"] = self._views.conversation(key, step)
            self._built[node.name] = (basis, view)
        return self._built[node.name][1]


def _pausable(store: Store, runs: list[RunRecord]) -> list[RunRecord]:
    running = [run for run in runs if run.status == "running"]
    return [run for run in running if run.key not in store.requests.pauses()]


def _offered_on(state: str, is_pinned: bool) -> list[str]:
    if state in _UNDER_WAY:
        return [] if state == "queued" else ["stop"]
    if is_pinned or state == "skipped":
        return ["unpin"] if is_pinned else []
    return ["retry" if state in ("failed", "cancelled") else "run", "run_from_here", *(["pin"] * (state == "done"))]


def perform(park: Park, graph: str, conversation: str, sent: dict[str, Any]) -> Run | None:
    """Do what a card's or the bar's `action` event asks, and give the run that it began or carried on."""
    store, action, name = Store.of(park), sent["action"], sent.get("node")
    if action == "answer":
        return queue_answer(park, sent["request"], sent["reply"], text=sent.get("text"), comment=sent["comment"])
    loaded = open_graph(park, graph)
    step = store.steps.last(graph, conversation, node_in(loaded, name).name, done=False) if name else None
    newest = next(iter(store.runs.newest(graph=graph, conversation=conversation, edits=False, limit=1)), None)
    task = Views(store).task(step)
    if action == "stop":
        runs = store.runs.unfinished(graph=graph, conversation=conversation)
        stop_runs(
            park, [run for run in runs if not name or (step and step.run == run.key and step.status not in SETTLED)]
        )
    elif action == "pause":
        for run in _pausable(store, store.runs.unfinished(graph=graph, conversation=conversation)):
            Run.of(store, run).pause()
    elif action in ("merge", "discard"):
        if not task:
            raise UsageError(f"There is nothing to {action}. Name a CodingTask that has run as `node`.")
        (coding.merge_task if action == "merge" else coding.discard_task)(park, task["id"])
    elif action in ("pin", "unpin") and name:
        held = step.run if action == "pin" and step and step.status == "done" else None
        store.memory.pin(MemoryKey(graph, conversation, name), held)
    elif action == "continue" or (action == "retry" and step and newest and step.run == newest.key and newest.ended):
        if not (record := store.runs.get(sent["run"]) if sent.get("run") else newest):
            raise Conflict(f"{graph} has no run to continue. Run it first.")
        # A run that was only cut off keeps its source. One that failed takes the file as it has been mended.
        return queue_resume(park, record.id, edited=record.status != "interrupted")
    elif action == "send" and name:
        return _start(loaded, conversation, name, message_from_card(park, sent), only=sent["only"], id=sent["trace_id"])
    elif action in ("run", "retry", "run_from_here"):
        return _start(loaded, conversation, name, None, only=bool(name) and action != "run_from_here")
    else:
        raise UsageError(f"'{action}' needs a node. Name it as `node`.")
    return None


def _start(
    graph: Graph, conversation: str, node: str | None, input: Message | None, *, only: bool, id: str | None = None
) -> Run:
    store, plan = Store.of(graph.park), graph.plan(input, node=node)
    plan.only, plan.reuse = only, store.memory.pins(graph.id, conversation)
    plan.replaces = input is None and node is not None and not node_in(graph, node).kind.is_trigger
    is_chat = input is not None or conversation != OWNER
    run, _ = enqueue(store, plan, id=id, conversation=conversation if is_chat else None)
    wake(graph.park)
    return run
