"""What the streamed answers of all protocols share: server-sent events in, a Reply out."""

from __future__ import annotations

import base64
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from agentpark.core.errors import ProviderError
from agentpark.core.jsonio import loads
from agentpark.core.message import Message, Meta, Part, Resource, Text
from agentpark.core.usage import Usage
from agentpark.providers.chat import FinishReason, OnDelta, Reply
from agentpark.providers.completions.calls import CallAssembler
from agentpark.providers.failures import not_a_reply, service_error

MAX_STREAM_MB = 256


class Reader(ABC):
    def __init__(self, provider: str, on_delta: OnDelta | None = None, origin: str = "") -> None:
        self.done = False
        self.finish_reason = ""
        self.tokens: dict[str, int] = {}  # by the price library's names; input includes what was cached
        self.billed: float | None = None  # the service's own figure
        self.images: list[tuple[str, bytes]] = []  # each with its media type
        self._provider = provider
        self._origin = origin or provider
        self._on_delta = on_delta
        self._size = 0
        self._unfinished_line: list[bytes] = []
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._calls = CallAssembler()
        self._citations: dict[str, str] = {}
        self._order: list[list[Any]] = []  # what came when, for Writer.in_order

    @abstractmethod
    def _read(self, chunk: dict[str, Any]) -> tuple[str, str]:
        """Take in a chunk, and return its thinking and its text."""

    def feed(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > MAX_STREAM_MB << 20:
            raise ProviderError(f"Provider '{self._provider}' sent over {MAX_STREAM_MB} MB. Set max_tokens.")
        # Split as bytes: text may hold characters that str.splitlines() takes for line ends.
        *lines, rest = data.split(b"\n")
        if lines and self._unfinished_line:
            lines[0] = b"".join([*self._unfinished_line, lines[0]])
            self._unfinished_line.clear()
        if rest:
            self._unfinished_line.append(rest)
        for line in lines:
            if line.startswith(b"data:"):
                self.take(line[5:])
            elif line.startswith(b"error:"):
                raise service_error(self._provider, line[6:].decode(errors="replace"))

    def take(self, event: bytes) -> None:
        """Read one chunk, or the whole answer of a server that does not stream."""
        text = event.decode(errors="replace").strip()
        if text == "[DONE]":
            self.done = True
        elif text and not self.done:
            try:
                thought, said = self._read(loads(text))
                if not (type(said) is type(thought) is str and isinstance(self.finish_reason or "", str)):
                    raise TypeError
            except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
                raise not_a_reply(self._provider, text) from None
            if thought:
                self._thinking.append(thought)
                if self._on_delta:
                    self._on_delta(thought, "thinking")
            if said:
                self._text.append(said)
                if self._on_delta:
                    self._on_delta(said, "text")

    def reply(self, files: Sequence[Resource] = (), cost: float | None = None) -> Reply:
        if not self.finish_reason:
            raise ProviderError(
                f"Provider '{self._provider}' stopped before its reply was complete. Try again.", retryable=True
            )
        cut = self.finish_reason.lower() in ("length", "max_tokens", "max_output_tokens")
        calls, call_state = self._calls.finish(cut=cut)
        text = "".join(self._text)
        parts: list[Part] = [Text(text)] if text or not (calls or files) else []
        parts += [*files, *(Resource(url, "url", name=title) for url, title in self._citations.items()), *calls]
        if meta := self._meta(call_state):
            parts.append(Meta(meta, private=True))
        usage = Usage(1, self.tokens.get("input_tokens", 0), self.tokens.get("output_tokens", 0), cost)
        reason: FinishReason = "length" if cut else "tool_calls" if calls else "stop"
        return Reply(Message(*parts), usage, reason, self._provider)

    def _meta(self, call_state: dict[str, Any]) -> dict[str, Any]:
        meta: dict[str, Any] = {"thinking": "".join(self._thinking)} if self._thinking else {}
        if self._citations:
            meta["citations"] = [{"url": url, "title": title} for url, title in self._citations.items()]
        if state := self._state(call_state):
            meta["replay"] = {"provider": self._origin, **state}
        return meta

    def _state(self, call_state: dict[str, Any]) -> dict[str, Any]:
        return {"order": self._order} if any(state for _, _, state in self._order) else {}

    def _note_text(self, text: str, state: dict[str, Any] | None = None) -> str:
        last = self._order[-1] if self._order else None
        if last and last[0] == "text" and not last[2] and not state:
            last[1] += len(text)
        elif text or state:
            self._order.append(["text", len(text), state or {}])
        return text

    def _note_call(self, call_id: str | None, name: str, arguments: Any, state: dict[str, Any] | None = None) -> None:
        call_id = str(call_id or "") or f"call_{os.urandom(12).hex()}"
        self._calls.add({"id": call_id, "index": len(self._order), "function": {"name": name, "arguments": arguments}})
        self._order.append(["call", call_id, state or {}])

    def _note_image(self, mime: str, data: str, state: dict[str, Any] | None = None) -> None:
        self.images.append((mime, base64.urlsafe_b64decode(data)))  # reads both alphabets
        self._order.append(["file", None, state or {}])

    def _note_state(self, state: dict[str, Any]) -> None:
        self._order.append(["state", None, state])

    def _cite(self, url: object, title: object) -> None:
        if isinstance(url, str) and url.startswith(("http://", "https://")):
            self._citations.setdefault(url, str(title or ""))

    def _count(self, **counts: object) -> None:
        """A count that no reply can have is left out: it would undo a budget, or be too large for the store."""
        self.tokens |= {name: int(n) for name, n in counts.items() if isinstance(n, int | float) and 0 <= n < 2**31}

    def _failed(self, reason: str, status: int = 400) -> ProviderError:
        return service_error(self._provider, {"message": f"the reply ended with '{reason}'", "code": status})
