"""An Agent's settings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, Field, field_validator

from agentpark.capabilities.approval import read_rule
from agentpark.core.budget import PaidSettings
from agentpark.core.contract import PROVIDER
from agentpark.providers.abilities import CHAT_MODES
from agentpark.providers.config import known_mode

DEFAULT_HISTORY = 40
DEFAULT_RETRIES = 3


class TurnSettings(PaidSettings):
    """Of a node whose model calls are steps of their own."""

    retries: int = Field(0, ge=0, le=100, description="How many more times to try a model call that fails; 3 if unset.")

    @property
    def retries_per_turn(self) -> int:
        return self.retries if "retries" in self.model_fields_set else DEFAULT_RETRIES


class AgentSettings(TurnSettings):
    provider: str | None = Field(
        None, validation_alias=PROVIDER, description="A provider's id; chosen for you if unset."
    )
    mode: str = Field("chat", description="chat, imagechat (it may draw), vision_understand or gui_agent.")
    system_prompt: str = Field("", description="Standing instructions for the model.")
    tools: list[str | Callable[..., Any]] = Field(
        [], description="Functions, or the names of built-in tools and of those in functions/."
    )
    mcp_servers: list[str] = Field([], description="MCP servers, from mcp.json, whose tools it may use.")
    allow: list[str] = Field(
        [], description="Calls that need no approval: a tool, or such as 'run_command(git log *)'."
    )
    history: int | None = Field(
        None, ge=0, description="How many earlier messages the model sees; 0 for none. If unset, 40 outside bodies."
    )
    thinking: bool | None = Field(None, description="Whether the model reasons first; the model's choice if unset.")
    reasoning_effort: str | None = Field(None, description="How hard it reasons, such as low, medium or high.")
    web_search: bool = Field(False, description="Whether the provider may search the web, and cite what it finds.")
    output: type[BaseModel] | None = Field(None, description="A pydantic model that the answer must fit.")
    temperature: float | None = Field(None, ge=0, le=2, description="How much the answers vary.")
    max_tokens: int | None = Field(None, ge=1, description="The longest that one reply may be.")
    max_turns: int = Field(50, ge=1, description="The most model calls for one answer, before it asks you.")
    max_context_chars: int = Field(400_000, ge=2000, description="A longer conversation is compacted for the model.")
    max_result_chars: int = Field(
        20_000, ge=500, description="The most that the model sees of a tool's result; twice this for a whole turn."
    )

    @field_validator("mode")
    @classmethod
    def _is_chat(cls, mode: str) -> str:
        if known_mode(mode) not in CHAT_MODES:
            raise ValueError(f"'{mode}' has a node of its own. An Agent takes {', '.join(CHAT_MODES)}")
        return known_mode(mode)

    @field_validator("thinking", "web_search", mode="before")
    @classmethod
    def _on_or_off(cls, value: object) -> object:
        return {"enabled": True, "disabled": False}.get(value.lower(), value) if isinstance(value, str) else value

    @field_validator("reasoning_effort")
    @classmethod
    def _in_lower_case(cls, effort: str | None) -> str | None:
        return effort and effort.strip().lower()

    @field_validator("allow")
    @classmethod
    def _are_rules(cls, rules: list[str]) -> list[str]:
        for rule in rules:
            read_rule(rule)
        return rules
