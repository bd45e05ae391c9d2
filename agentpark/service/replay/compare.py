"""Finds where a replay first departs from its recording."""

from __future__ import annotations

import difflib
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from agentpark.service.replay.recording import Recording, ancestors

MOST_LINES = 60
_LONGEST_LINE = 300
_MOST_COMPARED = 2000  # lines, from the first that differs
_Steps = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Difference:
    path: str
    what: str  # step, type, inputs, settings, request, outcome, or for the whole run, status
    recorded: Any
    now: Any

    def __str__(self) -> str:
        if self.what == "step":
            error = f" {self.now['error']}" if self.now and "error" in self.now else ""
            return f"{self.path} is new.{error}" if self.now else f"{self.path} was recorded, but is no longer made."
        was, now = list(_lines(self.recorded)), list(_lines(self.now))
        same = next((n for n, pair in enumerate(zip(was, now, strict=False)) if pair[0] != pair[1]), 0)
        shown = slice(max(same - 3, 0), same + _MOST_COMPARED)
        diff = difflib.unified_diff(was[shown], now[shown], "recorded", "now", lineterm="", n=2)
        lines = itertools.islice((line for line in diff if not line.startswith("@@")), MOST_LINES)
        return "\n".join([f"{self.path} differs in its {self.what}:", *lines])


def first_difference(recorded: Recording, now: Recording, replaced: set[str]) -> Difference | None:
    """In the order of cause and effect: what a step was given, then the steps inside it, then what it gave."""
    was = {path: step for path, step in recorded["steps"].items() if replaced.isdisjoint(ancestors(path))}
    whole = Difference("The run", "status", recorded["status"], now["status"])
    differences = _differences(was, now["steps"], waits=now["status"] not in ("done", "failed"))
    return next(differences, whole if whole.recorded != whole.now else None)


def _differences(was: _Steps, now: _Steps, *, waits: bool) -> Iterator[Difference]:
    missing: dict[str, str] = {}  # the first that is gone from each step, or from the run
    for path in (path for path in was if path not in now):
        missing.setdefault(next((outer for outer in ancestors(path) if outer in now), ""), path)
    begun: list[str] = []

    def end(path: str) -> Iterator[Difference]:
        if path in missing and not waits:
            yield Difference(missing[path], "step", was[missing[path]], None)
        if path and _exactly(_outcome(was[path])) != _exactly(_outcome(now[path])):
            yield Difference(path, "outcome", _outcome(was[path]), _outcome(now[path]))

    for path, step in now.items():
        while begun and not path.startswith(f"{begun[-1]}/"):
            yield from end(begun.pop())
        if path not in was:
            yield Difference(path, "step", None, step)
            return
        began = "skipped" not in (step["status"], was[path]["status"])
        for what in ("type", "inputs", "settings", "request") if began else ("type",):
            if _exactly(was[path].get(what)) != _exactly(step.get(what)):
                yield Difference(path, what, was[path].get(what), step.get(what))
        begun.append(path)
    for path in (*reversed(begun), ""):
        yield from end(path)


def _outcome(step: dict[str, Any]) -> dict[str, Any]:
    return {key: step[key] for key in ("status", "output", "ports", "error") if key in step}


def _exactly(value: Any) -> str:
    """To Python, 1 equals True."""
    return json.dumps(value, sort_keys=True)


def _lines(value: Any, place: str = "") -> Iterator[str]:
    """One line for each value, or each line of a text, after the keys that lead to it."""
    if isinstance(value, dict | list) and value:
        for key, item in value.items() if isinstance(value, dict) else (("", item) for item in value):
            yield from _lines(item, f"{place}{key}: " if key else place)
    elif isinstance(value, str):
        for line in value.split("\n"):
            for start in range(0, len(line) or 1, _LONGEST_LINE):
                yield place + json.dumps(line[start : start + _LONGEST_LINE], ensure_ascii=False)
    elif value is not None or place:
        yield place + json.dumps(value)
