"""The runs that this process owns in one store, and the watch for what other processes ask of them."""

from __future__ import annotations

import asyncio
import atexit
import concurrent.futures
import gc
import os
import time
from typing import TYPE_CHECKING

from agentpark.core.errors import StoreError
from agentpark.engine.journal import Journal
from agentpark.engine.loop import engine
from agentpark.store import Store

if TYPE_CHECKING:
    from agentpark.engine.execution import Execution

WATCH_SECONDS = 0.05
FRESH_SECONDS = 0.002  # how old the news of a pause or a stop may be when a step starts
RETRY_SECONDS = 0.5
BYTES_BETWEEN_COLLECTIONS = 64_000_000
_sites: dict[Store, Site] = {}


class Site:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.journal = Journal(store, self._abort_all, self._look_before_next_steps)
        self.executions: dict[int, Execution] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._others_revision = -1
        self._collected_at = 0
        self._looked = 0.0

    @staticmethod
    def of(store: Store) -> Site:
        return _sites.get(store) or _sites.setdefault(store, Site(store))

    def watch(self) -> None:
        if self._timer is None and self.executions:
            self._timer = engine.loop.call_later(WATCH_SECONDS, self._on_timer)

    def _on_timer(self) -> None:
        self._timer = None
        self.look(only_for_others=True)
        self.watch()
        # Python counts objects, not bytes, so the large results of ended runs could pile up unnoticed.
        if self._store.payloads.bytes_put - self._collected_at > BYTES_BETWEEN_COLLECTIONS:
            self._collected_at = self._store.payloads.bytes_put
            gc.collect()

    def _look_before_next_steps(self) -> None:
        if (now := time.monotonic()) - self._looked > FRESH_SECONDS:
            self._looked = now
            self.look(only_for_others=True)

    def look(self, *, only_for_others: bool = False) -> None:
        """Act on stops and answers, and start the chat messages whose turn has come."""
        if not self.executions:
            return
        try:
            revision = self._store.revision()[0]
            if revision != self._others_revision or not only_for_others:
                self._others_revision = revision
                stopped, pauses = self._store.runs.asked_to_stop(), self._store.requests.pauses()
                for key, execution in list(self.executions.items()):
                    execution.stop() if key in stopped else execution.questions.take_answers(pauses.get(key))
            self.give_turns()
        except StoreError as error:
            self._abort_all(error)

    def give_turns(self) -> None:
        chats = set()
        for key in sorted(key for key, execution in self.executions.items() if execution.awaits_turn):
            execution = self.executions[key]
            chat = (execution.record.graph, execution.record.conversation)
            if chat not in chats:
                chats.add(chat)
                execution.take_turn()

    def give_up(self, key: int) -> None:
        self._store.runs.disown(key)
        self._record_giving_up(key)

    def _record_giving_up(self, key: int) -> None:
        """Until the store takes it: no other process can adopt the run before then."""
        if not self._store.runs.record_giving_up(key):
            engine.loop.call_later(RETRY_SECONDS, self._record_giving_up, key)

    def _abort_all(self, error: StoreError) -> None:
        for execution in list(self.executions.values()):
            execution.abort(error)


@atexit.register
def interrupt_all() -> None:
    """Leave what still runs as it is in the journal, to be resumed, and leave no child process behind."""
    executions = [execution for site in list(_sites.values()) for execution in list(site.executions.values())]
    for execution in executions:
        engine.call(execution.interrupt)
    concurrent.futures.wait([execution.over for execution in executions], timeout=5)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_sites.clear)
