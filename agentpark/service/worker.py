"""The process in which a graph's runs execute.

It reads lines of `run KEY` and `drain SECONDS`, and exits when its input ends. It writes `alive 0` each second while
it has runs and, for a run, `waiting KEY`, `over KEY`, or `unfit KEY` if only a person can resume it.
"""

from __future__ import annotations

import asyncio
import faulthandler
import os
import sys
import threading
import time
from contextlib import suppress
from typing import BinaryIO

from agentpark.core.errors import Conflict, StoreError, UsageError
from agentpark.core.park import Park
from agentpark.engine.context import Context
from agentpark.engine.execution import Execution
from agentpark.engine.loop import engine
from agentpark.engine.scope import Scope
from agentpark.engine.site import Site, interrupt_all
from agentpark.engine.step import Step
from agentpark.notebook.graph import GraphRun
from agentpark.service.pipes import take_pipes
from agentpark.service.recovery import fail_run
from agentpark.store import Store, close_all

_draining = threading.Event()


class HeldStep(Step):
    """During a shutdown it does not begin, unless an external step around it needs it in order to finish."""

    __slots__ = ()

    def _begin(self) -> None:
        scope: Scope | None = self.scope
        if _draining.is_set() and self.execution.record.plan:
            while scope and not (isinstance(scope, Context) and scope.step.record.risky):
                scope = scope.parent
        if scope:
            super()._begin()


class Worker:
    def __init__(self, store: Store, outgoing: BinaryIO) -> None:
        self._store = store
        self._outgoing = outgoing
        self._executions = Site.of(store).executions

    def tell(self, word: str, key: int = 0) -> None:
        with suppress(OSError):
            os.write(self._outgoing.fileno(), f"{word} {key}\n".encode())

    def beat(self) -> None:
        while True:
            time.sleep(1)
            if self._executions:
                self.tell("alive")

    def take(self, key: int) -> None:
        try:
            self._execute(key)
        except Conflict:  # it was stopped, or another process has it
            self.tell("over", key)
        except UsageError as error:
            fail_run(self._store, key, error)
            self.tell("over", key)

    def _execute(self, key: int) -> None:
        store = self._store
        run = GraphRun.of(store, store.runs.by_key(key))
        plan = run.plan
        record = store.runs.claim(key, only_unfinished=True)
        if plan.passwords:
            store.runs.give_up(key)
            self.tell("unfit", key)
            return
        if resumed := store.events.last_seq(key) > 0:
            store.steps.forget_cell_failures(key)
        run._execute(record, plan, resumed=resumed)
        execution = run._execution
        assert execution
        execution.on_waiting = lambda _: self.tell("waiting", key)
        if record.status == "waiting" and not execution.frozen:
            self.tell("waiting", key)
        execution.over.add_done_callback(lambda _: self.tell("over", key))

    async def drain(self, seconds: float) -> None:
        """Let go of each run as soon as none of its steps is at work."""
        deadline = time.monotonic() + seconds
        while self._executions and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
            for execution in list(self._executions.values()):
                if not any(map(_is_at_work, execution.root.all_open())):
                    execution.interrupt()


def _is_at_work(step: Step) -> bool:
    context = step.attempts.context if step.attempts else None
    has_steps_inside = context is not None and any(True for _ in context.all_open())
    return step.status == "running" and (step.record.risky or not has_steps_inside)


def main(step_type: type[Step] = HeldStep) -> None:
    incoming, outgoing = take_pipes()
    faulthandler.enable()
    Execution.step_type = step_type
    worker = Worker(Store.of(Park.find()), outgoing)
    threading.Thread(target=worker.beat, daemon=True).start()
    code = 1
    try:
        for line in incoming:
            word, number = line.split()
            if word == b"run":
                worker.take(int(number))
            else:
                _draining.set()
                asyncio.run_coroutine_threadsafe(worker.drain(float(number)), engine.loop).result()
        interrupt_all()
        close_all()
        code = 0
    except StoreError as error:
        print(error, file=sys.stderr)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    sys.stderr.flush()
    os._exit(code)  # a thread that a cell began must not keep it


if __name__ == "__main__":
    main()
