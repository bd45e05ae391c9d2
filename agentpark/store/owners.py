"""Who owns a run. Each process holds one OS file lock, and its runs carry that lock's name."""

from __future__ import annotations

import os
import threading
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout


class Owners:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._lock: BaseFileLock | None = None
        self._starting = threading.Lock()
        self.runs: set[int] = set()  # those that this process owns now

    @property
    def me(self) -> str:
        with self._starting:
            if self._lock is None:
                lock = FileLock(self._folder / self._name, thread_local=False)
                lock.acquire()
                self._lock = lock
        return self._name

    def holds(self, owner: str | None, run: int, *, patience: float = 0) -> bool:
        """Whether `owner` is alive. `patience` outlasts another process that is asking the same."""
        if owner == self._name:
            return run in self.runs
        if owner is None or not (self._folder / owner).exists():
            return False
        try:
            with FileLock(self._folder / owner, timeout=patience):
                pass
        except Timeout:
            return True
        self._forget(owner)
        return False

    def close(self) -> None:
        if self._lock:
            self._lock.release()
            self._forget(self._name)

    def _forget(self, owner: str) -> None:
        with suppress(OSError):
            (self._folder / owner).unlink()
