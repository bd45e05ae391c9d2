"""A failure as it is recorded and shown: its cause, and the user's own file and line."""

from __future__ import annotations

import os
import re
import sys
import sysconfig
import traceback
from dataclasses import dataclass, replace
from functools import cache

from agentpark.core.errors import AgentParkError, NodeFailed

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LONGEST_MESSAGE = 4000
MANGLED = re.compile(r"\b_cell_[^\W_][\w-]*?(?=_)")  # marimo's prefix on a cell's private names


@cache
def is_users_file(filename: str) -> bool:
    if bundle := getattr(sys, "_MEIPASS", None):  # in the executable, the standard library's paths are relative
        return os.path.isabs(filename) and not filename.startswith(bundle + os.sep)
    libraries = tuple(sysconfig.get_path(kind) + os.sep for kind in ("stdlib", "purelib"))
    return not filename.startswith((PACKAGE, "<frozen", *libraries))


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    file: str = ""
    line: int = 0
    trace: str = ""
    step: str = ""  # the inner step that failed first, for a loop, map, sub-graph or agent

    @classmethod
    def of(cls, error: BaseException, file: str = "", line: int = 0) -> Failure:
        """Describe `error`, placed at its last frame in the user's code, else at `file` and `line`."""
        if isinstance(error, NodeFailed):
            return error.error.inside(error.node)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
        if isinstance(error, SyntaxError) and error.filename and is_users_file(error.filename):
            file, line = error.filename, error.lineno or 0
        elif frames:
            file, line = frames[-1].filename, frames[-1].lineno or 0
        message = str(error) if isinstance(error, AgentParkError) else f"{type(error).__name__}: {error}"
        trace = "\n".join(f'  File "{f.filename}", line {f.lineno}, in {f.name}\n    {f.line}' for f in frames[-20:])
        return cls(MANGLED.sub("", message.removesuffix(": ")[:_LONGEST_MESSAGE]), file, line, MANGLED.sub("", trace))

    def inside(self, step: str) -> Failure:
        return replace(self, step=self.step or step)

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.file and f"{self.file}:{self.line}", self.step and f"in {self.step}"]))
        return f"{self.message} ({place})" if place else self.message


def without_engine_frames(error: BaseException) -> BaseException:
    """The same error, with its traceback starting at the user's code."""
    frames = error.__traceback__
    while frames and not is_users_file(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    return error.with_traceback(frames)
