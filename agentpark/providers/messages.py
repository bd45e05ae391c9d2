"""Anthropic's Messages protocol."""

from __future__ import annotations

import re

from agentpark.core.errors import UsageError
from agentpark.core.jsonio import loads
from agentpark.core.message import Message, Resource, ToolCall
from agentpark.providers.attachments import Media
from agentpark.providers.chat import ChatRequest, OnDelta
from agentpark.providers.failures import service_error
from agentpark.providers.reader import Reader
from agentpark.providers.schemas import closed_schema, sendable_name
from agentpark.providers.writer import Json, Writer, asking_for_json, describe_made, given, outcome_of, plain_id

DEFAULT_MAX_TOKENS = 32_000  # the service requires a limit
_TAKES_A_BUDGET = re.compile(r"claude-3|-4-[015]\b|-4-\d{8}")  # later models decide for themselves
BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_576, "max": 24_576}


class MessagesReader(Reader):
    def __init__(self, provider: str, on_delta: OnDelta | None = None, origin: str = "") -> None:
        super().__init__(provider, on_delta, origin)
        self._block: Json = {}
        self._pieces: list[str] = []
        self._usage: Json = {}

    def _read(self, chunk: Json) -> tuple[str, str]:
        match chunk["type"]:
            case "content_block_delta":
                return self._read_delta(chunk["delta"])
            case "content_block_start":
                self._block, self._pieces = chunk["content_block"], []
            case "content_block_stop":
                self._end_block()
            case "message_start":
                self._usage = chunk["message"].get("usage") or {}
            case "message_delta":
                self._finish(chunk["delta"].get("stop_reason"), self._usage | given(chunk.get("usage") or {}))
            case "message_stop":
                self.done = True
            case "error":
                raise service_error(self._provider, chunk)
        return "", ""

    def _read_delta(self, delta: Json) -> tuple[str, str]:
        match delta["type"]:
            case "text_delta":
                return "", self._note_text(delta["text"])
            case "thinking_delta":
                self._pieces.append(delta["thinking"])
                return delta["thinking"], ""
            case "input_json_delta":
                self._pieces.append(delta["partial_json"])
            case "signature_delta":
                self._block["signature"] = (self._block.get("signature") or "") + delta["signature"]
            case "citations_delta":
                self._cite(delta["citation"].get("url"), delta["citation"].get("title"))
        return "", ""

    def _end_block(self) -> None:
        block, whole = self._block, "".join(self._pieces)
        self._block = {}
        match block.get("type"):
            case "tool_use":
                self._note_call(block["id"], block["name"], whole or block.get("input"))
            case "thinking" if block.get("signature"):
                self._note_state(block | {"thinking": whole})
            case "server_tool_use":
                self._note_state(block | {"input": loads(whole or "{}")})
            case "redacted_thinking" | "web_search_tool_result":
                self._note_state(block)

    def _finish(self, reason: str | None, usage: Json) -> None:
        if reason in ("refusal", "model_context_window_exceeded"):
            raise self._failed(reason)
        self._end_block()  # a cut call may not have been closed
        self.finish_reason = reason or ""
        if "input_tokens" not in usage or "output_tokens" not in usage:
            return
        read, written = (usage.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
        counts = {
            "input_tokens": usage["input_tokens"] + read + written,
            "output_tokens": usage["output_tokens"],
            "cache_read_tokens": read,
            "cache_write_tokens": written,
            "cache_write_1h_tokens": (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0,
            "web_searches": (usage.get("server_tool_use") or {}).get("web_search_requests") or 0,
        }
        # A paused turn goes on in further requests, which add up.
        self._count(**{name: self.tokens.get(name, 0) + count for name, count in counts.items()})


class MessagesWriter(Writer):
    path = "/messages"
    history_field = "messages"
    reader = MessagesReader

    def _settings(self, request: ChatRequest, model: str, tools: list[Json]) -> Json:
        offered = [{"name": t["name"], "description": t["description"], "input_schema": t["parameters"]} for t in tools]
        if request.web_search:
            offered.append({"type": "web_search_20250305", "name": "web_search", **self.config.web_search})
        # The service cannot give citations inside a fixed format.
        schema = closed_schema(request.output_schema) if request.output_schema and not request.web_search else None
        limit = request.max_tokens or self.config.extra_body.get("max_tokens") or DEFAULT_MAX_TOKENS
        thinking, effort = self._reasoning(request, model, int(str(limit)))
        output = given({"effort": effort, "format": schema and {"type": "json_schema", "schema": schema}})
        settings = {
            "model": model,
            "stream": True,
            "max_tokens": limit,
            "system": (request.system if schema else asking_for_json(request)) or None,
            "temperature": request.temperature,
            "tools": offered or None,
            "thinking": thinking,
            "output_config": output or None,
            # Writing to the cache costs extra, so it is asked for only where more turns are likely.
            "cache_control": {"type": "ephemeral"} if tools else None,
        }
        return given(settings)

    def _reasoning(self, request: ChatRequest, model: str, limit: int) -> tuple[Json | None, str | None]:
        if request.effort in (None, "none"):
            return {"type": "disabled"} if request.effort else None, None
        if request.temperature not in (None, 1):
            raise UsageError("Claude takes no temperature while it thinks. Leave out one of the two.")
        if not _TAKES_A_BUDGET.search(model):
            return {"type": "adaptive"}, "low" if request.reasoning_effort == "minimal" else request.reasoning_effort
        if limit < 2048:
            raise UsageError(f"{model} needs room to think. Raise max_tokens to 2048 or more.")
        budget = min(BUDGETS.get(request.effort or "", BUDGETS["medium"]), limit - 1024)
        return {"type": "enabled", "budget_tokens": budget}, None

    def _user(self, pieces: list[str | Media]) -> Json:
        blocks = [_block(piece) for piece in pieces if not isinstance(piece, str) or piece.strip()]
        return {"role": "user", "content": blocks or "(empty)"}

    def _assistant(self, message: Message) -> list[Json]:
        blocks: list[Json] = []
        for item, state in self.in_order(message):
            if isinstance(item, ToolCall):
                name = sendable_name(item.name)
                blocks.append({"type": "tool_use", "id": plain_id(item), "name": name, "input": item.args})
            elif item is None:
                blocks.append(state)
            elif (text := describe_made(item) if isinstance(item, Resource) else item).strip():
                blocks.append(_block(text))
        return [{"role": "assistant", "content": blocks}] if blocks else []

    def _results(self, calls: list[ToolCall]) -> list[Json]:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": plain_id(c),
                "content": outcome_of(c),
                "is_error": c.status != "done",
            }
            for c in calls
        ]
        return [{"role": "user", "content": blocks}]


def _block(piece: str | Media) -> Json:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    if piece.kind not in ("image", "pdf"):
        raise UsageError(f"'{piece.name}' cannot be sent: Claude takes no {piece.kind}. Use another provider.")
    inline = {"type": "base64", "media_type": piece.mime, "data": piece.data}
    source = {"type": "url", "url": piece.link} if piece.link else inline
    return {"type": "image" if piece.kind == "image" else "document", "source": source}
