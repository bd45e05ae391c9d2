"""Runs blocking user code off the engine's loop, and interrupts it when its step is stopped."""

from __future__ import annotations

import asyncio
import contextvars
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from agentpark.engine.loop import engine, resolve

T = TypeVar("T")
Outcome = tuple[Any, BaseException | None]
IDLE_SECONDS = 5
QUICK_SECONDS = 0.0005


class Interrupt(BaseException):
    """Unwinds user code whose step or run has been stopped. `except Exception` does not catch it."""


class Pace:
    """Remembers whether a function was quick last time. Waiting in place for one costs less than a turn of the loop."""

    is_quick = False


class _Worker:
    """A daemon thread, so that code which never returns cannot keep the process from exiting."""

    idle: list[_Worker] = []

    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[asyncio.Future[Any], Callable[[], Any]]] = SimpleQueue()
        self.is_awaited_in_place = False
        self._outcomes: SimpleQueue[Outcome] = SimpleQueue()
        self._guard = threading.Lock()
        self._job: asyncio.Future[Any] | None = None
        self._interrupted = False
        self._thread = threading.Thread(target=self._serve, name="agentpark-worker", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        with suppress(Interrupt):
            while not self._interrupted:
                try:
                    self._run(*self.jobs.get(timeout=IDLE_SECONDS))
                except Empty:
                    with suppress(ValueError):  # unless it was just handed a job
                        self.idle.remove(self)
                        return

    def _run(self, future: asyncio.Future[Any], job: Callable[[], Any]) -> None:
        self._job = future
        outcome: Outcome
        try:
            outcome = (None if future.done() else job(), None)
        except BaseException as error:
            outcome = (None, error)
        with self._guard:
            self._job = None
            if self._interrupted:
                return
            is_awaited_in_place = self.is_awaited_in_place
            self.idle.append(self)  # from here on, the flag may be that of its next job
            if is_awaited_in_place:
                self._outcomes.put(outcome)
                return
        engine.call(resolve, future, outcome)

    def quick_outcome(self) -> Outcome | None:
        """Hold up the loop for a moment. If the job takes longer, its outcome comes through its future."""
        try:
            return self._outcomes.get(timeout=QUICK_SECONDS)
        except Empty:
            with self._guard:
                self.is_awaited_in_place = False
            return None if self._outcomes.empty() else self._outcomes.get()

    def interrupt(self, future: asyncio.Future[Any]) -> None:
        import ctypes

        from agentpark.core.processes import kill_children_held_by

        with self._guard:
            if self._job is not future:
                return
            self._interrupted = True
            ident = self._thread.ident or 0
            frames = [frame for frame, _ in traceback.walk_stack(sys._current_frames()[ident])]
            # It is raised at the thread's next Python instruction: after a sleep, not during one.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(Interrupt))
            kill_children_held_by(frames)


async def in_thread(function: Callable[..., T], *args: Any, pace: Pace | None = None) -> T:
    """Await a blocking call from the engine's loop. Threads are reused, and started only when all are busy."""
    future = engine.loop.create_future()
    context = contextvars.copy_context()
    try:
        worker = _Worker.idle.pop()
    except IndexError:
        worker = _Worker()
    in_place = worker.is_awaited_in_place = bool(pace and pace.is_quick)
    began = time.perf_counter()
    worker.jobs.put((future, lambda: context.run(function, *args)))
    try:
        if not (in_place and (outcome := worker.quick_outcome())):
            if pace:
                pace.is_quick = False  # at once, so that calls side by side do not each wait for it
            outcome = await future
    except asyncio.CancelledError:
        worker.interrupt(future)
        raise
    if pace:
        pace.is_quick = time.perf_counter() - began < QUICK_SECONDS
    result, error = outcome
    if isinstance(error, StopIteration):  # a coroutine cannot raise it
        raise RuntimeError("StopIteration: an iterator was empty").with_traceback(error.__traceback__)
    if error:
        raise error
    return result  # type: ignore[no-any-return]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Worker.idle.clear)
