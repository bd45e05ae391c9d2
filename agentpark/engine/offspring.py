"""The processes that a user's own code starts during a run. They end when it is stopped or its process is killed.

Python tells nobody of a new child, so `Popen` and `os.system` are wrapped. Outside a run they do as they always did.
"""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from functools import wraps
from typing import Any

from agentpark.core.processes import MARK, kill_marked, reaper
from agentpark.engine.scope import current_scope

_marking = threading.Lock()
_start, _system = subprocess.Popen.__init__, os.system


class Offspring:
    """Those of one execution."""

    _mark = ""

    def mark(self) -> str:
        with _marking:
            self._mark = self._mark or reaper.new_mark()
        return self._mark

    def release(self, *, kill: bool) -> None:
        if self._mark:
            if kill:
                kill_marked({self._mark})
            reaper.note(self._mark, "over")


@wraps(_start)
def _start_marked(self: subprocess.Popen[Any], *args: Any, **options: Any) -> None:
    # One with a session of its own is meant to stay, or is ours and has an owner.
    is_detached = options.get("start_new_session") or options.get("creationflags")
    if (scope := current_scope.get()) and not (is_detached or scope.execution.over.done() or len(args) > 10):
        given = options.get("env")  # as an 11th positional argument, it could not be replaced
        options["env"] = {**(os.environ if given is None else given), MARK: scope.execution.offspring.mark()}
    _start(self, *args, **options)


@wraps(_system)
def _system_marked(command: Any) -> int:
    if current_scope.get() is None:
        return _system(command)
    code = subprocess.call(os.fspath(command), shell=True, close_fds=False)
    return code if sys.platform == "win32" else code << 8 if code >= 0 else -code  # as `wait` reports it


subprocess.Popen.__init__ = _start_marked  # type: ignore[method-assign]
os.system = _system_marked
