"""The chunks of a Chat Completions answer."""

from __future__ import annotations

from typing import Any

from agentpark.providers.chat import OnDelta
from agentpark.providers.failures import service_error
from agentpark.providers.reader import Reader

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
_USUAL = frozenset(("role", "content"))


class StreamReader(Reader):
    def __init__(self, provider: str, on_delta: OnDelta | None = None, origin: str = "") -> None:
        super().__init__(provider, on_delta, origin)
        self._thinking_field = ""
        self._fields: dict[str, Any] = {}

    def _read(self, chunk: dict[str, Any]) -> tuple[str, str]:
        if chunk.get("error") or chunk.get("object") == "error":
            raise service_error(self._provider, chunk)
        if usage := chunk.get("usage"):
            self._read_usage(usage)
        for page in chunk.get("web_search") or ():
            self._cite(page.get("link"), page.get("title"))
        if not (choices := chunk.get("choices")):
            return "", ""
        choice = choices[0]
        if reason := choice.get("finish_reason"):
            if reason in _FAILED_FINISHES:
                error = choice.get("error")
                raise service_error(self._provider, error) if error else self._failed(reason, _FAILED_FINISHES[reason])
            self.finish_reason = reason
        delta = choice.get("delta") or choice.get("message") or {}
        said = delta.get("content") or delta.get("refusal") or ""
        if _USUAL.issuperset(delta):
            return "", said
        for fragment in delta.get("tool_calls") or ():
            self._calls.add(fragment)
        for note in delta.get("annotations") or ():
            page = note.get("url_citation") or {}
            self._cite(page.get("url"), page.get("title"))
        for image in delta.get("images") or ():
            self._note_image(*image["image_url"]["url"].removeprefix("data:").split(";base64,"))
        return self._read_reasoning(delta), said

    def _read_usage(self, usage: dict[str, Any]) -> None:
        details = usage.get("prompt_tokens_details") or {}
        self._count(
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            cache_read_tokens=details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"),
            cache_write_tokens=details.get("cache_write_tokens"),
            input_audio_tokens=details.get("audio_tokens"),
        )
        if isinstance(cost := usage.get("cost"), int | float):
            self.billed = cost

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
        return thought

    def _state(self, call_state: dict[str, Any]) -> dict[str, Any]:
        state = {"thinking_field": self._thinking_field, "fields": self._fields, "calls": call_state}
        return {name: value for name, value in state.items() if value}
