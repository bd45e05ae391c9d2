"""Group commit: all that the runs of a process have to record goes into one transaction per turn of the loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from agentpark.core.errors import StoreError
from agentpark.core.usage import Usage
from agentpark.engine.loop import NO_CONTEXT, engine
from agentpark.store import Store
from agentpark.store.events import EventRow
from agentpark.store.steps import StepRecord

if TYPE_CHECKING:
    from agentpark.engine.context import Context
    from agentpark.engine.streams import Streams

LAZY_SECONDS = 0.02  # how long progress that nothing depends on may wait


class Journal:
    """Belongs to the engine's loop."""

    def __init__(self, store: Store, on_error: Callable[[StoreError], None], on_commit: Callable[[], None]) -> None:
        self._store = store
        self._on_error = on_error
        self._on_commit = on_commit  # before anything acts on it
        self.steps: dict[int, StepRecord] = {}
        self.queued: list[StepRecord] = []  # written only if they are still queued when the timer fires
        self.progress: set[Context[Any]] = set()  # those whose state is written when the timer fires
        self.events: list[EventRow] = []
        self.spending: list[tuple[int, str, float, str, str, Usage]] = []
        self.dropped_text: list[tuple[int, int, str, str]] = []
        self._streams: set[Streams] = set()
        self._then: list[Callable[[], object]] = []
        self._sync = False
        self._is_due = False
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_committing(self) -> bool:
        return bool(self._then)

    def commit_soon(self, then: Callable[[], object], *, sync: bool = False) -> None:
        """Commit at the end of this turn of the loop, then call back."""
        if not self._is_due:
            self._schedule()
        self._then.append(then)
        self._sync |= sync

    def _schedule(self) -> None:
        self._is_due = True
        engine.loop.call_soon(self._commit_and_call_back, context=NO_CONTEXT)

    def commit_later(self) -> None:
        if self._timer is None:
            self._timer = engine.loop.call_later(LAZY_SECONDS, self._on_timer)

    def send_later(self, streams: Streams) -> None:
        self._streams.add(streams)
        self.commit_later()

    def _on_timer(self) -> None:
        streams, self._streams = self._streams, set()
        for stream in streams:
            stream.send()
        self.include_lazy()
        self._timer = None
        self.commit()

    def forget(self, run: int) -> None:
        """What a run that is being unwound left here must not reach the store with another run's commit."""
        self.steps = {key: record for key, record in self.steps.items() if record.run != run}
        self.queued = [record for record in self.queued if record.run != run]
        self.events = [event for event in self.events if event[0] != run]

    def include_lazy(self) -> None:
        while self.progress:
            self.progress.pop().remember()
        self.steps.update({id(record): record for record in self.queued if record.status == "queued"})
        self.queued = []

    def _commit_and_call_back(self) -> None:
        callbacks, self._then, self._is_due = self._then, [], False
        if not callbacks:
            return
        self.commit()
        self._on_commit()
        for callback in callbacks:
            callback()
        if not self._is_due:  # the steps that have just been started may finish in the next turn
            self._schedule()

    def commit(self, work: Callable[[], None] | None = None) -> None:
        """Write what is due in one transaction; or run `work` in one, which has to call `write`.

        If this fails, every run of the store is abandoned, so that nothing acts on what was not recorded.
        """
        try:
            if work or self.steps or self.events or self.spending:
                self._store.write(work or self.write, sync=self._sync)
        except StoreError as error:
            self._on_error(error)
        self._sync = False

    def write(self) -> None:
        """Call inside a transaction."""
        store = self._store
        steps, events, spending, dropped = self.steps, self.events, self.spending, self.dropped_text
        self.steps, self.events, self.spending, self.dropped_text = {}, [], [], []
        if steps:
            store.steps.save(steps.values())
        if events:
            store.events.add(events)
        if spending:
            store.steps.add_spending(spending)
        if dropped:
            store.events.drop_text(dropped)
