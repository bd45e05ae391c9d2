"""What the request bodies of all protocols share: a history that is encoded once and is always sendable."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

from agentpark.core.errors import UsageError
from agentpark.core.jsonio import dumps
from agentpark.core.message import Data, Message, Meta, Resource, Text, ToolCall
from agentpark.providers.attachments import Media, describe_call, texts_and_media
from agentpark.providers.chat import ChatRequest, Turn
from agentpark.providers.config import ProviderConfig
from agentpark.providers.reader import Reader

Json = dict[str, Any]
_PLAIN_ID = re.compile(r"[a-zA-Z0-9_-]{1,40}")


class _Encoded(NamedTuple):
    json: bytes  # the turn's messages, joined by commas
    opens: dict[str, ToolCall] | None = None
    answers: dict[str, ToolCall] | None = None


class Writer(ABC):
    path: str  # below the API's root
    history_field: str
    reader: type[Reader]

    def __init__(self, provider: str, config: ProviderConfig) -> None:
        self.config = config
        self.vendor = config.abilities.vendor
        # Reasoning state is valid only for the model that made it.
        self.origin = f"{provider} {self.history_field} {self.path} {config.model}"
        self._cache_key = f"{self.origin} {self.vendor} {config.abilities.features}"

    @abstractmethod
    def _settings(self, request: ChatRequest, model: str, tools: list[Json]) -> Json: ...

    @abstractmethod
    def _user(self, pieces: list[str | Media]) -> Json: ...

    @abstractmethod
    def _assistant(self, message: Message) -> list[Json]: ...

    @abstractmethod
    def _results(self, calls: list[ToolCall]) -> list[Json]: ...

    def _opening(self, request: ChatRequest) -> list[Json]:
        """Messages before the history, which has to begin with the user's."""
        return [self._user(["Go ahead."])] if request.turns and request.turns[0].role == "assistant" else []

    def reads_files(self, request: ChatRequest) -> bool:
        key, (start, _) = self._cache_key, self._sent_before(request.turns)
        return any(turn.message.files for turn in request.turns[start:] if key not in turn.encoded)

    def write(self, request: ChatRequest, model: str, tools: list[Json]) -> bytes:
        settings = _merged(self.config.extra_body, self._settings(request, model, tools))
        history = b",".join(filter(None, [_joined(self._opening(request)), *self._history(request.turns)]))
        return b"".join((_joined([settings])[:-1], f',"{self.history_field}":['.encode(), history, b"]}"))

    def replay_of(self, message: Message) -> Json:
        """The state that this model left in a message. One vendor's state is an unknown field to another."""
        replay: Json = message.meta.get("replay", {})
        return replay if replay.get("provider") == self.origin else {}

    def in_order(self, message: Message) -> Iterator[tuple[str | ToolCall | Resource | None, Json]]:
        """An assistant's texts, calls and files as they came, each with its vendor state; None for state alone."""
        text, calls = text_of(message), {call.call_id: call for call in message.tool_calls}
        files = [file for file in message.files if file.kind != "url"]
        for kind, value, state in self.replay_of(message).get("order", ()):
            if kind == "text":
                yield text[:value], state
                text = text[value:]
            elif kind == "call" and value in calls:
                yield calls.pop(value), state
            elif kind == "file" and files:
                yield files.pop(0), state
            elif kind == "state":
                yield None, state
        rest: list[str | ToolCall | Resource] = [text, *files, *calls.values()]
        yield from ((item, {}) for item in rest if item)

    def _history(self, turns: Sequence[Turn]) -> list[bytes]:
        """Services refuse a call without its result and a result without its call, so both are mended here."""
        key = self._cache_key
        start, sent = self._sent_before(turns)
        messages = [sent]
        calls: dict[str, ToolCall] = {}  # those of the last assistant turn, with the results so far
        strays: list[ToolCall] = []
        for position, turn in enumerate(turns[start:], start):
            json, opens, answers = turn.encoded.get(key) or self._encode(turns, position)
            if answers is None:
                if calls or strays:
                    messages.append(self._loose_ends(calls, strays))
                    strays = []
                messages.append(json)
                calls = opens or {}
            elif calls.keys() == answers.keys():
                messages.append(json)
                calls = {}
            else:
                strays += [call for call in answers.values() if call.call_id not in calls]
                calls = {call_id: answers.get(call_id, call) for call_id, call in calls.items()}
        whole = b",".join(filter(None, messages))
        if turns and not (calls or strays):
            if start:
                turns[start - 1].encoded.pop((key, "so far"), None)
            turns[-1].encoded[key, "so far"] = (turns[:-1], whole)
        return [whole, self._loose_ends(calls, strays)]

    def _sent_before(self, turns: Sequence[Turn]) -> tuple[int, bytes]:
        """How many of these turns the last request had, and their JSON, so that a late turn is no more work."""
        for count in range(len(turns), max(len(turns) - 3, 0), -1):
            so_far = turns[count - 1].encoded.get((self._cache_key, "so far"))
            if so_far and so_far[0] == turns[: count - 1]:
                return count, so_far[1]
        return 0, b""

    def _loose_ends(self, calls: dict[str, ToolCall], strays: list[ToolCall]) -> bytes:
        results = self._results(list(calls.values())) if calls else []
        return _joined(results + [self._user([describe_call(call)]) for call in strays])

    def _encode(self, turns: Sequence[Turn], position: int) -> _Encoded:
        turn = turns[position]
        message = turn.message
        calls = {call.call_id: call for call in message.tool_calls}
        if turn.role == "assistant":
            encoded = _Encoded(_joined(self._assistant(message)), opens=calls)
        elif turn.role == "tool":
            if others := [part for part in message.parts if not isinstance(part, ToolCall | Meta)]:
                raise UsageError(f"A tool turn cannot hold {others[0]!r:.120}. Put it in the call's result.")
            encoded = _Encoded(_joined(self._results(list(calls.values())) if calls else []), answers=calls)
        else:
            answered = any(turns[later].role == "assistant" for later in range(position, len(turns)))
            pieces = texts_and_media(message, self.config.abilities.features, answered=answered)
            encoded = _Encoded(_joined([self._user(pieces or ["(empty)"])]))
        turn.encoded[self._cache_key] = encoded
        return encoded


