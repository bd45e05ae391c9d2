"""Gemini's generateContent protocol."""

from __future__ import annotations

from contextlib import suppress

from agentpark.core.errors import UsageError
from agentpark.core.message import Message, Resource, ToolCall
from agentpark.providers.attachments import Media, attach
from agentpark.providers.chat import ChatRequest
from agentpark.providers.messages import BUDGETS
from agentpark.providers.reader import Reader
from agentpark.providers.schemas import sendable_name
from agentpark.providers.writer import Json, Writer, asking_for_json, describe_made, given, outcome_of, plain_id

_FOREIGN = {"thoughtSignature": "skip_thought_signature_validator"}
_WORTH_ANOTHER_TRY = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "OTHER")
_LEVELS = {"none": "MINIMAL", "minimal": "MINIMAL", "low": "LOW", "medium": "MEDIUM"}


class GeminiReader(Reader):
    def _read(self, chunk: Json) -> tuple[str, str]:
        if blocked := chunk.get("promptFeedback", {}).get("blockReason"):
            raise self._failed(blocked)
        if usage := chunk.get("usageMetadata"):
            self._read_usage(usage)
        thought = said = ""
        for candidate in chunk.get("candidates", ())[:1]:
            for part in candidate.get("content", {}).get("parts", ()):
                state = given({"thoughtSignature": part.get("thoughtSignature")})
                if part.get("thought"):
                    thought += part.get("text", "")
                    if state and "text" in part:
                        self._note_state(part)
                elif call := part.get("functionCall"):
                    self._note_call(call.get("id"), call["name"], call.get("args"), state)
                elif image := part.get("inlineData"):
                    self._note_image(image["mimeType"], image["data"], state)
                else:
                    said += self._note_text(part.get("text", ""), state)
            self._read_ending(candidate)
        return thought, said

    def _read_ending(self, candidate: Json) -> None:
        grounding = candidate.get("groundingMetadata", {})
        for source in grounding.get("groundingChunks", ()):
            self._cite(source.get("web", {}).get("uri"), source.get("web", {}).get("title"))
        self._count(web_searches=len(grounding.get("webSearchQueries", ())) or None)
        if reason := candidate.get("finishReason"):
            if reason not in ("STOP", "MAX_TOKENS"):
                raise self._failed(reason, 500 if reason in _WORTH_ANOTHER_TRY else 400)
            self.finish_reason = reason

    def _read_usage(self, usage: Json) -> None:
        def of_kind(field: str, modality: str) -> object:
            return next((row.get("tokenCount") for row in usage.get(field, ()) if row["modality"] == modality), None)

        if "promptTokenCount" in usage:
            self._count(
                input_tokens=usage["promptTokenCount"] + usage.get("toolUsePromptTokenCount", 0),
                output_tokens=usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0),
                cache_read_tokens=usage.get("cachedContentTokenCount"),
                input_audio_tokens=of_kind("promptTokensDetails", "AUDIO"),
                cache_audio_read_tokens=of_kind("cacheTokensDetails", "AUDIO"),
                output_image_tokens=of_kind("candidatesTokensDetails", "IMAGE"),
            )


class GeminiWriter(Writer):
    """Writes the SDK's `config`, with the `contents` beside it."""

    path = ":streamGenerateContent"
    history_field = "contents"
    reader = GeminiReader

    def _settings(self, request: ChatRequest, model: str, tools: list[Json]) -> Json:
        declared = [
            {"name": t["name"], "description": t["description"], "parametersJsonSchema": t["parameters"]} for t in tools
        ]
        offered: list[Json] = [{"functionDeclarations": declared}] if declared else []
        if request.web_search:
            offered.append({"googleSearch": self.config.web_search})
        schema = None if offered else request.output_schema  # many models refuse a schema beside tools
        config = {
            "systemInstruction": (request.system if schema else asking_for_json(request)) or None,
            "maxOutputTokens": request.max_tokens,
            "temperature": request.temperature,
            "tools": offered or None,
            "automaticFunctionCalling": {"disable": True},
            "thinkingConfig": _thinking(request, model),
            "responseMimeType": "application/json" if schema else None,
            "responseJsonSchema": schema,
            "responseModalities": ["TEXT", "IMAGE"] if request.mode == "imagechat" else None,
        }
        return {"model": model, "config": given(config)}

    def _user(self, pieces: list[str | Media]) -> Json:
        return {"role": "user", "parts": [_part(piece) for piece in pieces]}

    def _assistant(self, message: Message) -> list[Json]:
        parts: list[Json] = []
        first_call = True
        for item, state in self.in_order(message):
            if isinstance(item, ToolCall):
                call = {"id": plain_id(item), "name": sendable_name(item.name), "args": item.args}
                parts.append({"functionCall": call, **(state or (_FOREIGN if first_call else {}))})
                first_call = False
            elif isinstance(item, Resource):
                parts.append(_made(item, state))
            else:
                parts.append(state if item is None else {"text": item, **state})
        return [{"role": "model", "parts": parts}] if parts else []

    def _results(self, calls: list[ToolCall]) -> list[Json]:
        return [{"role": "user", "parts": [{"functionResponse": _response(call)} for call in calls]}]


def _thinking(request: ChatRequest, model: str) -> Json | None:
    if not (effort := request.effort):
        return None
    shown = {"includeThoughts": effort != "none"}
    if effort != "none" and not request.reasoning_effort:
        return shown | ({"thinkingBudget": -1} if "gemini-2" in model else {})
    if "gemini-2" in model:
        return {**shown, "thinkingBudget": 0 if effort == "none" else BUDGETS.get(effort, -1)}
    return {**shown, "thinkingLevel": _LEVELS.get(effort, "HIGH")}


def _response(call: ToolCall) -> Json:
    outcome = {"output" if call.status == "done" else "error": outcome_of(call)}
    return {"id": plain_id(call), "name": sendable_name(call.name), "response": outcome}


def _made(file: Resource, state: Json) -> Json:
    with suppress(UsageError):  # it may have been deleted since
        return _part(attach(file, ["image"])) | (state or _FOREIGN)
    return {"text": describe_made(file)}


def _part(piece: str | Media) -> Json:
    if isinstance(piece, str):
        return {"text": piece}
    if piece.link:
        return {"fileData": given({"fileUri": piece.link, "mimeType": piece.mime or None})}
    return {"inlineData": {"mimeType": piece.mime, "data": piece.data}}
