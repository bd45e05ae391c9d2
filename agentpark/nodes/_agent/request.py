"""What each turn sent to the model, read back from the journal.

A turn's state holds only references and counts, so that its size does not grow with the conversation:

- `frame`: the system prompt, tools and options, each stored once
- `earlier`: the first id and the number of the remembered messages read, and how many were shown
- `results`, `pictures`, `repairs`: what it was told since the turn before
- `cut`: how much of the exchange was left out, and how often the oldest results shown were halved
- `refused`: how often the provider found the request too long
- `blind`: the model could not be shown the pictures
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from agentpark.core.message import Message
from agentpark.nodes._agent.compaction import with_digest, with_shorter_results
from agentpark.nodes._agent.conversation import as_history, question_of, restored
from agentpark.providers import Turn
from agentpark.store import Store
from agentpark.store.memory import MemoryKey, Remembered
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord


@dataclass(frozen=True, slots=True)
class SentRequest:
    """Secrets are masked. `exact` is false if some of the history has since been deleted or replaced."""

    path: str
    system: str
    tools: list[dict[str, Any]]
    options: dict[str, Any]
    turns: list[Turn]
    exact: bool
    refused: int
    blind: bool
    memory: tuple[str, list[Remembered]]  # the node that the history is filed under, and its rows


def requests_of(store: Store, run: RunRecord, agent: StepRecord, steps: list[StepRecord]) -> Iterator[SentRequest]:
    """The request of each turn that made one. `steps` are those directly inside the agent, oldest first."""
    payloads = store.payloads
    question, work = Turn("user", question_of(agent.inputs())), list[Turn]()
    histories: dict[tuple[int, int], tuple[str, list[Remembered], list[Turn]]] = {}
    reply = Message()
    for step in (step for step in steps if step.type == "turn"):
        state = payloads.get(step.state_ref or "{}")
        if "frame" not in state:
            return
        if "results" in state:
            results = restored("tool", payloads.message_from(state["results"], False)).message.tool_calls
            args = {call.call_id: call.args for call in reply.tool_calls}  # stored with the call alone
            answered = Message(*(replace(call, args=args.get(call.call_id, {})) for call in results))
            work += [Turn("assistant", reply), Turn("tool", answered)]
        first, count, shown = state.get("earlier", (0, 0, 0))
        if (first, count) not in histories:
            node, rows = _recalled(store, run, agent, first, count)
            histories[first, count] = node, rows, as_history(rows)
        node, rows, history = histories[first, count]
        last = [*([("user", state["pictures"])] if "pictures" in state else ()), *state.get("repairs", ())]
        turns = [*(history[-shown:] if shown else ()), *_as_cut(question, work, *state.get("cut", (0, 0)))]
        turns += [Turn(role, payloads.message_from(ref, False)) for role, ref in last]
        options = dict(payloads.follow(state["frame"], False))
        system, tools = (
            payloads.follow(options.pop("system", ""), False),
            payloads.follow(options.pop("tools", []), False),
        )
        exact = len(rows) == count
        refused, blind = state.get("refused", 0), state.get("blind", False)
        yield SentRequest(step.path, system, tools, options, turns, exact, refused, blind, (node, rows))
        reply = step.result() or Message()


def _as_cut(question: Turn, work: list[Turn], dropped: int, halved: int) -> list[Turn]:
    shown = work[dropped:]
    for _ in range(halved):
        shown[1] = with_shorter_results(shown[1]) or shown[1]
    return [with_digest(question, work[:dropped]) if dropped else question, *shown]


def _recalled(store: Store, run: RunRecord, agent: StepRecord, first: int, count: int) -> tuple[str, list[Remembered]]:
    *outer, name = agent.path.split("/")
    state = agent.state()
    for own in (name, re.sub(r"\[\d+\]$", "", name)) if count else ():  # nodes given one `name=` share a memory
        node = "/".join([*(part for part in outer if not part.isdigit()), own])
        key = MemoryKey(run.graph, run.conversation, node)
        rows = store.memory.newest(key, count, up_to=state["seen"], without_run=state.get("replaces"))
        if rows := [row for row in rows if row.id >= first]:
            return node, rows
    return "", []
