"""The bytes of a streamed answer, read into a Reply."""

from __future__ import annotations

from typing import Any

from agentpark.core.errors import ProviderError
from agentpark.core.jsonio import loads
from agentpark.core.message import Message, Meta, Part, Text
from agentpark.core.usage import Usage
from agentpark.providers.chat import FinishReason, OnDelta, Reply
from agentpark.providers.completions.calls import CallAssembler
from agentpark.providers.failures import service_error

MAX_STREAM_MB = 256
# Failures that come as a finish_reason, with the HTTP status that they amount to.
_FAILED_FINISHES = {
    "content_filter": 400,
    "sensitive": 400,
    "model_context_window_exceeded": 400,
    "error": 500,
    "network_error": 500,
    "insufficient_system_resource": 500,
    "abort": 500,
}


class StreamReader:
    def __init__(self, provider: str, on_delta: OnDelta | None = None) -> None:
        self.done = False
        self.finish_reason = ""
        self._provider = provider
        self._on_delta = on_delta
        self._size = 0
        self._unfinished_line: list[bytes] = []
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._thinking_field = ""
        self._fields: dict[str, Any] = {}
        self._calls = CallAssembler()
        self._usage: dict[str, Any] = {}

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
            except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
                raise ProviderError(
                    f"Provider '{self._provider}' sent something that is not a chat reply: {text[:200]!r}. "
                    "Try again, or check its base_url.",
                    retryable=True,
                ) from None
            if thought and self._on_delta:
                self._on_delta(thought, "thinking")
            if said and self._on_delta:
                self._on_delta(said, "text")

    def _read(self, chunk: dict[str, Any]) -> tuple[str, str]:
        """Returns the chunk's thinking and its text."""
        if chunk.get("error") or chunk.get("object") == "error":
            raise service_error(self._provider, chunk)
        if usage := chunk.get("usage"):
            self._usage.update(usage)
        if not (choices := chunk.get("choices")):
            return "", ""
        choice = choices[0]
        if reason := choice.get("finish_reason"):
            if reason in _FAILED_FINISHES:
                ending = {"message": f"the reply ended with '{reason}'", "code": _FAILED_FINISHES[reason]}
                raise service_error(self._provider, choice.get("error") or ending)
            self.finish_reason = reason
        delta = choice.get("delta") or choice.get("message") or {}
        if said := delta.get("content") or delta.get("refusal") or "":
            if type(said) is not str:
                raise TypeError
            self._text.append(said)
        for fragment in delta.get("tool_calls") or ():
            self._calls.add(fragment)
        return self._read_reasoning(delta), said

    def _read_reasoning(self, delta: dict[str, Any]) -> str:
        if details := delta.get("reasoning_details"):
            self._fields.setdefault("reasoning_details", []).extend(details)
        if encrypted := delta.get("encrypted_content"):
            self._fields["encrypted_content"] = self._fields.get("encrypted_content", "") + encrypted
        # A server that sends both names sends the same text in each.
        field = "reasoning" if delta.get("reasoning") else "reasoning_content"
        thought = delta.get(field)
        if type(thought) is not str:
            return ""
        self._thinking_field = self._thinking_field or field
        self._thinking.append(thought)
        return thought

    def reply(self, *, free: bool = False) -> Reply:
        if not self.finish_reason:
            raise ProviderError(
                f"Provider '{self._provider}' stopped before its reply was complete. Try again.", retryable=True
            )
        cut = self.finish_reason.lower() in ("length", "max_tokens")
        calls, call_state = self._calls.finish(cut=cut)
        text = "".join(self._text)
        parts: list[Part] = [Text(text)] if text or not calls else []
        parts += calls
        if meta := self._meta(call_state):
            parts.append(Meta(meta))
        read, written, cost = map(self._number, ("prompt_tokens", "completion_tokens", "cost"))
        usage = Usage(1, int(read or 0), int(written or 0), 0.0 if free else cost)
        reason: FinishReason = "length" if cut else "tool_calls" if calls else "stop"
        return Reply(Message(*parts), usage, reason)

    def _number(self, name: str) -> float | None:
        value = self._usage.get(name)
        return value if isinstance(value, int | float) else None

    def _meta(self, call_state: dict[str, Any]) -> dict[str, Any]:
        meta: dict[str, Any] = {"thinking": thinking} if (thinking := "".join(self._thinking)) else {}
        state = {"thinking_field": self._thinking_field, "fields": self._fields, "calls": call_state}
        if state := {name: value for name, value in state.items() if value}:
            meta["replay"] = {"provider": self._provider, **state}
        return meta
