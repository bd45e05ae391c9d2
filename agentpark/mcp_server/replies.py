"""Runs and requests as a model should see them: what matters first, and of a bounded size."""

from __future__ import annotations

from typing import Annotated, Any, NamedTuple

from pydantic import Field

from agentpark.engine.run import Run
from agentpark.notebook.graph import GraphRun, run_of
from agentpark.store.requests import Request

Json = dict[str, Any]
PAGE = 40_000  # characters
EXCERPT = 300
DEFAULT_WAIT = 45  # many clients give up on a call after a minute
Wait = Annotated[float, Field(ge=0, le=600, description="Seconds to wait for the run to end or to ask.")]

_ADVICE = {
    "queued": "It has not ended. Call get_run with `wait`.",
    "running": "It has not ended. Call get_run with `wait`.",
    "waiting": "It goes on when its requests are answered. Then call get_run.",
}


class Awaited(NamedTuple):
    """A tool's reply that is this run, once it is at rest or the seconds have passed."""

    run: Run
    seconds: float


def cut(text: str, most: int = PAGE) -> str:
    return text if len(text) <= most else f"{text[:most]}… [{len(text) - most:,} more characters]"


def without_empty(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def request_json(request: Request) -> Json:
    described = request.to_json() | {"text": cut(request.message.text), "parts": None}
    return without_empty(described | {"files": [file.uri for file in request.message.files]})


def output_of(run: Run, node: str, offset: int = 0) -> Json:
    """A page of a step's result as text, in which data is JSON."""
    result = run[node].record.result()
    text = result.text if result else ""
    data = result.data_part.json if result and result.data_part else ""
    data, end = "" if data == text else data, offset + PAGE
    return without_empty(
        {
            "node": node,
            "text": text[offset:end],
            "data": data[offset:end],
            "files": [file.uri for file in result.files] if result else [],
            "next_offset": end if end < max(len(text), len(data)) else None,
        }
    )


def run_json(run: Run) -> Json:
    run = run_of(run.store, run.record)
    whole = run.to_json()
    answer = run.result if isinstance(run, GraphRun) and whole["status"] == "done" else None
    nodes = {
        name: without_empty(
            {
                "status": node["status"],
                "text": cut(node["text"] or "", EXCERPT),
                "error": cut(node["error"] or "", 4000),
            }
        )
        for name, node in whole["nodes"].items()
    }
    return without_empty(
        {
            **{name: whole[name] for name in ("id", "graph", "status")},
            "next": _ADVICE.get(whole["status"]),
            "error": cut(whole["error"] or ""),
            "result": None if answer is None else output_of(run, answer.record.path),
            "requests": [request_json(request) for request in run.requests],
            "nodes": nodes,
            "usage": whole["usage"],
        }
    )
