"""A request that the scripted model received, and the checks that a real service would make of it."""

from __future__ import annotations

import json
import re
import threading
from dataclasses import dataclass, field
from typing import Any

_ROLES = ("system", "developer", "user", "assistant", "tool")
_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_ON_PICTURES = ("[The newest pictures from your tools", "[These pictures from your tools")


@dataclass
class Request:
    body: dict[str, Any]
    headers: dict[str, str]  # names in lower case
    disconnected: threading.Event = field(default_factory=threading.Event)  # the client left before the reply's end

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body["messages"])

    @property
    def text(self) -> str:
        """The text of the last user message."""
        return next((_text(message) for message in reversed(self.messages) if message["role"] == "user"), "")

    @property
    def system(self) -> str:
        return "\n".join(_text(message) for message in self.messages if message["role"] in ("system", "developer"))

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer."""
        return [tool["function"]["name"] for tool in self.body.get("tools", ())]

    @property
    def tool_results(self) -> list[str]:
        """The tool results that the request ends with, their pictures aside; empty when it ends with anything else."""
        last = self.messages[-1]
        is_pictures = last["role"] == "user" and _text(last).startswith(_ON_PICTURES)
        results = self.messages[:-1] if is_pictures else self.messages
        others = [position for position, message in enumerate(results) if message["role"] != "tool"]
        return [_text(message) for message in results[others[-1] + 1 :]]

    def check(self) -> None:
        """Raise ValueError if a real service would refuse this."""
        try:
            _require(self.body.get("model") and self.messages, "'model' and 'messages' are required")
            _require(self.body.get("stream"), "the scripted model only streams; set 'stream'")
            _require(self.body.get("tools") != [], "'tools' may not be empty")
            _require(len(set(self.tools)) == len(self.tools), "two tools have the same name")
            for name in self.tools:
                _check_tool_name(name)
            _check_messages(self.messages)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"the body is malformed: {error!r}") from None


def _check_messages(messages: list[dict[str, Any]]) -> None:
    unanswered: set[str] = set()
    for message in messages:
        role, calls = message["role"], message.get("tool_calls")
        _require(role in _ROLES, f"'{role}' is not a role")
        _require(calls or isinstance(message.get("content"), str | list), f"a {role} message has no content")
        if role == "tool":
            _require(message["tool_call_id"] in unanswered, f"result '{message['tool_call_id']}' answers no call")
            unanswered.remove(message["tool_call_id"])
            continue
        _require(not unanswered, f"tool calls have no result: {sorted(unanswered)}")
        _require(calls is None or (calls and role == "assistant"), "'tool_calls' is empty or misplaced")
        for call in calls or ():
            _require(call["id"] and call["id"] not in unanswered, "each tool call needs its own id")
            _check_tool_name(call["function"]["name"])
            _require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments must be a JSON object")
            unanswered.add(call["id"])
    _require(not unanswered, f"tool calls have no result: {sorted(unanswered)}")


def _check_tool_name(name: str) -> None:
    _require(_TOOL_NAME.fullmatch(name), f"tool name '{name}' does not match {_TOOL_NAME.pattern}")


def _require(condition: object, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
