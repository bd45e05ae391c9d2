"""Tool calls, put together from fragments whose `index` and `id` cannot be trusted."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

from agentpark.core.jsonio import dumps, loads
from agentpark.core.message import ToolCall

CUT_OFF = "The call was truncated by the output limit and was not run. Make it again with shorter arguments."
MALFORMED = "The call was not run: it needs a tool name and one valid JSON object as arguments. It had: "


@dataclass(slots=True)
class _Draft:
    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra_content: Any = None
    named_again: bool = False

    def parsed(self) -> dict[str, Any] | None:
        try:
            value = loads("".join(self.arguments).strip() or "{}")
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    def ends_before(self, name: str, arguments: str) -> bool:
        """Whether a fragment with no id or index of its own opens the next call."""
        if name and self.name and name != self.name:
            return True
        # Some servers repeat the name in every fragment, so the same name alone proves nothing.
        return bool(
            (name or self.named_again)
            and arguments.lstrip().startswith("{")
            and self.arguments
            and self.arguments[-1].rstrip().endswith("}")
            and self.parsed() is not None
        )


class CallAssembler:
    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._by_id: dict[str, _Draft] = {}
        self._by_index: dict[int | None, _Draft] = {}
        self._latest: _Draft | None = None

    def add(self, fragment: dict[str, Any]) -> None:
        function = fragment.get("function") or {}
        call_id, index, name = str(fragment.get("id") or ""), fragment.get("index"), function.get("name") or ""
        arguments = function.get("arguments") or ""
        if not isinstance(name, str):
            raise TypeError("a tool's name is text")
        if not isinstance(arguments, str):
            arguments = dumps(arguments)
        draft = self._continued(call_id, index, name, arguments)
        if draft is None or draft.ends_before(name, arguments):
            inherited = draft.name if draft else ""
            draft = _Draft("" if call_id in self._by_id else call_id, index, name or inherited)
            self._drafts.append(draft)
        else:
            draft.named_again = bool(name and draft.name)
            draft.name = draft.name or name
        if call_id:
            self._by_id[call_id] = draft
        self._latest = self._by_index[index] = draft
        if arguments:
            draft.arguments.append(arguments)
        draft.extra_content = fragment.get("extra_content") or draft.extra_content

    def _continued(self, call_id: str, index: int | None, name: str, arguments: str) -> _Draft | None:
        if known := self._by_id.get(call_id):
            return known if index in (None, known.index) else self._by_index.get(index)
        if call_id and (name or not arguments):
            return None
        return self._latest if index is None else self._by_index.get(index)

    def finish(self, *, cut: bool) -> tuple[list[ToolCall], dict[str, Any]]:
        """The calls, and by call id the vendor state to send back with them."""
        calls, state = [], {}
        for draft in self._drafts:
            call_id = draft.id or f"call_{os.urandom(12).hex()}"
            args = draft.parsed()
            # Some servers close the braces of a cut call, so even valid JSON may be only part of what was meant.
            if cut and (draft is self._latest or args is None or not draft.arguments):
                calls.append(ToolCall(call_id, draft.name, {}, "failed", CUT_OFF))
            elif args is None or not draft.name:
                calls.append(ToolCall(call_id, draft.name, {}, "failed", MALFORMED + "".join(draft.arguments)[:500]))
            else:
                calls.append(ToolCall(call_id, draft.name, args))
            if draft.extra_content:
                state[call_id] = draft.extra_content
        return calls, state