def given(settings: Json) -> Json:
    return {name: value for name, value in settings.items() if value is not None}


def text_of(message: Message) -> str:
    return message.text if any(isinstance(part, Text | Data) for part in message.parts) else ""


def describe_made(file: Resource) -> str:
    return f"[I made the {file.kind} {file.name}.]"


def outcome_of(call: ToolCall) -> str:
    if call.status == "done":
        return call.result
    if call.status == "requested":
        return "The call was interrupted, and its outcome is unknown."
    return f"[{call.status}] {call.result}".rstrip()


def plain_id(call: ToolCall) -> str:
    """An id that every service takes, whichever made it."""
    id = call.call_id
    return id if _PLAIN_ID.fullmatch(id) else blake2b(id.encode(errors="surrogatepass")).hexdigest()[:32]


def asking_for_json(request: ChatRequest) -> str:
    """The system prompt, for a service that cannot be given the output schema itself."""
    schema = dumps(request.output_schema)
    if request.output_schema is None or schema in request.system:
        return request.system
    return f"{request.system}\n\nAnswer with JSON alone, fitting this schema: {schema}".lstrip()


def _merged(extra: Json, settings: Json) -> Json:
    merged = extra | settings
    for name, value in extra.items():
        if isinstance(value, dict) and isinstance(settings.get(name), dict):
            merged[name] = _merged(value, settings[name])
    return merged


def _joined(messages: list[Json]) -> bytes:
    return ",".join(map(dumps, messages)).encode(errors="replace")
