"""The parent's side of a worker process: start it, follow its events, and end it."""

from __future__ import annotations

import json
import os
import secrets
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from dataclasses import asdict
from typing import IO, Any

from agentpark.providers.local.progress import ProgressBar
from agentpark.providers.local.source import Source

GRACE_SECONDS = 3
# OpenMP's threads spin for long while they wait for one another, which starves them on a busy machine.
_BRIEF_SPINS = {"GOMP_SPINCOUNT": "2000", "KMP_BLOCKTIME": "0"}


class Child(threading.Thread):
    """Runs one worker. In the end either `base_url` or `failure` is set."""

    def __init__(self, source: Source) -> None:
        super().__init__(name="local-model", daemon=True)
        self.source = source
        self.api_key = secrets.token_urlsafe(32)
        self.notices: list[str] = []
        self.base_url: str | None = None
        self.failure: str | None = None
        self.waiters = 0
        self.pid = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = False
        self._tail: deque[bytes] = deque(maxlen=8)

    @property
    def usable(self) -> bool:
        ended = self._process is not None and self._process.poll() is not None
        return not (ended or self._stopping or self.failure)

    def stop(self) -> None:
        """Ask the worker to tidy up and exit. Returns at once."""
        self._stopping = True
        if self._process and self._process.stdin:
            with suppress(OSError):
                self._process.stdin.close()

    def wait(self) -> None:
        """Wait until a stopped worker is gone, killing it if it lingers."""
        self.join(GRACE_SECONDS)
        if self._process:
            self._process.kill()
        self.join(GRACE_SECONDS)

    def run(self) -> None:
        try:
            self.failure = self._supervise()
        except Exception as error:
            self.stop()
            self.failure = f"The local model's process could not run: {error}. Try again, or use another provider."

    def _supervise(self) -> str:
        with _spawn() as process:
            assert process.stdin and process.stdout and process.stderr
            job = {"source": asdict(self.source), "api_key": self.api_key}
            process.stdin.write(json.dumps(job, default=str).encode() + b"\n")
            process.stdin.flush()
            self._process, self.pid = process, process.pid
            if self._stopping:
                self.stop()
            noise = threading.Thread(target=self._keep_tail, args=(process.stderr,), daemon=True)
            noise.start()
            error = self._read_events(process.stdout)
            noise.join()
        return error or self._describe_exit(process.returncode)

    def _keep_tail(self, stream: IO[bytes]) -> None:
        for line in stream:
            self._tail.append(line[:300].rstrip())

    def _read_events(self, stream: IO[bytes]) -> str | None:
        error = None
        with ProgressBar(self.notices.append) as bar:
            for line in stream:
                event: dict[str, Any] = json.loads(line)
                if "progress" in event:
                    bar.show(*event["progress"])
                    continue
                bar.close()
                if "notice" in event:
                    self.notices.append(event["notice"])
                self.base_url = event.get("ready", self.base_url)
                error = event.get("error", error)
        return error

    def _describe_exit(self, code: int) -> str:
        tail = b"\n".join(self._tail).decode(errors="replace").replace(self.api_key, "[key]")
        return (
            f"The local model {self.source.name} did not start (exit code {code}). Check that there is enough free "
            f"memory and that {self.source.path} is a whole chat model; if it is damaged, delete it and fetch it "
            f"again. The last output was:\n{tail}"
        )


def _spawn() -> subprocess.Popen[bytes]:
    # In a session of its own, Ctrl-C reaches only the parent, which decides what to stop.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "agentpark.providers.local.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**_BRIEF_SPINS, **os.environ},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
