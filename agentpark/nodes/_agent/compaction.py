"""Fits a conversation into what the model is sent. A call and its result are kept or left out together."""

from __future__ import annotations

from dataclasses import replace

from agentpark.core.jsonio import dumps
from agentpark.core.message import Message, Text
from agentpark.providers import Turn

MOST_LISTED = 50  # calls that are left out, and still named
SHORTEST_RESULT = 500


def size_of(turn: Turn) -> int:
    calls = turn.message.tool_calls
    return len(turn.message.text) + sum(len(c.result) if turn.role == "tool" else len(dumps(c.args)) for c in calls)


def with_digest(question: Turn, left_out: list[Turn]) -> Turn:
    """The question, with a list of the work that is no longer shown, so that the model does not do it again."""
    calls = [
        f"- {call.name} {dumps(call.args)[:100]}: {ended.status}, {' '.join(ended.result[:100].split())}"
        for asked, results in zip(left_out[::2], left_out[1::2], strict=True)
        for call, ended in zip(asked.message.tool_calls, results.message.tool_calls, strict=True)
    ]
    note = f"[To save room, your first {len(calls)} tool calls for this are left out. The last of them were:"
    return Turn("user", Message(*question.message.parts, Text("\n".join([note, *calls[-MOST_LISTED:]]) + "]")))


def with_shorter_results(results: Turn) -> Turn | None:
    """The longest results cut to half; None if all are short already."""
    calls = results.message.tool_calls
    room = max(len(call.result) for call in calls) // 2
    if room < SHORTEST_RESULT:
        return None
    cut = [
        replace(call, result=f"{call.result[:room]}\n[Cut to fit. Ask for a smaller part.]")
        if len(call.result) > room
        else call
        for call in calls
    ]
    return Turn("tool", Message(*cut))
