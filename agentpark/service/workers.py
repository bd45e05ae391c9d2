"""The host's handle on one worker process."""

from __future__ import annotations

import asyncio
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from subprocess import TimeoutExpired

from agentpark.core.errors import StoreError
from agentpark.core.processes import kill_session, kill_tree, reaper
from agentpark.service.arming import start_python
from agentpark.store import Store

SILENT_SECONDS = 5
EXIT_SECONDS = 7
BLAMELESS_EXIT = 75  # it lost its connection to a cluster's store


class WorkerProcess:
    """Belongs to the host's loop, on which `on_report` is called and `ended` is resolved."""

    def __init__(self, store: Store, module: str, on_report: Callable[[WorkerProcess, str, int], None]) -> None:
        self._store = store
        self._on_report = on_report
        self._loop = asyncio.get_running_loop()
        self._process = start_python(store.park, module)
        self._heard = time.monotonic()
        self._deadline = float("inf")
        self._cause = ""
        self.pid = self._process.pid
        self.graph = ""
        self.runs: dict[int, str | None] = {}  # each one's lane; None while it waits for a person
        self.rested = time.monotonic()
        self.dismissed = False  # its end is the host's doing, and no fault of its runs
        self.ended: asyncio.Future[str] = self._loop.create_future()  # gives the cause
        self._reader = threading.Thread(target=self._read, name="agentpark-worker-pipe", daemon=True)
        self._reader.start()
        threading.Thread(target=self._watch, name="agentpark-worker-watch", daemon=True).start()

    @property
    def silence(self) -> float:
        """For how many seconds it has had runs and said nothing."""
        return time.monotonic() - self._heard if self.runs else 0

    def give(self, key: int, lane: str) -> None:
        if not self.runs:
            self._heard = time.monotonic()
        self.runs[key] = lane
        self._send(f"run {key}")

    def retire(self, seconds: float = 0) -> None:
        """Have it exit once its running steps have finished, or `seconds` have passed."""
        self.dismissed = True
        self._deadline = time.monotonic() + seconds + EXIT_SECONDS
        self._send(f"drain {seconds}")
        self._close_input()

    def kill(self, blame: str = "") -> None:
        """With `blame`, this counts as a crash of its runs, with that cause."""
        self.dismissed, self._cause = not blame, blame
        if self._process.returncode is None:
            kill_tree(self.pid)

    def _send(self, line: str) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has died, which `_watch` reports
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()

    def _close_input(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def _post(self, function: Callable[..., object], *args: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(function, *args)

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                self._heard = time.monotonic()
                word, key = line.decode().split()
                if word != "alive":
                    self._post(self._on_report, self, word, int(key))

    def _watch(self) -> None:
        """On a thread, since a worker that freezes amid a transaction blocks the host's loop as well."""
        while self._process.returncode is None:
            self._reader.join(1)
            with suppress(TimeoutExpired):
                self._process.wait(0 if self._reader.is_alive() else 1)
            if self._process.returncode is None and (time.monotonic() > self._deadline or self._blocks_the_store()):
                self._cause = "killed, because a cell froze it while it was writing to the store"
                kill_tree(self.pid)
        kill_session(self.pid)
        reaper.note(self.pid, "over")
        self._reader.join(1)
        self._post(self._end)

    def _blocks_the_store(self) -> bool:
        if self.silence <= SILENT_SECONDS:
            return False
        if self._store.cluster is None:
            return self._store.queue.stays_locked(2) and self.silence > SILENT_SECONDS
        with suppress(StoreError):  # PostgreSQL has freed the lock, by ending the session that owned the runs
            return any(self._store.runs.by_key(key).status == "interrupted" for key in list(self.runs))
        return False

    def _end(self) -> None:
        self._close_input()
        code = self._process.returncode
        self.dismissed |= code == BLAMELESS_EXIT and self._store.cluster is not None
        cause = f"by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"with exit code {code}"
        self.ended.set_result(self._cause or cause)
