"""The node that runs a command."""

from __future__ import annotations

import shlex
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import PurePath
from typing import IO, Any

from pydantic import Field, field_validator

from agentpark.core import contract
from agentpark.core.contract import Ports
from agentpark.core.errors import AgentParkError, UsageError
from agentpark.core.message import Message
from agentpark.engine.capture import Capture
from agentpark.engine.child import run_child
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.port import Port

_QUOTED_OUTPUT = 1500  # characters, in the error of a failed command


class ConsoleCommand(Node):
    """Runs a command. With `command`, the input is its stdin; without, the input is the command."""

    ports = ("stdout", "stderr", "returncode")
    accepts = ("text", "data", "document", "file")
    produces = ("text", "data")
    stdout: Port
    stderr: Port
    returncode: Port

    class Settings(contract.Settings):
        command: str | list[str] | None = Field(None, description="A command line, or a program and its arguments.")
        shell: bool = Field(True, description="Run a command line in the system's shell. A list never uses one.")
        check: bool = Field(True, description="Fail when the exit code is not zero.")
        encoding: str = Field("utf-8", description="The encoding of the command's input and output.")

        @field_validator("command", mode="before")
        @classmethod
        def _as_words(cls, command: Any) -> Any:
            if not isinstance(command, list | tuple):
                return command
            return [str(word) if isinstance(word, PurePath) or type(word) in (int, float) else word for word in command]

        @field_validator("encoding")
        @classmethod
        def _is_known(cls, encoding: str) -> str:
            try:
                "a".encode(encoding)
            except LookupError:
                raise ValueError(f"'{encoding}' is not a text encoding. Use one such as utf-8 or cp1252") from None
            return encoding

    @classmethod
    def check_call(cls, count: int, settings: dict[str, Any]) -> None:
        super().check_call(count, settings)
        if not count and settings.get("command") is None:
            raise UsageError("ConsoleCommand has nothing to run. Give it `command=`, or the command as its input.")

    async def run(self, ctx: Context[Settings]) -> Ports:
        settings = ctx.settings
        command = command_of(_command_in(ctx.input) if settings.command is None else settings.command, settings.shell)
        with (
            _stdin(Message() if settings.command is None else ctx.input, settings.encoding) as stdin,
            Capture(ctx, "text", settings.encoding) as out,
            Capture(ctx, "stderr", settings.encoding) as err,
        ):
            env = ctx.park.secrets.child_environment()
            code = await run_child(command, cwd=ctx.working_path, env=env, stdin=stdin, stdout=out.add, stderr=err.add)
        if code and settings.check:
            said = ctx.park.secrets.mask(err.text.strip() or out.text.strip())[-_QUOTED_OUTPUT:]
            raise AgentParkError(f"The command exited with code {code}; `check=False` would allow it.\n{said}".strip())
        return Ports(out.text, stdout=out.text, stderr=err.text, returncode=code)


def _command_in(message: Message) -> str | list[str]:
    """A list is a program and its arguments, which no shell may read."""
    is_list = len(message.parts) == 1 and isinstance(message.data, list)
    return list(map(str, message.data)) if is_list else message.text


def command_of(given: str | list[str], shell: bool) -> str | list[str]:
    if not "".join(given).strip():
        raise UsageError("The command is empty. Give `command=`, or the command as the input.")
    if shell or isinstance(given, list):
        return given
    try:
        if sys.platform == "win32":  # where a backslash is part of a path
            return [word.strip('"') for word in shlex.split(given, posix=False)]
        return shlex.split(given)
    except ValueError as error:
        raise UsageError(f"The command cannot be split into arguments: {error}. Mend its quotes.") from None


def _stdin(message: Message, encoding: str) -> AbstractContextManager[bytes | IO[bytes]]:
    """The contents of a lone file, else the text."""
    if len(message.parts) == len(message.files) == 1 and message.files[0].is_local:
        return message.files[0].path.open("rb")
    text = message.text
    try:
        return nullcontext(text.encode(encoding) if text else b"")
    except UnicodeEncodeError as error:
        raise UsageError(f"The input has {text[error.start]!r}, which {encoding} lacks. Change `encoding`.") from None
