"""Follows a run's events in the journal, whichever process writes them."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from zlib import crc32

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
        self._given: dict[tuple[str, str], tuple[int, int]] = {}  # the length and checksum of each channel's text

    def poll(self) -> list[RunEvent]:
        """The events since the last call."""
        events: list[RunEvent] = []
        for event in self._store.events.after(self._run, self.seq):
            self.seq = event.seq
            if event.kind == "text":
                place = (event.path, event.channel)
                _, checksum = self._given.get(place, (0, 0)) if event.offset else (0, 0)
                self._given[place] = (event.offset + len(event.text), crc32(event.text.encode(), checksum))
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
            had, checksum = self._given.pop((done.path, channel), (0, 0))
            text = self._store.payloads.clean(text_of_channel(outputs, channel))
            given = had if crc32(text[:had].encode()) == checksum else 0  # it may have been an earlier try's
            if (rest := text[given:]) or given != had:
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
