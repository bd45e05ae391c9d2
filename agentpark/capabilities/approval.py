"""Which tool calls wait for the owner, and the patterns that let one through."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from agentpark.core.errors import UsageError
from agentpark.engine.context import Context

T = TypeVar("T")
_RULE = re.compile(r"([\w*-]+)(?:\((.+)\))?", re.DOTALL)
# All that a shell could read as more than one plain command is missing here.
_PLAIN_COMMAND = re.compile(r"[\w \-./:=,+@*?'\"]*")
_UPWARD = re.compile(r"(?<![^/\s=])\.[.*?]+(?![^/\s])")


@dataclass(frozen=True)
class Gate:
    """`subject` gives what a call acts on, such as its command, or None if this call needs no approval.

    Patterns are matched against the subject, and the answer "always" is for that subject. Without one, it is for all.
    """

    subject: Callable[[Context[Any], dict[str, Any]], str | None] | None = None
    is_command: bool = False

    def __call__(self, tool: T) -> T:
        tool.gate = self  # type: ignore[attr-defined]
        return tool


def needs_approval(tool: T) -> T:
    """Put this above a tool, and each call of it waits for the owner's approval."""
    return Gate()(tool)


def read_rule(rule: str) -> tuple[str, str | None]:
    """The pattern for the tool's name, and that for the subject."""
    if not (found := _RULE.fullmatch(rule.strip())):
        raise UsageError(f"'{rule}' is neither a tool nor a pattern. Write 'run_command' or 'run_command(git log *)'")
    return found[1], found[2]


def allows(rule: str, tool: str, subject: str, *, is_command: bool) -> bool:
    name, pattern = read_rule(rule)
    if not _fits(tool, name):
        return False
    if pattern is None or pattern == subject:
        return True
    if is_command and (not _PLAIN_COMMAND.fullmatch(subject) or _UPWARD.search(re.sub("['\"]", "", subject))):
        return False
    return _fits(subject, pattern) or (is_command and pattern == f"{subject} *")


def _fits(text: str, pattern: str) -> bool:
    """Only `*` is special."""
    return fnmatchcase(text, re.sub(r"[\[?]", r"[\g<0>]", pattern))
