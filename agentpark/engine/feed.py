"""Follows a run's events in the journal, whichever process writes them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from agentpark.engine.streams import text_of_channel
from agentpark.store import Store
from agentpark.store.events import RunEvent

POLL_SECONDS = 0.02


class EventFeed:
    """Iterate it, with `for` or `async for`, until the run ends or waits. Or `poll` it."""

    def __init__(self, store: Store, run: int, after: int = 0) -> None:
        self._store = store
        self._run = run
        self.seq = after
        self._lengths: dict[tuple[str, str], int] = {}  # of the text given so far, by step and channel

    def poll(self) -> list[RunEvent]:
        """The events since the last call."""
        events: list[RunEvent] = []
        for event in self._store.events.after(self._run, self.seq):
            self.seq = event.seq
            if event.kind == "text":
                self._lengths[event.path, event.channel] = event.offset + len(event.text)
            elif event.kind == "step" and event.text:
                events += self._rest_of_text(event)
                event = replace(event, text="")
            events.append(event)
        return events

    def _rest_of_text(self, done: RunEvent) -> Iterator[RunEvent]:
        """Streamed text is stored once, in the result, so what this reader has not had comes from there."""
        record = self._store.steps.get(self._run, done.path)
        outputs = record.outputs() if record else {}
        for channel in done.text.split():
            given = self._lengths.pop((done.path, channel), 0)
            if rest := self._store.payloads.clean(text_of_channel(outputs, channel))[given:]:
                # Numbered before its step's event, so that a reader who reconnects from here still gets that.
                yield RunEvent(done.seq - 1, done.time, "text", done.path, channel=channel, text=rest, offset=given)

    def batches(self) -> Iterator[list[RunEvent]]:
        """Each poll's events, empty ones too, until the run is at rest and all were given."""
        while True:
            at_rest = self._store.runs.by_key(self._run).status not in ("queued", "running")
            events = self.poll()
            if at_rest and not events:
                return
            yield events

    def __iter__(self) -> Iterator[RunEvent]:
        for events in self.batches():
            yield from events
            if not events:
                time.sleep(POLL_SECONDS)

    async def __aiter__(self) -> AsyncIterator[RunEvent]:
        for events in self.batches():
            for event in events:
                yield event
            await asyncio.sleep(0 if events else POLL_SECONDS)
