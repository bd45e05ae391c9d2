"""A ChatRequest as a Chat Completions body, in each vendor's variant."""

from __future__ import annotations

from agentpark.core.errors import UsageError
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message, ToolCall
from agentpark.providers.attachments import Media
from agentpark.providers.chat import ChatRequest
from agentpark.providers.completions.stream import StreamReader
from agentpark.providers.schemas import sendable_name
from agentpark.providers.writer import (
    Json,
    Writer,
    asking_for_json,
    describe_made,
    given,
    outcome_of,
    plain_id,
    text_of,
)

_FOREIGN_CALL = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_JSON_WITHOUT_SCHEMA = ("deepseek", "zhipu")
# The nearest effort that a vendor knows.
EFFORTS = {
    "doubao": {"xhigh": "high", "max": "high"},
    "deepseek": {"minimal": "low", "medium": "high", "xhigh": "max"},
    "zhipu": {},
}


class CompletionsWriter(Writer):
    path = "/chat/completions"
    history_field = "messages"
    reader = StreamReader

    def _opening(self, request: ChatRequest) -> list[Json]:
        system = asking_for_json(request) if self.vendor in _JSON_WITHOUT_SCHEMA else request.system
        return [{"role": "system", "content": system}] if system else []

    def _settings(self, request: ChatRequest, model: str, tools: list[Json]) -> Json:
        settings = {
            "model": model,
            "stream": True,
            "stream_options": None if self.vendor == "zhipu" else {"include_usage": True},
            "max_completion_tokens" if self.vendor == "openai" else "max_tokens": request.max_tokens,
            "temperature": request.temperature,
            "tools": [{"type": "function", "function": tool} for tool in tools] or None,
            "response_format": self._response_format(request),
            "modalities": ["text", "image"] if request.mode == "imagechat" and self.vendor == "openrouter" else None,
        }
        if request.effort:
            settings |= self._reasoning(request)
        if request.web_search:
            settings |= self._search(settings)
        return given(settings)

    def _reasoning(self, request: ChatRequest) -> Json:
        if self.vendor == "openrouter":
            return {"reasoning": {"effort": request.effort}}
        if self.vendor not in EFFORTS:
            return {"reasoning_effort": request.effort}
        if request.effort == "none":
            return {"thinking": {"type": "disabled"}}  # an effort beside this is refused
        effort = request.reasoning_effort
        thinking = {"type": "enabled", "clear_thinking": False} if self.vendor == "zhipu" else {"type": "enabled"}
        return {"thinking": thinking, "reasoning_effort": effort and EFFORTS[self.vendor].get(effort, effort)}

    def _search(self, settings: Json) -> Json:
        options = self.config.web_search
        if self.vendor == "zhipu":
            search = {"enable": True, "search_engine": "search_std", "search_result": True, **options}
            return {"tools": [*(settings["tools"] or ()), {"type": "web_search", "web_search": search}]}
        return (
            {"plugins": [{"id": "web", **options}]} if self.vendor == "openrouter" else {"web_search_options": options}
        )

    def _response_format(self, request: ChatRequest) -> Json | None:
        if request.output_schema is None:
            return None
        if self.vendor in _JSON_WITHOUT_SCHEMA:
            return {"type": "json_object"}
        return {"type": "json_schema", "json_schema": {"name": "output", "schema": request.output_schema}}

    def _assistant(self, message: Message) -> list[Json]:
        replay, text = self.replay_of(message), text_of(message)
        text += "".join(describe_made(file) for file in message.files if file.kind != "url")
        wire = {"role": "assistant", "content": text, **replay.get("fields", {})}
        if field := "reasoning_content" if self.vendor == "deepseek" else replay.get("thinking_field"):
            wire[field] = message.meta.get("thinking", "")
        if calls := [_call(call, replay.get("calls", {}).get(call.call_id)) for call in message.tool_calls]:
            if self.vendor == "gemini":
                calls[0].setdefault("extra_content", _FOREIGN_CALL)
            wire |= {"content": text or None, "tool_calls": calls}
        return [wire]

    def _results(self, calls: list[ToolCall]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": _id(call), "content": outcome_of(call)} for call in calls]

    def _user(self, pieces: list[str | Media]) -> Json:
        texts = [piece for piece in pieces if isinstance(piece, str)]
        content = "\n\n".join(texts) if len(texts) == len(pieces) else [self._piece(piece) for piece in pieces]
        return {"role": "user", "content": content}

    def _piece(self, piece: str | Media) -> Json:
        if isinstance(piece, str):
            return {"type": "text", "text": piece}
        if piece.kind == "pdf":
            return {"type": "file", "file": {"filename": piece.name, "file_data": piece.url}}
        if piece.kind == "audio":
            if not (form := piece.data and {"audio/wav": "wav", "audio/mpeg": "mp3"}.get(piece.mime)):
                raise UsageError(f"'{piece.name}' cannot be sent to the model. Pass a local WAV or MP3 file.")
            return {"type": "input_audio", "input_audio": {"data": piece.data, "format": form}}
        url = piece.link or piece.data if self.vendor == "zhipu" else piece.url
        return {"type": f"{piece.kind}_url", f"{piece.kind}_url": {"url": url}}


def _id(call: ToolCall) -> str:
    """Some models read meaning into their own ids, so only one that is too long is changed."""
    return call.call_id if len(call.call_id) <= 40 else plain_id(call)


def _call(call: ToolCall, extra_content: object) -> Json:
    function = {"name": sendable_name(call.name), "arguments": dumps(call.args)}
    wire = {"id": _id(call), "type": "function", "function": function}
    return {**wire, "extra_content": extra_content} if extra_content else wire
