"""The steps of a script, and the Chat Completions chunks that they become."""

from __future__ import annotations

import base64
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from agentpark.core.jsonio import dumps


@dataclass(frozen=True)
class Call:
    """A call of a tool. `args` given as a str is sent as it stands, so it may be broken JSON."""

    name: str
    args: Mapping[str, Any] | str = field(default_factory=dict)
    id: str = ""


@dataclass(frozen=True)
class Say:
    """A streamed reply: thinking, then text, then tool calls."""

    text: str = ""
    _: KW_ONLY
    calls: Sequence[Call] = ()
    thinking: str = ""
    chunk_size: int = 16  # characters
    delay: float = 0.0  # seconds before each chunk
    gate: threading.Event | None = None  # holds the stream after its first chunk until it is set
    finish_reason: str = ""
    tokens: tuple[int, int] | None = None  # input and output; by default a quarter of the characters
    cached: int = 0  # how many of the input tokens came from the cache
    citations: Mapping[str, str] = field(default_factory=dict)  # titles by URL
    images: Sequence[bytes] = ()  # PNG files that the model made
    cut: bool = False  # drop the connection instead of finishing

    def chunks(self, number: int, request_size: int) -> Iterator[dict[str, Any]]:
        """The chunks of the reply to the server's `number`th request."""
        for piece in self.pieces(self.thinking):
            yield _chunk({"reasoning_content": piece})
        for piece in self.pieces(self.text):
            yield _chunk({"content": piece})
        for url, title in self.citations.items():
            yield _chunk({"annotations": [{"type": "url_citation", "url_citation": {"url": url, "title": title}}]})
        for image in self.images:
            yield _chunk(
                {"images": [{"image_url": {"url": f"data:image/png;base64,{base64.b64encode(image).decode()}"}}]}
            )
        for index, call in enumerate(self.calls):
            opening = {"id": call.id or f"call_{number}_{index}", "type": "function", "function": {"name": call.name}}
            yield _chunk({"tool_calls": [{"index": index, **opening}]})
            for piece in self.pieces(call.args if isinstance(call.args, str) else dumps(call.args)):
                yield _chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        if self.cut:
            return
        yield _chunk({}, self.finish_reason or ("tool_calls" if self.calls else "stop"))
        read, written = self.tokens or (request_size // 4, len(self.thinking + self.text) // 4 + len(self.calls) + 1)
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        details = {"prompt_tokens_details": {"cached_tokens": self.cached}}
        yield _chunk({}) | {"choices": [], "usage": usage | details}

    def pieces(self, text: str) -> Iterator[str]:
        return (text[start : start + self.chunk_size] for start in range(0, len(text), self.chunk_size))


@dataclass(frozen=True)
class Fail:
    """An HTTP error."""

    status: int = 500
    message: str = "The scripted model failed."
    _: KW_ONLY
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Raw:
    """Exact stream contents: a mapping is one `data:` event, and a str or bytes is sent as it stands."""

    chunks: Sequence[Mapping[str, Any] | str | bytes]
    _: KW_ONLY
    done: bool = True  # end with `data: [DONE]`
    content_type: str = "text/event-stream"


Step = str | Say | Call | Sequence[Call] | Fail | Raw


def as_reply(step: Step) -> Say | Fail | Raw:
    if isinstance(step, Say | Fail | Raw):
        return step
    if isinstance(step, str):
        return Say(step)
    return Say(calls=[step] if isinstance(step, Call) else list(step))


def _chunk(delta: dict[str, Any], finish_reason: str | None = None) -> dict[str, Any]:
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion.chunk",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": finish_reason}],
    }
