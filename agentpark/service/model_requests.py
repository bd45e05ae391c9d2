"""Shows what a model was sent."""

from __future__ import annotations

from typing import Any

from agentpark.core.errors import NotFound, not_found
from agentpark.core.park import Park
from agentpark.store import Store


def model_request(park: Park, run: str, path: str) -> dict[str, Any]:
    """The request of the turn at `path`, such as "draft/turn[1]", before any vendor's encoding and without secrets.

    It has `system`, `tools`, `options` and `messages`, each with `role`, `text` and `parts`. `exact` is false if
    some of the history that it held has since been deleted from memory or replaced.
    """
    from agentpark.nodes._agent.request import requests_of

    store = Store.of(park)
    record, place = store.runs.get(run), path.rpartition("/")[0]
    agent = store.steps.get(record.key, place)
    inside = [step for step in store.steps.below(record.key, place) if step.path.rpartition("/")[0] == place]
    if agent is None or not any(step.path == path and step.type == "turn" for step in inside):
        turns = [step.path for step in store.steps.all(record.key) if step.type == "turn"]
        raise not_found(f"model turn in run {run}", path, turns)
    for sent in requests_of(store, record, agent, inside):
        if sent.path == path:
            messages = [{"role": t.role, "text": t.message.text, "parts": t.message.to_json()} for t in sent.turns]
            frame = {"system": sent.system, "tools": sent.tools, "options": sent.options}
            return {"path": path, **frame, "messages": messages, "exact": sent.exact}
    raise NotFound(f"{path} has sent no request yet. Look again once it is running.")
