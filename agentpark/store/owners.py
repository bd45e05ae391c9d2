"""Who owns a run, and which host leads. On one machine, OS file locks decide both."""

from __future__ import annotations

import os
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from agentpark.core.errors import StoreError


class Owners(ABC):
    runs: set[int]  # those that this process owns now

    @property
    @abstractmethod
    def me(self) -> str:
        """The name that this process's runs carry."""

    @abstractmethod
    def holds(self, owner: str | None, run: int, *, patience: float = 0) -> bool:
        """Whether `owner` is alive. `patience` outlasts another process that is asking the same."""

    @abstractmethod
    def close(self) -> None: ...


class Lead(ABC):
    """What only one of a park's hosts can hold."""

    @abstractmethod
    def take(self) -> bool:
        """Take it or keep it, without waiting."""

    @abstractmethod
    def release(self) -> None: ...


class FileLead(Lead):
    def __init__(self, file: Path) -> None:
        self._lock = FileLock(file, thread_local=False)

    def take(self) -> bool:
        with suppress(Timeout):
            self._lock.acquire(timeout=0)
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release(force=True)


class FileOwners(Owners):
    """Each process holds one lock, and its runs carry that lock's name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._name = f"{os.getpid()}-{os.urandom(4).hex()}"
        self._lock: BaseFileLock | None = None
        self._starting = threading.Lock()
        self.runs = set()

    @property
    def me(self) -> str:
        with self._starting:
            if self._lock is None:
                lock = FileLock(self._folder / self._name, thread_local=False)
                try:
                    lock.acquire()
                except OSError as error:
                    advice = "Check the folder's permissions and free space, then try again"
                    raise StoreError(f"{self._folder} cannot be written: {error.strerror}. {advice}.") from None
                self._lock = lock
        return self._name

    def holds(self, owner: str | None, run: int, *, patience: float = 0) -> bool:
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
