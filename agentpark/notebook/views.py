"""What a card shows of a step in the journal. The notebook, static exports and the sidecar all use it."""

from __future__ import annotations

import base64
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from agentpark.coding.tasks import actions_on
from agentpark.coding.worktree import DIFF
from agentpark.core.contract import RESULT
from agentpark.core.files import read_text
from agentpark.core.message import Data, Message, Meta, Resource, Text
from agentpark.engine.results import status_in
from agentpark.store import Store
from agentpark.store.memory import MemoryKey
from agentpark.store.requests import Request
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord

View = dict[str, Any]
LinkTo = Callable[[Resource], str | None]

LONGEST_TEXT = 1_000_000
LONGEST_STEP_TEXT = 4000
LARGEST_EMBEDDED_FILE = 25_000_000
MOST_STEPS = 100
MOST_MESSAGES = 60


def embed(file: Resource) -> str | None:
    """A data URL, for pages that have no server to fetch a file from."""
    try:
        if file.path.stat().st_size > LARGEST_EMBEDDED_FILE:
            return None
        return (
            f"data:{file.mime or 'application/octet-stream'};base64,{base64.b64encode(file.path.read_bytes()).decode()}"
        )
    except OSError:
        return None


class Views:
    def __init__(self, store: Store, link_to: LinkTo = embed, *, show_code: bool = True) -> None:
        self._store = store
        self._link_to = link_to
        self._show_code = show_code

    def parts(self, message: Message, *, plain: bool = False) -> list[View]:
        views = []
        diffs = {file: diff for file in message.files if (diff := self._diff(file))}
        plain = plain or bool(message.meta.get("plain"))
        for part in message.parts:
            if isinstance(part, Resource) and part in diffs:
                views.append(diffs[part])
                continue
            if diffs and isinstance(part, Data) and part.json.startswith('{"task":'):
                continue  # it repeats the summary and the diff
            if isinstance(part, Data) and message.only_lists_files:
                continue
            view = Message(part).to_json()[0] if not isinstance(part, Data) else _data_view(part)
            if isinstance(part, Text):
                view |= {"text": part.text[:LONGEST_TEXT], "plain": plain, "cut": max(len(part.text) - LONGEST_TEXT, 0)}
            elif isinstance(part, Resource):
                view["resource"]["url"] = view["url"] = self._link_to(part) if part.is_local else part.uri
            elif isinstance(part, Meta):
                view["meta"] = {key: value for key, value in part.meta.items() if key != "replay"}
            views.append(view)
        return views

    def _diff(self, file: Resource) -> View | None:
        """A coding task's change, to be shown in colour."""
        if not (file.mime == DIFF and file.is_local and file.path.is_file()):
            return None
        if not file.path.resolve().is_relative_to((self._store.park.memories / "tasks").resolve()):
            return None
        text = read_text(file.path)
        return {"type": "diff", "name": file.name, "text": text[:LONGEST_TEXT], "cut": max(len(text) - LONGEST_TEXT, 0)}

    def card(self, run: RunRecord, step: StepRecord) -> View:
        steps, made_in = self._store.steps, step.origin or step.run
        result, state, error = step.result(), step.state(), step.error
        view: View = {
            "name": step.path,
            "type": step.type,
            "state": status_in(run, step),
            "run": run.id,
            "started": step.started,
            "ended": step.ended,
            "reused": bool(step.origin),
            "usage": steps.usage(made_in, step.path).to_json(),
            "parts": self.parts(result, plain=step.type == "console_command_node") if result else [],
            "ports": [port for port in step.outputs() if port != RESULT] if result else [],
            "error": error and (asdict(error) if self._show_code else {"message": error.message}),
        }
        if task := self.task(step):
            view["task"] = task
        if "total" in state:
            view["progress"] = {"done": state["passes"], "total": state["total"]}
        inner = steps.below(made_in, step.path, limit=MOST_STEPS + 1)
        view["steps"] = [self._inner_step(run, step, record) for record in inner[-MOST_STEPS:]]
        if actions := [done for record in inner if record.type == "gui_action" and (done := record.result())]:
            view["parts"][:0] = self.parts(Message(*(shot for action in actions for shot in action.files)))
        if len(inner) > MOST_STEPS:
            view["more_steps"] = steps.count_below(made_in, step.path) - MOST_STEPS
        return view

    def task(self, step: StepRecord | None) -> View | None:
        """A CodingTask's branch, and what can be done with it. Both change after the step has ended."""
        if not (step and step.type == "coding_task_node"):
            return None
        for task in self._store.coding.find(run=step.origin or step.run, path=step.path):
            actions = actions_on(self._store, task)
            return {"id": task.id, "branch": task.branch, "status": task.status, "actions": actions}
        return None

    def _inner_step(self, run: RunRecord, outer: StepRecord, step: StepRecord) -> View:
        path, result, error = step.path.removeprefix(f"{outer.path}/"), step.result(), step.error
        of_agent = outer.type == "agent_node" and "/" not in path
        kind = "turn" if path.rpartition("/")[2].partition("[")[0] == "turn" else "tool" if of_agent else "step"
        return {
            "path": path,
            "type": step.type,
            "kind": kind,
            "state": status_in(run, step),
            "started": step.started,
            "ended": step.ended,
            "args": " ".join(message.text for message in step.inputs())[:LONGEST_STEP_TEXT] if kind == "tool" else None,
            "text": result and result.text[:LONGEST_STEP_TEXT],
            "error": error and error.message,
        }

    def conversation(self, key: MemoryKey, step: StepRecord | None = None) -> list[View]:
        """A node's memory, then the message that `step` has yet to answer."""
        remembered = self._store.memory.newest(key, MOST_MESSAGES)
        turns = [{"id": entry.id, "role": entry.role, "parts": self.parts(entry.message)} for entry in remembered]
        if step and step.status != "done" and step.inputs_ref and all(entry.run != step.run for entry in remembered):
            parts = [part for message in step.inputs() for part in self.parts(message)]
            turns.append({"id": f"run {step.run}", "role": "user", "parts": parts})
        return turns

    def request(self, request: Request) -> View:
        return request.to_json() | {"parts": self.parts(request.message)}


def _data_view(data: Data) -> View:
    """JavaScript's JSON has no NaN, so such data is shown as text, like data that is too large."""
    if len(data.json) > LONGEST_TEXT or "NaN" in data.json or "Infinity" in data.json:
        return {"type": "structured", "preview": data.json[:LONGEST_STEP_TEXT]}
    return Message(data).to_json()[0]
