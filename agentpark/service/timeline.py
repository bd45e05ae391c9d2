"""One run, for reading: its summary, its steps a page at a time, one step in full, and its board."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import asdict
from typing import Any

from agentpark.core.contract import RESULT
from agentpark.core.errors import not_found
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.engine.results import status_in
from agentpark.notebook.plan import Plan
from agentpark.notebook.views import LONGEST_TEXT, Views
from agentpark.service.files import link_to
from agentpark.service.runs import summary_of
from agentpark.store import Store
from agentpark.store.history import NOT_TASKS, Mark
from agentpark.store.steps import StepRecord

Json = dict[str, Any]
COLUMNS = {
    "queued": ("queued",),
    "running": ("running",),
    "waiting": ("waiting", "unknown"),
    "done": ("done",),
    "failed": ("failed",),
    "skipped": ("skipped", "cancelled", "stale"),
}
MOST_SPANS = 200
MOST_NOTICES = 100
LONGEST_BRIEF = 160
# What a stretch of running came to, by the state that followed it.
_STRETCHES = {"": "running", "queued": "failed", "running": "interrupted", "unknown": "interrupted", "waiting": "done"}


class Timeline:
    """`prefix` goes before each file's URL."""

    def __init__(self, park: Park, id: str, prefix: str = "") -> None:
        self.store = Store.of(park)
        self.run = self.store.runs.get(id)
        self._history = self.store.history
        self._views = Views(self.store, link_to(park, prefix))

    def overview(self, seen: str | None = None) -> Json:
        """Only `version` and `now`, if the version is still the one `seen`."""
        store, run = self.store, self.run
        requests = store.requests.pending(run=run.key)
        version = f"{run.status} {store.events.last_seq(run.key)} {','.join(request.id for request in requests)}"
        if version == seen:
            return {"version": version, "now": time.time()}
        plan = store.payloads.get(run.plan or "{}")
        is_paused = any(request.kind == "pause" for request in requests)
        is_over = run.ended is not None or run.status == "interrupted"
        actions = {
            "pause": not is_over and not is_paused,
            "continue": is_paused,
            "stop": run.ended is None,
            "resume": bool(plan) and is_over and run.status != "done" and not is_paused,
            "fork": run.kind == "notebook",
            "open": bool(plan) and run.graph in store.park.graph_ids(),
        }
        return summary_of(store, run) | {
            "version": version,
            "now": time.time(),
            "last_event": self._history.last_time(run.key),
            "paused": is_paused,
            "states": self._states(tasks_only=False),
            "failure": run.error and asdict(run.error),
            "requests": [self._views.request(request) for request in requests if request.kind != "pause"],
            "actions": [action for action, is_offered in actions.items() if is_offered],
            "start": plan.get("start"),
            "base": self._history.id_of(plan.get("base")),
            "is_retry": bool(plan.get("base") and plan.get("replaces")),
        }

    def steps(self, parent: str = "", *, status: str | None = None, after: int = 0, limit: int = 100) -> Json:
        """The steps directly in `parent` or, with `status`, those in that state at any depth."""
        if status:
            page = self._history.in_states(self.run.key, self._stored_as((status,)), after=after, limit=limit + 1)
        else:
            page = self._history.children(self.run.key, parent, after=after, limit=limit + 1)
        shown = [step for step in page[:limit] if status in (None, status_in(self.run, step))]
        marks = self._history.marks(self.run.key, [step.path for step in shown])
        rows = [self.row(step) | _course(step, marks[step.path]) for step in shown]
        return {"steps": rows, "next": page[limit - 1].position if len(page) > limit else None}

    def row(self, step: StepRecord) -> Json:
        store = self.store
        return {
            "path": step.path,
            "type": step.type,
            "status": status_in(self.run, step),
            "started": step.started,
            "ended": step.ended,
            "handled": bool(step.handled),
            "reused_from": self._history.id_of(step.origin),
            "inside": store.steps.count_below(step.run, step.path),
            "usage": self._history.spend(step.run, step.path).to_json(),
        }

    def find(self, path: str) -> StepRecord:
        if step := self.store.steps.get(self.run.key, path):
            return step
        raise not_found(f"step in run {self.run.id}", path, (s.path for s in self._history.children(self.run.key, "")))

    def step(self, path: str) -> Json:
        step, views, key = self.find(path), self._views, self.run.key
        marks, error = self._history.marks(key, [path])[path], step.error
        inner = self._history.children(key, path, limit=500) if step.type == "agent_node" else []
        is_plain = step.type in ("console_command_node", "tool")
        streamed = self._history.streamed(key, path) if step.status != "done" else {}
        return self.row(step) | {
            **_course(step, marks),
            "inputs": [views.parts(_readable(step, message)) for message in step.inputs()],
            "settings": step.settings(),
            "outputs": [
                {"port": "" if port == RESULT else port, "parts": views.parts(message, plain=is_plain)}
                for port, message in step.outputs().items()
            ],
            "streamed": {channel: text[-LONGEST_TEXT:] for channel, text in streamed.items() if text},
            "error": error and asdict(error),
            "notices": [{"time": m.time, "text": m.text} for m in marks if m.kind == "notice"][-MOST_NOTICES:],
            "models": [f"{provider}/{model}" for _, provider, model, _ in self._history.calls(key, path, path)],
            "turns": [path] if step.type == "turn" else [turn.path for turn in inner if turn.type == "turn"],
            "tool_calls": [self._tool_call(call) for call in inner if call.type == "tool"],
            "task": views.task(step),
        }

    def _tool_call(self, step: StepRecord) -> Json:
        calls = [call for message in step.inputs() for call in message.tool_calls]
        named = {"name": calls[0].name, "args": calls[0].args} if calls else {"name": step.path, "args": {}}
        return named | {"path": step.path, "status": status_in(self.run, step), "brief": brief_of(step)}

    def board(self, limit: int = 30) -> Json:
        """The run's nodes at any depth, by state, without the turns and tool calls inside agents."""
        counts, columns = self._states(tasks_only=True), []
        for name, states in COLUMNS.items():
            count = sum(counts.get(state, 0) for state in states)
            stored = self._stored_as(states)
            page = self._history.in_states(self.run.key, stored, tasks_only=True, limit=limit) if count else []
            cards = self._cards([step for step in page if status_in(self.run, step) in states])
            unmade = self._not_yet_made() if name == "queued" else []
            columns.append({"name": name, "count": count + len(unmade), "cards": [*cards, *unmade][:limit]})
        return {"columns": columns}

    def _cards(self, steps: list[StepRecord]) -> list[Json]:
        marks = self._history.marks(self.run.key, [step.path for step in steps if step.attempts > 1])
        return [
            self.row(step)
            | {"tries": _course(step, marks.get(step.path, []))["tries"]}
            | {"brief": brief_of(step), "task": self._views.task(step)}
            for step in steps
        ]

    def _not_yet_made(self) -> list[Json]:
        """The nodes whose cells have yet to run."""
        store, run = self.store, self.run
        if run.ended is not None or run.kind != "notebook" or not run.plan:
            return []
        return [
            {"path": name, "type": node.kind.type_id, "status": "queued", "is_ahead": True}
            for name, node in Plan.load(store, run.plan).notebook.outline.nodes.items()
            if not store.steps.get(run.key, name)
        ]

    def _states(self, *, tasks_only: bool) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for status, type, risky, count in self._history.counts(self.run.key):
            if not (tasks_only and type in NOT_TASKS):
                sample = StepRecord(self.store.payloads, self.run.key, "", 0, type, status, risky)
                counts[status_in(self.run, sample)] += count
        return dict(counts)

    def _stored_as(self, states: tuple[str, ...]) -> tuple[str, ...]:
        was_cut_off = self.run.status == "interrupted" and bool({"queued", "unknown"} & {*states})
        return (*states, "running") if was_cut_off else states


