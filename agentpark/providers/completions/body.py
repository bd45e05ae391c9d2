"""A ChatRequest as the bytes of a Chat Completions body."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from agentpark.core.errors import UsageError
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message, Meta, ToolCall
from agentpark.providers.attachments import describe_call, texts_and_images
from agentpark.providers.chat import ChatRequest, ToolSpec, Turn
from agentpark.providers.config import BASE_URLS, ProviderConfig

_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_-]")
_FOREIGN_CALL = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class _Encoded(NamedTuple):
    json: bytes  # one message; for a tool turn, one for each result
    opens: dict[str, ToolCall] | None = None
    answers: dict[str, ToolCall] | None = None


class BodyWriter:
    def __init__(self, provider: str, config: ProviderConfig) -> None:
        self._provider = provider
        self._extra = config.extra_body
        self._vendor = _vendor(config)
        self._cache_key = f"chat {provider} {self._vendor}"

    def reads_files(self, request: ChatRequest) -> bool:
        key = self._cache_key
        return any(turn.message.files for turn in request.turns if key not in turn.encoded)

    def write(self, request: ChatRequest, model: str) -> bytes:
        settings = self._settings(request, model)
        system = request.system
        if settings.get("response_format") == {"type": "json_object"} and request.output_schema:
            system += f"\n\nAnswer with JSON that fits this schema: {dumps(request.output_schema)}"
        messages = [_bytes({"role": "system", "content": system})] if system else []
        messages += self._messages(request.turns)
        return b"".join((_bytes(settings)[:-1], b',"messages":[', b",".join(messages), b"]}"))

    def _settings(self, request: ChatRequest, model: str) -> dict[str, Any]:
        asked = {
            "max_completion_tokens" if self._vendor == "openai" else "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "reasoning_effort": request.reasoning_effort,
            "tools": [_tool(tool) for tool in request.tools] or None,
            "response_format": self._response_format(request),
        }
        usage = {} if self._vendor == "zhipu" else {"stream_options": {"include_usage": True}}
        given = {name: value for name, value in asked.items() if value is not None}
        return {**usage, **self._extra, **given, "model": model, "stream": True}

    def _response_format(self, request: ChatRequest) -> dict[str, Any] | None:
        if request.output_schema is None:
            return None
        if self._vendor in ("deepseek", "zhipu"):
            return {"type": "json_object"}
        return {"type": "json_schema", "json_schema": {"name": "output", "schema": request.output_schema}}

    def _messages(self, turns: Sequence[Turn]) -> list[bytes]:
        """Services refuse a call without its result and a result without its call, so both are mended here."""
        key = self._cache_key
        messages: list[bytes] = []
        unanswered: dict[str, ToolCall] | None = None
        strays: list[ToolCall] = []
        for position, turn in enumerate(turns):
            json, opens, answers = turn.encoded.get(key) or self._encode(turns, position)
            if answers is None:
                if unanswered or strays:
                    messages += _loose_ends(unanswered, strays)
                    strays = []
                messages.append(json)
                unanswered = opens
            elif unanswered and unanswered.keys() == answers.keys():
                messages.append(json)
                unanswered = None
            else:
                waiting = unanswered or {}
                messages += _results(call for call in answers.values() if call.call_id in waiting)
                strays += [call for call in answers.values() if call.call_id not in waiting]
                unanswered = {call_id: call for call_id, call in waiting.items() if call_id not in answers}
        return messages + _loose_ends(unanswered, strays)

    def _encode(self, turns: Sequence[Turn], position: int) -> _Encoded:
        turn = turns[position]
        message = turn.message
        calls = {call.call_id: call for call in message.tool_calls}
        if turn.role == "assistant":
            encoded = _Encoded(_bytes(self._assistant(message)), opens=calls)
        elif turn.role == "tool":
            if others := [part for part in message.parts if not isinstance(part, ToolCall | Meta)]:
                raise UsageError(f"A tool turn cannot hold {others[0]!r:.120}. Put it in the call's result.")
            encoded = _Encoded(b",".join(_results(calls.values())), answers=calls)
        else:
            answered = any(turns[later].role == "assistant" for later in range(position, len(turns)))
            encoded = _Encoded(_user(message, answered))
        turn.encoded[self._cache_key] = encoded
        return encoded

    def _assistant(self, message: Message) -> dict[str, Any]:
        meta = message.meta
        replay = meta.get("replay", {})
        if replay.get("provider") != self._provider:
            replay = {}  # one vendor's reasoning state is an unknown field to another
        wire = {"role": "assistant", "content": message.text, **replay.get("fields", {})}
        if field := "reasoning_content" if self._vendor == "deepseek" else replay.get("thinking_field"):
            wire[field] = meta.get("thinking", "")
        if calls := [_call(call, replay.get("calls", {}).get(call.call_id)) for call in message.tool_calls]:
            if self._vendor == "gemini":
                calls[0].setdefault("extra_content", _FOREIGN_CALL)
            wire |= {"content": message.text or None, "tool_calls": calls}
        return wire


def _vendor(config: ProviderConfig) -> str:
    """Whose variant of the protocol the server speaks."""
    if config.type != "openai":
        return config.type
    url = config.base_url or BASE_URLS["openai"]
    if (config.model or "").startswith("deepseek-v") or url.startswith("https://api.deepseek.com"):
        return "deepseek"
    return next((vendor for vendor, known in BASE_URLS.items() if url == known), "compatible")


def _bytes(value: object) -> bytes:
    return dumps(value).encode(errors="replace")


def _tool(tool: ToolSpec) -> dict[str, Any]:
    if tool.name != _sendable_name(tool.name):
        raise UsageError(f"Models cannot call a tool named '{tool.name}'. Use up to 64 of a-z, A-Z, 0-9, _ and -.")
    function = {"name": tool.name, "description": tool.description or tool.name, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def _sendable_name(name: str) -> str:
    return _NOT_IN_A_NAME.sub("_", name)[:64] or "unnamed"


def _call(call: ToolCall, extra_content: object) -> dict[str, Any]:
    function = {"name": _sendable_name(call.name), "arguments": dumps(call.args)}
    wire = {"id": call.call_id, "type": "function", "function": function}
    return {**wire, "extra_content": extra_content} if extra_content else wire


def _results(calls: Iterable[ToolCall]) -> list[bytes]:
    return [_bytes({"role": "tool", "tool_call_id": call.call_id, "content": _outcome(call)}) for call in calls]


def _outcome(call: ToolCall) -> str:
    if call.status == "done":
        return call.result
    if call.status == "requested":
        return "The call was interrupted, and its outcome is unknown."
    return f"[{call.status}] {call.result}".rstrip()


def _loose_ends(unanswered: dict[str, ToolCall] | None, strays: list[ToolCall]) -> list[bytes]:
    told = [_bytes({"role": "user", "content": describe_call(call)}) for call in strays]
    return _results((unanswered or {}).values()) + told


def _user(message: Message, answered: bool) -> bytes:
    pieces = [piece for piece in texts_and_images(message, answered=answered) if piece]
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) == len(pieces):
        return _bytes({"role": "user", "content": "\n\n".join(texts)})
    content = [
        {"type": "text", "text": piece}
        if isinstance(piece, str)
        else {"type": "image_url", "image_url": {"url": piece.url}}
        for piece in pieces
    ]
    return _bytes({"role": "user", "content": content})
