"""Ends child processes, with their children, on every platform.

Run as a script, this file is the reaper, so it imports nothing of AgentPark.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from types import FrameType
from typing import Any, Literal

# For Popen: the child leads a session of its own, so its orphans can be found and Ctrl-C reaches only its owner.
OWN_SESSION: dict[str, Any] = {"start_new_session": True}
if sys.platform == "win32":
    OWN_SESSION = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
MARK = "AGENTPARK_CHILD"  # in a child's environment, so that it can be found without its id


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
    if group:
        kill_session(pid)


def kill_session(leader: int) -> None:
    """Kill each process group in the session that `leader` began, even if it has exited since."""
    if sys.platform != "win32":
        import psutil

        with suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
        for pid in psutil.pids():
            with suppress(OSError):
                if pid and os.getsid(pid) == leader:
                    os.killpg(os.getpgid(pid), signal.SIGKILL)


def _marked(marks: Container[str]) -> Iterator[int]:
    """Those with one of these marks, whoever their parent is by now. Only ones younger than this are looked at."""
    import psutil

    since = psutil.Process().create_time()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.create_time() >= since and process.environ().get(MARK, "") in marks:
                yield pid


def kill_marked(marks: Container[str]) -> None:
    for _ in range(10):  # again, for what they started during the search
        if not (found := list(_marked(marks))):
            return
        for pid in found:
            kill_tree(pid)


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


class Reaper:
    """One small process that kills this one's children if it dies without doing so, as on `kill -9`."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def new_mark(self) -> str:
        """A value for MARK. It is recorded before any child has it, so no moment is left in which one could escape."""
        mark = f"m{os.urandom(8).hex()}"
        self.note(mark, "running")
        return mark

    def note(self, child: int | str, state: Literal["running", "exited", "over"]) -> None:
        """Record a mark, or a child started with OWN_SESSION. Once that has `exited`, only its session is left."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", __file__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    **OWN_SESSION,
                )
            assert self._process.stdin
            self._process.stdin.write(f"{child} {state}\n".encode())

    def _leave_to_parent(self) -> None:
        """A fork that kept the pipe open would hide its parent's death."""
        if self._process and self._process.stdin:
            self._process.stdin.close()
        self._process, self._lock = None, threading.Lock()


def _reap_when_owner_dies() -> None:
    children = {}
    for line in sys.stdin:
        child, state = line.split()
        children[child] = state
        if state == "over":
            del children[child]
    for child, state in children.items():
        if child.isdigit():
            if state == "running":
                kill_tree(int(child))
            kill_session(int(child))
    if marks := {child for child in children if not child.isdigit()}:
        kill_marked(marks)


reaper = Reaper()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=reaper._leave_to_parent)

if __name__ == "__main__":
    _reap_when_owner_dies()
