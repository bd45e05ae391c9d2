"""What an agent asks of any model service, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, Protocol

from agentpark.core.message import Message
from agentpark.core.usage import Usage

Channel = Literal["text", "thinking", "notice"]
OnDelta = Callable[[str, Channel], object]
FinishReason = Literal["stop", "tool_calls", "length"]


@dataclass(frozen=True, slots=True)
class Turn:
    """One message of a conversation. Pass the same object again, and it is not encoded again.

    A user turn holds text, data and resources; an assistant turn is a `Reply.message`; a tool turn holds the
    calls of the turn before it, each with its status and result.
    """

    role: Literal["user", "assistant", "tool"]
    message: Message
    encoded: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    adapted: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)  # by vendor


@dataclass(frozen=True, slots=True)
class ChatRequest:
    turns: Sequence[Turn]
    _: KW_ONLY
    system: str = ""
    tools: Sequence[ToolSpec] = ()
    max_tokens: int | None = None
    temperature: float | None = None
    reasoning_effort: str | None = None
    output_schema: Mapping[str, Any] | None = None  # a JSON schema; the caller validates the answer
    mode: str = "chat"
    thinking: bool | None = None  # None leaves it to the model
    web_search: bool = False

    @property
    def effort(self) -> str | None:
        """`thinking` and `reasoning_effort` as one word: "none" is off, and None is the model's choice."""
        if self.thinking is False:
            return "none"
        return self.reasoning_effort or ("medium" if self.thinking else None)

    @property
    def needs(self) -> tuple[str, ...]:
        """The mode and the features that a provider must have for it."""
        asked = {
            "tools": self.tools,
            "output_schema": self.output_schema,
            "thinking": self.effort not in (None, "none"),
            "web_search": self.web_search,
        }
        return (self.mode, *(feature for feature, wanted in asked.items() if wanted))


@dataclass(frozen=True, slots=True)
class Reply:
    """A model's turn: Text, files, cited URLs, ToolCall parts, and Meta with `thinking`, `citations` and `replay`.

    Only a call whose status is "requested" may be run. One that was cut off or malformed comes as "failed", with
    no arguments and with a `result` that tells the model why. `finish_reason` is "length" after any cut.
    """

    message: Message
    usage: Usage
    finish_reason: FinishReason
    provider: str = ""  # who answered, which after a fallback is not who was asked
    model: str = ""


class Provider(Protocol):
    id: str
    model: str

    async def complete(self, request: ChatRequest, on_delta: OnDelta | None = None) -> Reply:
        """Make one attempt, and raise ProviderError if it fails. Cancelling the task closes the stream."""
