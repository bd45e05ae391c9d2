"""The engine's event loop: one background thread for all the runs of a process, which owns their state."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import gc
import os
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
YOUNG_OBJECTS = 10_000


class EngineLoop:
    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: int | None = None
        self._starting = threading.Lock()
        self._inbox: deque[tuple[Callable[..., object], tuple[Any, ...]]] = deque()
        self._woken = False

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        if self._loop is None:
            with self._starting:
                if self._loop is None:
                    _collect_garbage_less_often()
                    loop = asyncio.new_event_loop()
                    thread = threading.Thread(target=_serve, args=(loop,), name="agentpark-engine", daemon=True)
                    thread.start()
                    self._thread, self._loop = thread.ident, loop
        return self._loop

    @property
    def is_current(self) -> bool:
        return threading.get_ident() == self._thread

    def call(self, function: Callable[..., object], *args: Any) -> None:
        """Call on the loop: now if this is its thread, else soon and in order. A burst wakes the loop once."""
        if threading.get_ident() == self._thread:
            function(*args)
            return
        self._inbox.append((function, args))
        if not self._woken:
            try:
                self._woken = True
                self.loop.call_soon_threadsafe(self._drain, context=NO_CONTEXT)
            except BaseException:  # this thread was interrupted, and no other would wake the loop again
                self.loop.call_soon_threadsafe(self._drain, context=NO_CONTEXT)
                raise

    def _drain(self) -> None:
        self._woken = False
        while self._inbox:
            function, args = self._inbox.popleft()
            try:
                function(*args)
            except Exception as error:
                self.loop.call_exception_handler({"message": "An engine call failed", "exception": error})


def _collect_garbage_less_often() -> None:
    """At Python's default, each run outlives the young generation, and soon the whole heap is searched again."""
    young, *older = gc.get_threshold()
    if young in (700, 2000):  # the defaults; a program's own choice stands
        gc.set_threshold(YOUNG_OBJECTS, *older)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        # asyncio lets these out of a user's task. They fail that task, and must not end every other run.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def resolve(future: asyncio.Future[Any], result: object = None) -> None:
    """Complete a future, unless its waiter has been cancelled."""
    if not future.done():
        future.set_result(result)


def block_on(future: concurrent.futures.Future[T]) -> T:
    """Wait in short spells, so that Ctrl-C on Windows and an interrupt of this thread get through."""
    while not concurrent.futures.wait([future], 0.5).done:
        pass
    return future.result()


NO_CONTEXT = contextvars.Context()
engine = EngineLoop()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=engine._reset)
