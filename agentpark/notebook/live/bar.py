"""The part of the run bar that comes from the journal alone, for kernels and the sidecar."""

from __future__ import annotations

from agentpark.notebook.live.follower import Follower
from agentpark.notebook.outline import Outline
from agentpark.notebook.views import View
from agentpark.store.runs import RunRecord


def bar_of(follower: Follower, outline: Outline, run: RunRecord | None, *, show_code: bool = True) -> View:
    return {
        "graph": follower.graph,
        "state": run.status if run else "idle",
        "run": run and run.id,
        "usage": run and follower.store.steps.usage(run.key).to_json(),
        "error": run and run.error and (str(run.error) if show_code else run.error.message),
        "edges": [{"source": edge.source, "target": edge.target, "port": edge.port} for edge in outline.edges],
        "runs": [{"id": past.id, "status": past.status, "created": past.created} for past in follower.listed],
    }


def offered_for(follower: Follower, run: RunRecord | None) -> list[str]:
    offered = [] if follower.is_busy else ["run"]
    if any(unfinished.status != "interrupted" for unfinished in follower.unfinished):
        offered.append("stop")
    if run and run.status in ("failed", "cancelled", "interrupted"):
        offered.append("continue")
    return offered
