"""Calls an operation that imports drop-ins in a child process, so that none of their code runs in a server's own."""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.park import Park
from agentpark.core.processes import OWN_SESSION, kill_tree, reaper

P = ParamSpec("P")
T = TypeVar("T")
CALL_SECONDS = 40
IDLE_SECONDS = 60


class BrokenDropIn(UsageError):
    def __init__(self) -> None:
        super().__init__(
            "A file in nodes/ or functions/ hangs or ends its process when imported. Run `agentpark nodes` to find it."
        )


def apart(operation: Callable[Concatenate[Park, P], T], park: Park, /, *args: P.args, **kwargs: P.kwargs) -> T:
    """`operation` is a module's function. Its other arguments and its result have to pickle."""
    result, error = _child_of(park).call(pickle.dumps((operation, args, kwargs)))
    if error:
        raise error
    return cast("T", result)


class _Child:
    """Kept for a while, since it takes a second to start."""

    def __init__(self, park: Park) -> None:
        self._park = park
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: threading.Timer | None = None
        self._lock = threading.RLock()

    def call(self, request: bytes) -> Any:
        with self._lock:
            if self._process and self._process.poll() is not None:
                self._end()
            process = self._process = self._process or self._start()
            assert process.stdin and process.stdout
            self._after(CALL_SECONDS, lambda: kill_tree(process.pid))
            try:
                process.stdin.write(request)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self._end()
                raise BrokenDropIn from None
            finally:
                self._after(IDLE_SECONDS, self._end)

    def _start(self) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            cwd=self._park.root,
            env=os.environ | {"AGENTPARK_HOME": str(self._park.root)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **OWN_SESSION,
        )
        reaper.note(process.pid, "running")
        return process

    def _after(self, seconds: float, job: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, job)
        self._timer.daemon = True
        self._timer.start()

    def _end(self) -> None:
        with self._lock:
            if process := self._process:
                self._process = None
                with suppress(OSError), process:
                    if process.returncode is None:
                        kill_tree(process.pid, group=True)
                reaper.note(process.pid, "over")


_child_of = cache(_Child)


def _serve() -> None:
    # What a drop-in prints or reads stays off the pipes.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    answer: tuple[object, Exception | None]
    while requests.peek(1):
        operation, args, kwargs = pickle.load(requests)
        try:
            answer = (operation(Park.find(), *args, **kwargs), None)
        except (AgentParkError, OSError, UnicodeError) as error:
            answer = (None, error)
        answers.write(pickle.dumps(answer))
        answers.flush()
    os._exit(0)  # without waiting for a thread that a drop-in started


if __name__ == "__main__":
    _serve()
