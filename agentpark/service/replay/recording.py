"""A recording: what a run began with, and what each step was given and gave. It is plain data, kept as YAML."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from agentpark.core.contract import RESULT
from agentpark.core.jsonio import dumps, loads
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.core.safety import mask_for_others
from agentpark.nodes._agent.request import SentRequest, requests_of
from agentpark.store import Store
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord

FORMAT = 1
Recording = dict[str, Any]
_PASSWORD_TAG = re.compile(r"(?<=‹secret password)\.\w+(?=›)")


def recording_of(store: Store, run: RunRecord) -> Recording:
    """Nothing is revealed, so secrets stay masked. It holds no times or ids, so that two of them compare."""
    inside: dict[str, list[StepRecord]] = defaultdict(list)
    records = store.steps.all(run.key)
    paths = {step.path for step in records}
    for step in records:
        inside[next((path for path in ancestors(step.path) if path in paths), "")].append(step)
    requests: dict[str, dict[str, Any]] = {}
    memory: dict[int, dict[str, Any]] = {}
    steps: dict[str, dict[str, Any]] = {}

    def describe(step: StepRecord) -> None:
        if step.type == "agent_node":
            before = None
            for sent in requests_of(store, run, step, inside[step.path]):
                requests[sent.path], before = _request(sent, before), sent
                node, rows = sent.memory
                new = [row for row in rows if row.run != run.key and row.id not in memory]
                memory.update({r.id: {"node": node, "role": r.role, "message": spelt(r.message)} for r in new})
        path = step.path.rpartition(" at line ")[0] if step.type == "cell" else step.path  # lines move
        steps[path] = _step(step, requests.get(step.path))
        visit(step.path)

    def visit(path: str) -> None:
        for step in sorted(inside[path], key=lambda step: (step.started or step.ended or 0, step.position)):
            describe(step)

    visit("")
    answers = [{"path": path, "key": key, **asdict(given)} for path, key, given in store.requests.answers(run.key)]
    optional = {
        **_beginning(store, run),
        "no_history": store.queue.cause(run.key).no_history,
        "memory": [memory[id] for id in sorted(memory)],
        "answers": answers,
    }
    recording = {"recording": FORMAT, "name": run.graph, "conversation": run.conversation, "status": run.status}
    recording |= {key: value for key, value in optional.items() if value} | {"steps": steps}
    text = store.park.secrets.mask_json(dumps(recording))  # again, for what has become a secret since the run
    return dict(_without_keys(store.park, loads(_PASSWORD_TAG.sub("", dumps(loads(text))))))


def _without_keys(park: Park, value: Any) -> Any:
    """A key that the park does not know may have been pasted, or read by a tool."""
    if isinstance(value, dict):
        return {key: _without_keys(park, item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_keys(park, item) for item in value]
    return mask_for_others(park, value) if isinstance(value, str) else value


def ancestors(path: str) -> Iterator[str]:
    """The paths around this one, nearest first."""
    while path := path.rpartition("/")[0]:
        yield path


def spelt(message: Message) -> Any:
    """Plain text as itself, and anything else as its parts. `Message.from_json` reads both."""
    parts = [loads(part) for part in message.encoded_parts()]
    return parts[0] if len(parts) == 1 and isinstance(parts[0], str) else parts


def outputs_of(step: dict[str, Any]) -> dict[str, Message]:
    ports = ({RESULT: step["output"]} if "output" in step else {}) | step.get("ports", {})
    return {port: Message.from_json(message) for port, message in ports.items()}


def _beginning(store: Store, run: RunRecord) -> dict[str, Any]:
    if not run.plan:
        return {}
    payloads = store.payloads
    plan = payloads.get(run.plan)
    return {
        "graph": plan["path"],
        "input": [spelt(payloads.message_from(ref, False)) for ref in plan.get("input", ())],
        "set": payloads.follow(plan.get("settings", {}), False),
        "page_values": payloads.follow(plan.get("page_values", {}), False),
        "reuse": list(plan.get("reuse", ())),
        "branch": "base" in plan,  # a retry or a fork of another run
        **{key: plan.get(key) for key in ("start", "passwords", "only")},
    }


def _step(step: StepRecord, request: dict[str, Any] | None) -> dict[str, Any]:
    outputs = {port: spelt(message) for port, message in step.outputs().items()} if step.status == "done" else {}
    given: dict[str, Any] = (
        {"reused": True} if step.origin else {"inputs": list(map(spelt, step.inputs())), "settings": step.settings()}
    )
    if step.type == "turn":
        given = {"request": request}  # its only setting repeats the agent's
    described = {"type": step.type, "status": step.status} | {key: value for key, value in given.items() if value}
    if RESULT in outputs:
        described["output"] = outputs.pop(RESULT)
    if outputs:
        described["ports"] = outputs
    if step.status == "failed" and (error := step.error):
        described["error"] = error.message
    return described


def _request(sent: SentRequest, before: SentRequest | None) -> dict[str, Any]:
    """Only what is new since the turn before, so that the file grows no faster than the conversation."""
    request: dict[str, Any] = {}
    for name in ("system", "tools", "options"):
        value = getattr(sent, name)
        if value != getattr(before, name) if before else value:
            request[name] = value
    pairs = list(zip(sent.turns, before.turns if before else (), strict=False))
    same = next((n for n, (now, was) in enumerate(pairs) if now is not was and now != was), len(pairs))
    optional = {"history_lost": not sent.exact, "refused": sent.refused, "blind": sent.blind, "messages_kept": same}
    request |= {key: value for key, value in optional.items() if value}
    return request | {"messages": [{turn.role: spelt(turn.message)} for turn in sent.turns[same:]]}
