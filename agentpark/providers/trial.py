"""A few small, real calls that show what a provider accepts."""

from __future__ import annotations

import asyncio
import base64
import io
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from agentpark.core.errors import AgentParkError, ProviderError
from agentpark.core.jsonio import loads
from agentpark.core.message import Message, Resource, Text
from agentpark.core.usage import Usage
from agentpark.providers.abilities import CHAT_MODES
from agentpark.providers.chat import ChatRequest, Reply, ToolSpec, Turn
from agentpark.providers.provider import Service

MOST_TOKENS = 2048  # of each answer
_HELLO = "Reply with the word OK."
_NUMBER = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
_LIMITS = {
    "input_tokens": ("max_input_tokens", "input_token_limit", "context_length", "context_window", "max_model_len"),
    "output_tokens": ("max_tokens", "output_token_limit", "max_output_tokens"),
}


class Trial:
    """A check is `passed`, `failed`, `unknown` (a passing fault got in its way) or `skipped`."""

    def __init__(self, provider: Service) -> None:
        self._provider = provider
        self._checks: dict[str, dict[str, str]] = {}
        self._usage = Usage()
        self._models: list[str] = []
        self._limits: dict[str, int] = {}

    async def run(self) -> dict[str, Any]:
        abilities = self._provider.config.abilities
        if chats := [mode for mode in CHAT_MODES if mode in abilities.modes]:
            self._mode = chats[0]
            await self._check("connection", self._accepts)
            await self._check("models", self._list_models)
        else:
            self._checks["connection"] = {"status": "skipped", "detail": "Every call of it is a paid media job."}
        if connected := self._checks["connection"]["status"] == "passed":
            await self._check("tools", self._use_a_tool, "tools")
            await self._check("images", self._see, "image")
            await self._check("output_schema", self._fit_a_schema, "output_schema")
            await self._check("temperature", partial(self._accepts, temperature=0.5))
            await self._check("thinking=False", partial(self._accepts, thinking=False), "thinking")
            for effort in ("low", "medium", "high"):
                accepts = partial(self._accepts, reasoning_effort=effort)
                await self._check(f"reasoning_effort={effort}", accepts, "thinking")
        found = {"checks": self._checks, "models": self._models, "limits": self._limits}
        return {"ok": connected if chats else None, **found, "usage": self._usage.to_json()}

    async def _check(self, name: str, check: Callable[[], Awaitable[None]], feature: str = "") -> None:
        status, detail = "passed", ""
        if feature and feature not in self._provider.config.abilities.features:
            status, detail = "skipped", f"It does not declare the feature '{feature}'."
        else:
            try:
                await check()
            except AgentParkError as error:
                status, detail = "unknown" if getattr(error, "retryable", False) else "failed", str(error)
        self._checks[name] = {"status": status, "detail": detail}

    async def _ask(self, *turns: Turn, **options: Any) -> Reply:
        reply = await self._provider.attempt(ChatRequest(turns, mode=self._mode, max_tokens=MOST_TOKENS, **options))
        self._usage += reply.usage
        return reply

    async def _accepts(self, **options: Any) -> None:
        await self._ask(_user(_HELLO), **options)

    async def _list_models(self) -> None:
        try:
            models = {str(model["id"]): model for model in await self._provider.models()}
        except (ValueError, LookupError, TypeError):
            raise ProviderError("Its list of models is in a form that is not known.") from None
        self._models = sorted(models)
        own = models.get(self._provider.model, {})
        self._limits = {
            limit: own[name] for limit, names in _LIMITS.items() for name in names if isinstance(own.get(name), int)
        }

    async def _use_a_tool(self) -> None:
        question, tools = _user("Call the tool record with the number 7."), [ToolSpec("record", "Record it.", _NUMBER)]
        reply = (await self._ask(question, tools=tools)).message
        if not any(call.name == "record" and call.status == "requested" for call in reply.tool_calls):
            raise ProviderError(f"It did not call the tool, and said: {reply.text[:100]}")
        results = Message(*(replace(call, status="done", result="Recorded.") for call in reply.tool_calls))
        await self._ask(question, Turn("assistant", reply), Turn("tool", results), tools=tools)

    async def _see(self) -> None:
        square = Resource(await asyncio.to_thread(_green_square), "image", "image/png", "square.png")
        reply = await self._ask(_user([Text("Name this image's colour in one English word."), square]))
        if "green" not in reply.message.text.lower():
            raise ProviderError(f"Shown a green square, it said: {reply.message.text[:100]}")

    async def _fit_a_schema(self) -> None:
        text = (await self._ask(_user("Give the number 7 as JSON."), output_schema=_NUMBER)).message.text
        try:
            int(loads(text)["number"])
        except (ValueError, LookupError, TypeError):
            raise ProviderError(f"Its answer did not fit the schema: {text[:100]}") from None


def _user(value: object) -> Turn:
    return Turn("user", Message.of(value))


def _green_square() -> str:
    from PIL import Image

    png = io.BytesIO()
    Image.new("RGB", (64, 64), (0, 200, 0)).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
