"""Any other CLI, from a command template. It has no sessions and asks nothing."""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping
from pathlib import Path

from agentpark.coding.drivers.turn import Turn, failure
from agentpark.coding.log import SHOWN, Log
from agentpark.coding.wire import program
from agentpark.core.files import write_atomically
from agentpark.engine.child import run_child

_STATUS = {75: 429, 77: 401}  # EX_TEMPFAIL and EX_NOPERM, of sysexits.h
_PLACEHOLDER = re.compile(r"\{(prompt|prompt_file|model)\}")


async def run(turn: Turn) -> str:
    assert isinstance(turn.command, list)
    file = turn.log.file.with_name("prompt.txt")
    values = {"prompt": turn.prompt, "prompt_file": str(file), "model": turn.model or ""}
    used = {name for word in turn.command for name in _PLACEHOLDER.findall(word)}
    name, *words = [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in turn.command]
    command = [name if Path(name).name != name else program(name, turn.env, "Mend `command`."), *words]
    if "prompt_file" in used:
        write_atomically(file, turn.prompt.encode())
    try:
        stdin = "" if used - {"model"} else f"{turn.prompt}\n"  # a program that reads lines needs the last one ended
        code, out, err = await run_logged(command, turn.folder, turn.env, turn.log, stdin)
    finally:
        file.unlink(missing_ok=True)
    if code:
        raise failure(f"It exited with code {code}. {(err or out)[-1500:]}".strip(), _STATUS.get(code))
    return out


async def run_logged(
    command: str | list[str], folder: Path, env: Mapping[str, str], log: Log, stdin: str = ""
) -> tuple[int, str, str]:
    """The exit code, and the ends of stdout and stderr."""
    out, err = _End(log), _End(log)
    code = await run_child(command, cwd=folder, env=env, stdin=stdin.encode(), stdout=out.add, stderr=err.add)
    log.line()
    return code, out.text.strip(), err.text.strip()


class _End:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self.text = ""

    def add(self, data: bytes) -> None:
        self._log.add(text := self._decoder.decode(data))
        self.text = (self.text + text)[-SHOWN:]
