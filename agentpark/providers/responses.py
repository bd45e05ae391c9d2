"""OpenAI's Responses protocol, which Doubao also speaks for web search. Nothing is stored on the server."""

from __future__ import annotations

from agentpark.core.errors import UsageError
from agentpark.core.jsonio import dumps
from agentpark.core.message import Message, Resource, ToolCall
from agentpark.providers.attachments import Media
from agentpark.providers.chat import ChatRequest
from agentpark.providers.completions.body import EFFORTS
from agentpark.providers.failures import service_error
from agentpark.providers.reader import Reader
from agentpark.providers.schemas import sendable_name
from agentpark.providers.writer import Json, Writer, describe_made, given, outcome_of, plain_id


class ResponsesReader(Reader):
    def _read(self, chunk: Json) -> tuple[str, str]:
        match chunk.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                return "", self._note_text(chunk["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                return chunk["delta"], ""
            case "response.output_item.done":
                self._read_item(chunk["item"])
            case "response.completed" | "response.incomplete":
                self._finish(chunk["response"])
            case "response.failed":
                raise service_error(self._provider, chunk["response"].get("error") or "no reason")
            case kind if kind == "error" or chunk.get("error"):
                raise service_error(self._provider, chunk)
        return "", ""

    def _read_item(self, item: Json) -> None:
        match item["type"]:
            case "function_call":
                self._note_call(item["call_id"], item["name"], item.get("arguments"))
            case "reasoning" if item.get("encrypted_content"):
                # Without its id, which names something that the server has not stored.
                summary = item.get("summary") or []
                self._note_state(
                    {"type": "reasoning", "summary": summary, "encrypted_content": item["encrypted_content"]}
                )
            case "message":
                for note in (note for part in item.get("content") or () for note in part.get("annotations") or ()):
                    self._cite(note.get("url"), note.get("title"))
                if item.get("phase") and self._order and self._order[-1][0] == "text":
                    self._order[-1][2] = {"phase": item["phase"]}
            case "web_search_call":
                self._count(web_searches=self.tokens.get("web_searches", 0) + 1)
            case "image_generation_call" if item.get("result"):
                self._note_image(f"image/{item.get('output_format') or 'png'}", item["result"])
                self._count(unpriced=1)  # it is billed apart, and the usage leaves it out

    def _finish(self, response: Json) -> None:
        reason = (response.get("incomplete_details") or {}).get("reason")
        if reason not in (None, "max_output_tokens", "length"):
            raise self._failed(reason)
        usage = response.get("usage") or {}
        details = usage.get("input_tokens_details") or {}
        self._count(
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            cache_read_tokens=details.get("cached_tokens"),
            cache_write_tokens=details.get("cache_write_tokens"),
        )
        self.finish_reason = "length" if reason or response.get("status") == "incomplete" else "stop"
        self.done = True


class ResponsesWriter(Writer):
    path = "/responses"
    history_field = "input"
    reader = ResponsesReader

    def _settings(self, request: ChatRequest, model: str, tools: list[Json]) -> Json:
        offered = [{"type": "function", **tool, "strict": False} for tool in tools]
        if request.web_search:
            sources = {"sources": ["search_engine"]} if self.vendor == "doubao" else {}
            offered.append({"type": "web_search", **sources, **self.config.web_search})
        if request.mode == "imagechat":
            offered.append({"type": "image_generation"})
        form = {"type": "json_schema", "name": "output", "schema": request.output_schema, "strict": False}
        settings = {
            "model": model,
            "stream": True,
            "store": False,
            "instructions": request.system or None,
            "max_output_tokens": request.max_tokens,
            "temperature": request.temperature,
            "tools": offered or None,
            "text": None if request.output_schema is None else {"format": form},
        }
        return given(settings | self._reasoning(request, model))

    def _reasoning(self, request: ChatRequest, model: str) -> Json:
        effort = request.effort
        if self.vendor == "doubao":
            if effort in (None, "none"):
                return {"thinking": effort and {"type": "disabled"}}
            return {
                "thinking": {"type": "enabled"},
                "reasoning": {"effort": EFFORTS["doubao"].get(effort or "", effort)},
            }
        if model.startswith(("gpt-3", "gpt-4")) and effort in (None, "none"):
            return {}  # these do not reason, and refuse any word of it
        reasoning = given({"effort": effort, "summary": "auto" if request.thinking else None})
        return {"include": ["reasoning.encrypted_content"], "reasoning": reasoning or None}

    def _user(self, pieces: list[str | Media]) -> Json:
        return {"role": "user", "content": [self._piece(piece) for piece in pieces]}

    def _piece(self, piece: str | Media) -> Json:
        if isinstance(piece, str):
            return {"type": "input_text", "text": piece}
        if piece.kind == "pdf":
            return {"type": "input_file", "filename": piece.name, "file_data": piece.url}
        if piece.kind != "image" and self.vendor != "doubao":
            raise UsageError(f"'{piece.name}' cannot be sent: Responses takes no {piece.kind}. Write api = \"chat\".")
        return {"type": f"input_{piece.kind}", f"{piece.kind}_url": piece.url}

    def _assistant(self, message: Message) -> list[Json]:
        items: list[Json] = []
        for item, state in self.in_order(message):
            if isinstance(item, ToolCall):
                call = {"call_id": plain_id(item), "name": sendable_name(item.name), "arguments": dumps(item.args)}
                items.append({"type": "function_call", **call})
            elif item is None:
                items.append(state)
            else:
                text = describe_made(item) if isinstance(item, Resource) else item
                items.append({"role": "assistant", "content": text, **state})
        while items and items[-1].get("type") == "reasoning":
            items.pop()  # reasoning that led to nothing is refused
        return items

    def _results(self, calls: list[ToolCall]) -> list[Json]:
        return [{"type": "function_call_output", "call_id": plain_id(c), "output": outcome_of(c)} for c in calls]
