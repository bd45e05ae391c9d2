"""Tools that turn to the agent's conversation: its person, and its past."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from agentpark.engine.context import Context
from agentpark.engine.function import node

_EXCERPT = 1500


@node(idempotent=True)
async def ask_user(ctx: Context[Any], question: str) -> str:
    """Ask the user a question, and wait for the answer. Use it only when you cannot go on without one."""
    answer = await ctx.ask(question)
    return (answer and answer.text) or ""


@node(effect="pure")
def search_memory(ctx: Context[Any], query: str) -> list[dict[str, str]]:
    """Search all earlier messages of this conversation, also those that you no longer see.

    Args:
        query: A few words, all of which must be in the message.
    """
    agent = ctx.parent if isinstance(ctx.parent, Context) else ctx
    return [
        {
            "role": row.role,
            "time": f"{datetime.fromtimestamp(row.created):%Y-%m-%d %H:%M}",
            "text": around(row.message.text, query, _EXCERPT),
        }
        for _, row in ctx.store.recall.search(query, [agent.memory_key], 10)
    ]


def around(text: str, query: str, length: int) -> str:
    """The part of a text where the query's first word stands."""
    start = max(text.lower().find(query.split()[0].lower()) - length // 3, 0) if len(text) > length else 0
    return f"{'...' * bool(start)}{text[start : start + length]}{'...' * (start + length < len(text))}"
