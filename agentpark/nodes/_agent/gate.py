"""The step before a tool that may need approval. It changes nothing, so a run that waits here can be released."""

from __future__ import annotations

import json
import re
from hashlib import blake2b
from typing import Any

from agentpark.capabilities.approval import Gate, allows
from agentpark.core.errors import AgentParkError
from agentpark.core.message import Message, ToolCall
from agentpark.core.safety import Safety
from agentpark.engine.context import Context
from agentpark.nodes._agent.settings import AgentSettings
from agentpark.store.memory import MemoryKey


async def admit(agent: Context[AgentSettings], gate: Gate, call: ToolCall, ctx: Context[Any]) -> str:
    """Say why the call may run, or raise what the model is to be told."""
    subject = gate.subject(agent, call.args) if gate.subject else ""
    warnings = _enforce_safety(agent, gate, call)
    lasting, node = ctx.store.payloads.clean(f"{call.name}({subject})" if subject else call.name), _node_of(agent)
    if "asked" not in ctx.state:  # a request that is out gets its own answer
        if subject is None:
            return "It needs no approval."
        if any(allows(rule, call.name, subject, is_command=gate.is_command) for rule in agent.settings.allow):
            return "`allow` covers it."
        if node and ctx.store.allowances.has(node, lasting):
            return "It is always allowed."
        ctx.remember(asked=True)
    shown = ctx.store.payloads.clean(_in_full(call))
    always = f" Always lets this node {'use it on the same' if subject else 'use it with any'} {_noun(gate)}."
    answer = await ctx.ask(
        " ".join([*warnings, f"Run {call.name} with these arguments?{always if node else ''}"]),
        kind="approval",
        choices=("approve", "always", "reject") if node else ("approve", "reject"),
        message=Message.of(shown),
        key=blake2b(shown.encode(), digest_size=12).hexdigest(),
    )
    if answer is None or answer.choice == "reject":
        raise AgentParkError(f"It was not run: the owner refused. {answer.comment if answer else ''}".strip())
    if answer.text not in (None, shown):
        raise AgentParkError(f"It was not run: the owner wants this instead. {answer.text}")
    if node and answer.choice == "always":
        ctx.store.allowances.add(node, lasting)
    return "The owner approved."


def _enforce_safety(agent: Context[AgentSettings], gate: Gate, call: ToolCall) -> list[str]:
    given = {name: value for name, value in call.args.items() if isinstance(value, str)}
    files = [(given["path"], given.get("content") or given.get("new", ""))] if "path" in given else []
    warnings = Safety(agent.park).enforce(command=given.get("command", "") if gate.is_command else "", files=files)
    for warning in warnings:
        agent.notice(warning)
    return warnings


def _noun(gate: Gate) -> str:
    return "command" if gate.is_command else "target" if gate.subject else "arguments"


def _in_full(call: ToolCall) -> str:
    """With every character that would not show spelt out."""
    text = f"{call.name} {json.dumps(call.args, indent=2, ensure_ascii=False)}"
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def _node_of(agent: Context[AgentSettings]) -> MemoryKey | None:
    """What "always" applies to. A nameless call outside a run has no identity that would last."""
    if agent.run.kind == "node" and not agent.step.arguments.name:
        return None
    key = agent.memory_key
    return key._replace(node=re.sub(r"\[\d+\]/", "/", key.node))
