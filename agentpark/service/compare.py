"""Two runs side by side, node by node."""

from __future__ import annotations

import json
from difflib import unified_diff
from itertools import islice
from typing import Any

from agentpark.core.contract import RESULT
from agentpark.core.errors import UsageError
from agentpark.core.jsonio import loads
from agentpark.core.message import Data, Message, Resource, Text, ToolCall
from agentpark.core.park import Park
from agentpark.notebook.plan import Plan
from agentpark.service.runs import summary_of
from agentpark.service.timeline import Timeline, brief_of
from agentpark.store.steps import StepRecord

Json = dict[str, Any]
MOST_LINES = 1000  # of each text that are matched against the other, from the first that differs
LONGEST_LINE = 10_000
CONTEXT = 3


class Comparison:
    def __init__(self, park: Park, a: str, b: str) -> None:
        self._sides = Timeline(park, a), Timeline(park, b)
        self._store = self._sides[0].store

    def overview(self) -> Json:
        """Both runs, and how their notebooks and `mo.ui` values differ."""
        a, b = (side.run for side in self._sides)
        plans = [Plan.load(self._store, run.plan) for run in (a, b) if run.plan]
        mask = self._store.park.secrets.mask
        texts = [
            {"source": mask(plan.notebook.snapshot.text), "values": mask(_pretty(plan.page_values | plan.settings))}
            for plan in plans
        ]
        diff = _diffs(*texts) if len(texts) == 2 else ""
        return {"a": summary_of(self._store, a), "b": summary_of(self._store, b), "diff": diff}

    def nodes(self, parent: str = "", *, after: str = "a0", limit: int = 100) -> Json:
        """The steps in `parent`: the first run's, then those that only the second has. `next` is the next `after`."""
        side, position = after[:1], after[1:]
        if side not in ("a", "b") or not (position.isascii() and position.isdigit() and len(position) < 16):
            raise UsageError("`after` is the `next` of the page before. Leave it out for the first page.")
        history, steps, (a, b) = self._store.history, self._store.steps, self._makers(parent)
        ours = history.children(a, parent, after=int(position), limit=limit + 1) if side == "a" else []
        pairs: list[tuple[str, StepRecord | None, StepRecord | None]]
        pairs = [(f"a{step.position}", step, steps.get(b, step.path)) for step in ours]
        if len(ours) <= limit:
            begin = int(position) if side == "b" else 0
            theirs = history.children(b, parent, after=begin, limit=limit + 1, missing_in=a)
            pairs += [(f"b{step.position}", None, step) for step in theirs]
        rows = [self._pair(first, second) for _, first, second in pairs[:limit]]
        return {"nodes": rows, "next": pairs[limit - 1][0] if len(pairs) > limit else None}

    def diff(self, path: str) -> str:
        """How a step's input, settings, output and error differ, as a unified diff."""
        first, second = (self._store.steps.get(run, path) for run in self._makers(path.rpartition("/")[0]))
        return _diffs(_texts(first or (None if second else self._sides[0].find(path))), _texts(second))

    def _makers(self, parent: str) -> list[int]:
        """The runs that hold the steps in `parent`. Those of a reused node are in the run that made it."""
        nodes = [(side.run.key, self._store.steps.get(side.run.key, parent.partition("/")[0])) for side in self._sides]
        return [(node and node.origin) or key for key, node in nodes]

    def _pair(self, first: StepRecord | None, second: StepRecord | None) -> Json:
        a, b = (step and self._row(side, step) for side, step in zip(self._sides, (first, second), strict=True))
        changed = ["presence"]
        if first and second and a and b:
            changed = [key for key in ("status", "type") if a[key] != b[key]]
            if _refs(first) != _refs(second):
                ours, theirs = _texts(first), _texts(second)
                changed += [key for key in ours if ours[key] != theirs[key]]
        return {"path": (a or b or {})["path"], "a": a, "b": b, "changed": changed}

    def _row(self, side: Timeline, step: StepRecord) -> Json:
        inside = {"inside": self._store.steps.count_below(step.origin, step.path)} if step.origin else {}
        return side.row(step) | inside | {"brief": brief_of(step)}


def _refs(step: StepRecord) -> tuple[str | None, ...]:
    return step.inputs_ref, step.settings_ref, step.outputs_ref, step.error_ref


def _texts(step: StepRecord | None) -> dict[str, str]:
    if step is None:
        return dict.fromkeys(("input", "settings", "output", "error"), "")
    error = step.error
    outputs = [("" if port == RESULT else f"[{port}]\n") + _text(message) for port, message in step.outputs().items()]
    return {
        "input": "\n".join(map(_text, step.inputs())),
        "settings": _pretty(step.settings()),
        "output": "\n".join(outputs),
        "error": error.message if error else "",
    }


def _text(message: Message) -> str:
    """Without what differs by chance, such as the ids of calls."""
    lines = []
    for part in message.parts:
        if isinstance(part, Text):
            lines.append(part.text)
        elif isinstance(part, Data):
            lines.append(json.dumps(loads(part.json), indent=2, ensure_ascii=False))
        elif isinstance(part, Resource):
            lines.append(f"[{part.kind}] {part.uri}")
        elif isinstance(part, ToolCall):
            lines.append(f"[call] {part.name} {_pretty(part.args)}")
    return "\n".join(lines)


def _pretty(values: Json) -> str:
    return json.dumps(values, indent=2, ensure_ascii=False, sort_keys=True, default=str) if values else ""


def _diffs(first: dict[str, str], second: dict[str, str]) -> str:
    return "".join(_diff(name, first[name], second[name]) for name in first if first[name] != second[name])


def _diff(name: str, first: str, second: str) -> str:
    a, b = (text.split("\n") if text else [] for text in (first, second))
    same = next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    begin = max(same - CONTEXT, 0)
    end = begin + MOST_LINES  # matching takes quadratic time
    found = islice(unified_diff(a[begin:end], b[begin:end], lineterm="", n=CONTEXT), 2, None)
    lines = [
        "@@" if line.startswith("@@") else line[:LONGEST_LINE] + "…" * (len(line) > LONGEST_LINE) for line in found
    ]
    rest = ["@@ The rest was not compared."] if max(len(a), len(b)) > end else []
    return "\n".join([f"diff --git a/{name} b/{name}", *lines, *rest, ""])
