"""One node of one graph, as the phone and scripts address it: its state, its messages, and its controls."""

from __future__ import annotations

from typing import Any

from agentpark.core.contract import OWNER, SETTLED
from agentpark.core.errors import Conflict, UsageError
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.engine.feed import EventFeed
from agentpark.engine.results import status_in
from agentpark.notebook.graph import GraphRun
from agentpark.notebook.outline import OutlineNode
from agentpark.notebook.views import Views
from agentpark.service import triggers
from agentpark.service.catalog import catalog
from agentpark.service.files import checked_message, link_to
from agentpark.service.graphs import known_id, node_in, open_graph, timestamp
from agentpark.service.memory import read_memory
from agentpark.service.runs import stop_run
from agentpark.service.submit import submit
from agentpark.store import Store
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord

Json = dict[str, Any]
MOST_MESSAGES = 400


def send_message(
    park: Park,
    graph: str,
    node: str | None,
    payload: Any,
    *,
    conversation: str = OWNER,
    is_chat: bool = False,
    **options: Any,
) -> GraphRun:
    """Queue a run that starts at `node` with a message in its JSON form. `options` are those of `submit`.

    The owner's runs from a trigger overlap, unless they are the messages of a chat.
    """
    trigger = Store.of(park).triggers.of(known_id(park, graph)).get(node or "")
    if trigger and trigger.paused:
        raise Conflict(f"`{node}` is stopped. Start it first.")
    message = None if payload is None else checked_message(park, payload)
    in_order = is_chat or conversation != OWNER
    return submit(park, graph, message, node=node, conversation=conversation if in_order else None, **options)


def list_nodes(park: Park, graph: str, conversation: str = OWNER) -> list[Json]:
    store, nodes = Store.of(park), open_graph(park, graph).outline.nodes
    kinds = {kind["name"]: kind for kind in catalog(park)["nodes"]}
    queued = _queued_for(store, graph, conversation)
    listed = []
    for name, node in nodes.items():
        step, kind = store.steps.last(graph, conversation, name, done=False), kinds.get(node.kind.name, {})
        inner = store.steps.below(step.origin or step.run, name, limit=20) if step and _is_agent(node) else []
        calls = [{"name": s.path.rpartition("/")[2], "status": s.status} for s in inner if "/turn" not in s.path]
        listed.append(
            {"id": name, "name": name, "type_id": kind.get("id", node.kind.type_id), "type": node.kind.name}
            | {"graph_id": graph, "pending_count": len(queued.get(name, ())), **_latest(store, step)}
            | {"last_run_at": timestamp(step.started) if step and step.started else None}
            | {"last_runtime_event": calls[-1] if calls else None, "runtime_tool_calls": calls}
            | {"input_num": max(len(node.call.args), 1), "output_num": kind.get("output_num", 1)}
        )
    return listed


def node_memory(
    park: Park, graph: str, name: str, *, conversation: str = OWNER, max_chars: int = 20_000, prefix: str = ""
) -> Json:
    """An agent's remembered messages; for any other node, its last input and result."""
    store, node = Store.of(park), node_in(open_graph(park, graph), name)
    step = store.steps.last(graph, conversation, name, done=False)
    messages = read_memory(park, graph, name, conversation=conversation, limit=MOST_MESSAGES)
    if step and not messages and not _is_agent(node):
        turns = [*(("user", message) for message in step.inputs()), ("assistant", step.result())]
        messages = [
            {"id": None, "role": role, "text": said.text, "parts": said.to_json(), "created": step.started or 0}
            for role, said in turns
            if said is not None
        ]
    views = Views(store, link_to(park, prefix))
    for message in messages:
        message["parts"] = views.parts(Message.from_json(message["parts"]))
        message["created_at"] = timestamp(message["created"])
    text = "\n\n".join(f"{message['role']}: {message['text']}" for message in messages)
    place = str(park.memories / "agentpark.db")
    return {
        "memory_path": place,
        "messages_path": place,
        "text": text[max(len(text) - max_chars, 0) :],
        "messages": messages,
        "live_message": _streamed(store, step) if step and step.status == "running" else "",
        **_latest(store, step),
    }


def control_node(park: Park, graph: str, name: str, action: str, *, conversation: str = OWNER) -> Json:
    """`stop` ends the runs that the node is at work in. A trigger that arms itself also takes `start` and `status`."""
    store, node = Store.of(park), node_in(open_graph(park, graph), name)
    arms = node.kind.is_trigger and node.kind.name != "Trigger"
    if action not in (offered := ("start", "stop", "status") if arms else ("stop",)):
        raise UsageError(f"`{name}` does not take '{action}'. Choose from: {', '.join(offered)}.")
    if arms:
        return _control_trigger(park, graph, name, action)
    runs = _queued_for(store, graph, conversation).get(name, [])
    for run in store.runs.unfinished(graph=graph, conversation=conversation):
        if (step := store.steps.get(run.key, name)) and step.status not in SETTLED and run not in runs:
            runs.append(run)
    stop_runs(park, runs)
    state = _latest(store, store.steps.last(graph, conversation, name, done=False))["state"]
    return {"state": state, "cancelled": len(runs)}


def stop_runs(park: Park, runs: list[RunRecord]) -> None:
    for run in runs:  # all are told first, so that none starts in the place of another
        Store.of(park).runs.ask_to_stop(run.key)
    for run in runs:
        stop_run(park, run.id)


def pending_count(park: Park, graph: str, name: str, conversation: str = OWNER) -> int:
    return len(_queued_for(Store.of(park), graph, conversation).get(name, ()))


def _control_trigger(park: Park, graph: str, name: str, action: str) -> Json:
    is_started = Store.of(park).triggers.find_started(graph)
    if action == "start":
        if not is_started:  # only this trigger was asked for
            for other in triggers.start_graph(park, graph)["triggers"]:
                if other["node"] != name:
                    triggers.stop_trigger(park, graph, other["node"])
        return triggers.start_trigger(park, graph, name)
    if action == "stop" and is_started:
        return triggers.stop_trigger(park, graph, name)
    found = [trigger for trigger in triggers.graph_status(park, graph)["triggers"] if trigger["node"] == name]
    return found[0] if found else {"node": name, "state": "stopped"}


def _is_agent(node: OutlineNode) -> bool:
    return node.kind.type_id == "agent_node"


def _latest(store: Store, step: StepRecord | None) -> Json:
    result = step and step.result()
    state = status_in(store.runs.by_key(step.run), step) if step else "idle"
    return {"state": state, "last_message": result.text if result else ""}


def _queued_for(store: Store, graph: str, conversation: str) -> dict[str, list[RunRecord]]:
    """The queued runs by the node that they start at."""
    queued: dict[str, list[RunRecord]] = {}
    for run in store.runs.unfinished(graph=graph, conversation=conversation):
        if run.status == "queued" and run.plan:
            queued.setdefault(store.payloads.get(run.plan).get("start", ""), []).append(run)
    return queued


def _streamed(store: Store, step: StepRecord) -> str:
    feed, texts = EventFeed(store, step.run), dict[str, str]()
    while events := feed.poll():
        for event in events:
            if event.kind == "text" and event.node == step.path and event.channel != "thinking":
                texts[event.path] = texts.get(event.path, "")[: event.offset] + event.text
    return next(reversed(texts.values()), "")
