"""The node that fires other graphs. It is here, above the other nodes, because it queues notebooks' runs."""

from __future__ import annotations

from agentpark.core.contract import OWNER
from agentpark.core.errors import UsageError
from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.threads import in_thread
from agentpark.nodes._triggers import EventSettings
from agentpark.store.queue import Cause

LONGEST_CHAIN = 25  # events in a row, each fired by a run that the last one started
MOST_RUNS_IN_CYCLES = 1000  # from one first run, since a cycle that branches doubles at each turn


class Event(Node):
    """Forwards its input, and starts a run with it at every `OnEvent` of that key in any started graph."""

    idempotent = True  # the runs' ids come from this step's place
    Settings = EventSettings

    async def run(self, ctx: Context[EventSettings]) -> Message:
        if ctx.store.triggers.listening_to(ctx.settings.key):
            await in_thread(_fire, ctx)
        else:
            ctx.notice(f"No started graph has OnEvent({ctx.settings.key!r}).")
        return ctx.input


def _fire(ctx: Context[EventSettings]) -> None:
    from agentpark.notebook.queueing import enqueue, firing_id, plan_for

    store, key, mine = ctx.store, ctx.settings.key, ctx.store.queue.cause(ctx.run.key)
    root = mine.root or ctx.run.key
    cause = Cause(None, mine.no_history, (*mine.trail, key), root, mine.in_cycle or key in mine.trail)
    plans = [(trigger, plan_for(store, trigger, ctx.input)) for trigger in store.triggers.listening_to(key)]
    conversation = ctx.run.conversation if ctx.run.conversation != OWNER else None

    def record() -> None:
        for trigger, plan in plans:
            id = firing_id("event", trigger, ctx.run.id, ctx.path)
            if plan and enqueue(store, plan, id=id, conversation=conversation, cause=cause)[1]:
                store.triggers.count_firing(trigger)
        if len(cause.trail) > LONGEST_CHAIN:
            raise _too_many(cause, f"{LONGEST_CHAIN} events in a row")
        if cause.in_cycle and store.queue.runs_in_cycles(root) > MOST_RUNS_IN_CYCLES:
            raise _too_many(cause, f"{MOST_RUNS_IN_CYCLES:,} runs from one cycle of events")

    store.write(record, sync=True)


def _too_many(cause: Cause, limit: str) -> UsageError:
    return UsageError(
        f"Event '{cause.trail[-1]}' is past the limit of {limit} ({' -> '.join(cause.trail[-4:])}). "
        "End the cycle with a Switch, or repeat the work with Loop or Clock."
    )
