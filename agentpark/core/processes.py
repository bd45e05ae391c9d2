"""Ends child processes, with their children, on every platform."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from types import FrameType


def kill_tree(pid: int, *, group: bool = False) -> None:
    """Kill a process and its descendants. With `group`, also the orphans left in the session that it leads."""
    import psutil

    family = []
    with suppress(psutil.Error):
        family = [psutil.Process(pid)]
        family[0].suspend()  # so that it starts nothing new between the listing and the kill
        family += family[0].children(recursive=True)
    for process in family:
        with suppress(psutil.Error):
            process.kill()
    if group and sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def kill_children_held_by(frames: Iterable[FrameType]) -> None:
    """Kill the processes that these frames are waiting for: how Stop reaches a user's own `subprocess.run`."""
    from asyncio.subprocess import Process

    for frame in frames:
        if frame.f_locals is frame.f_globals:
            continue  # a notebook's globals belong to all of its cells
        for value in list(frame.f_locals.values()):
            if issubclass(type(value), subprocess.Popen | Process) and getattr(value, "pid", None):  # noqa: SIM102
                if value.returncode is None:
                    kill_tree(value.pid)
