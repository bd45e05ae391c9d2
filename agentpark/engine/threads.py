"""Runs blocking user code off the engine's loop, and interrupts it when its step is stopped."""

from __future__ import annotations

import asyncio
import contextvars
import os
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from agentpark.engine.loop import engine, resolve

T = TypeVar("T")
IDLE_SECONDS = 5


class Interrupt(BaseException):
    """Unwinds user code whose step or run has been stopped. `except Exception` does not catch it."""


class _Worker:
    """A daemon thread, so that code which never returns cannot keep the process from exiting."""

    idle: list[_Worker] = []

    def __init__(self) -> None:
        self.jobs: SimpleQueue[tuple[asyncio.Future[Any], Callable[[], Any]]] = SimpleQueue()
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
        outcome: tuple[Any, BaseException | None]
        try:
            outcome = (None if future.done() else job(), None)
        except BaseException as error:
            outcome = (None, error)
        with self._guard:
            self._job = None
            if self._interrupted:
                return
        self.idle.append(self)
        engine.call(resolve, future, outcome)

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


async def in_thread(function: Callable[..., T], *args: Any) -> T:
    """Await a blocking call from the engine's loop. Threads are reused, and started only when all are busy."""
    future = engine.loop.create_future()
    context = contextvars.copy_context()
    try:
        worker = _Worker.idle.pop()
    except IndexError:
        worker = _Worker()
    worker.jobs.put((future, lambda: context.run(function, *args)))
    try:
        result, error = await future
    except asyncio.CancelledError:
        worker.interrupt(future)
        raise
    if isinstance(error, StopIteration):  # a coroutine cannot raise it
        raise RuntimeError("StopIteration: an iterator was empty").with_traceback(error.__traceback__)
    if error:
        raise error
    return result  # type: ignore[no-any-return]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Worker.idle.clear)
