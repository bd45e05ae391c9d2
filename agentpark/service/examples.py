"""The graphs that a first visit offers: those that need nothing but a chat model."""

from __future__ import annotations

from typing import Any

from agentpark.core.errors import not_found
from agentpark.core.park import Park
from agentpark.notebook.starters import new_graph
from agentpark.service.editing import create_graph, read_graph
from agentpark.service.parks import starter_files

_EXAMPLES = {
    "chat": ("Ask a question", "One agent that answers, and remembers the conversation."),
    "write_and_critique": ("Write and critique", "One agent writes and another finds faults, in a loop."),
    "triage": ("Triage a message", "Sorts a customer's message, drafts a reply, and asks you before it saves."),
}


def list_examples() -> list[dict[str, str]]:
    return [{"id": id, "title": title, "about": about} for id, (title, about) in _EXAMPLES.items()]


def use_example(park: Park, id: str) -> dict[str, Any]:
    """Add it, unless the park has a graph of that name. Gives its `trigger` and that trigger's `input`."""
    if id not in _EXAMPLES:
        raise not_found("example", id, _EXAMPLES)
    if id not in park.graph_ids():
        shipped = {name.as_posix(): content for name, content in starter_files()}.get(f"workspaces/{id}.py")
        create_graph(park, id, source=shipped.decode() if shipped else new_graph())
    nodes = read_graph(park, id).notebook.outline.nodes.values()
    trigger = next((node for node in nodes if node.kind.is_trigger), None)
    inputs = trigger.to_json()["inputs"] if trigger else []
    return {"id": id, "trigger": trigger and trigger.name, "input": inputs[0].get("value") if inputs else ""}