def _course(step: StepRecord, marks: list[Mark]) -> Json:
    """Going on after a wait is no new try."""
    spans = spans_of(step, marks)
    tries = bool(spans) + sum(span["kind"] in ("failed", "interrupted", "cancelled") for span in spans[:-1])
    is_between_tries = bool(spans) and spans[-1]["kind"] == "backoff"
    return {"spans": spans[-MOST_SPANS:], "tries": tries - is_between_tries}


def spans_of(step: StepRecord, marks: list[Mark]) -> list[Json]:
    """A step's tries, the pauses between them (`backoff`) and its waits for a person. An open one has no `end`."""
    if step.origin:
        return []
    changes = [(mark.time, mark.label) for mark in marks if mark.kind == "step"]
    spans: list[Json] = []
    for (start, state), (end, then) in zip(changes, [*changes[1:], (None, "")], strict=False):
        if state == "running":
            spans.append({"kind": _STRETCHES.get(then, then), "start": start, "end": end})
        elif state == "waiting" and spans and spans[-1]["kind"] == "waiting":
            spans[-1]["end"] = end
        elif state in ("waiting", "unknown", "queued"):
            spans.append({"kind": "backoff" if state == "queued" else "waiting", "start": start, "end": end})
    if not spans and step.started:  # a pass has only its times
        return [{"kind": step.status, "start": step.started, "end": step.ended}]
    return spans


def brief_of(step: StepRecord) -> str:
    error, result = step.error, step.result()
    text = error.message if error else result.text if result else ""
    if result and result.tool_calls and not text:
        text = f"Calls {', '.join(call.name for call in result.tool_calls)}"
    return " ".join(text[: 10 * LONGEST_BRIEF].split())[:LONGEST_BRIEF]


def _readable(step: StepRecord, message: Message) -> Message:
    """A tool's input is its call, after a shortened copy as text."""
    return Message.of(message.tool_calls[0].args) if step.type == "tool" and message.tool_calls else message
