"""Runs a child process so that nothing of it outlives a stop, a timeout or its owner."""

from __future__ import annotations

import asyncio
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, cast

from agentpark.core.errors import UsageError
from agentpark.core.processes import MARK, OWN_SESSION, kill_marked, kill_session, kill_tree, reaper
from agentpark.engine.loop import resolve

Sink = Callable[[bytes], None]


class _Child(asyncio.SubprocessProtocol):
    def __init__(self, stdout: Sink, stderr: Sink) -> None:
        self._sinks = {1: stdout, 2: stderr}
        self.over: asyncio.Future[Exception | None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._pid = cast(asyncio.SubprocessTransport, transport).get_pid()
        reaper.note(self._pid, "running")

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        try:
            if not self.over.done():
                self._sinks[fd](data)
        except Exception as error:
            resolve(self.over, error)

    def process_exited(self) -> None:
        if not self.over.done():
            reaper.note(self._pid, "exited")

    def connection_lost(self, exc: Exception | None) -> None:
        resolve(self.over)


async def run_child(
    command: str | Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes | IO[bytes] = b"",
    stdout: Sink,
    stderr: Sink,
    control: Callable[[asyncio.WriteTransport], None] | None = None,
) -> int:
    """Run a shell command line, or a program with its arguments, and give its exit code.

    It has ended when it has exited and closed its output. Cancelling this, or an error in a sink, kills its tree.
    With `control`, its stdin stays open and is handed to that function.
    """
    if not cwd.is_dir():
        raise UsageError(f"The folder {cwd} does not exist. Create it, or change `working_path`.")
    child = _Child(stdout, stderr)
    source = (subprocess.PIPE if stdin or control else subprocess.DEVNULL) if isinstance(stdin, bytes) else stdin
    mark = reaper.new_mark()
    env = {**env, MARK: mark}
    # Shielded, since a start that is cancelled halfway would kill the child but not what that has started.
    starting = asyncio.ensure_future(_start(child, command, cwd=cwd, env=env, stdin=source, **OWN_SESSION))
    finished = False
    try:
        transport = await asyncio.shield(starting)
        if isinstance(stdin, bytes) and (pipe := cast(asyncio.WriteTransport | None, transport.get_pipe_transport(0))):
            pipe.write(stdin)
            control(pipe) if control else pipe.close()
        if error := await child.over:
            raise error
        finished = True
        return transport.get_returncode() or 0
    finally:
        child.over.cancel()
        try:
            _release(await starting, mark, kill=not finished)
        finally:
            reaper.note(mark, "over")


async def _start(child: _Child, command: str | Sequence[str], **options: Any) -> asyncio.SubprocessTransport:
    loop = asyncio.get_running_loop()
    try:
        if isinstance(command, str):
            return (await loop.subprocess_shell(lambda: child, command, **options))[0]
        return (await loop.subprocess_exec(lambda: child, *command, **options))[0]
    except (FileNotFoundError, PermissionError) as error:
        raise UsageError(f"'{command[0]}' cannot be started: {error.strerror}. Check its name and PATH.") from None


def _release(transport: asyncio.SubprocessTransport, mark: str, *, kill: bool) -> None:
    pid = transport.get_pid()
    if kill:
        if transport.get_returncode() is None:
            kill_tree(pid)
        kill_session(pid)
        kill_marked({mark})
    reaper.note(pid, "over")
    transport.close()
