"""An agent's calls of its model."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

from agentpark.capabilities.toolbox import Toolbox
from agentpark.core.contract import RESULT
from agentpark.core.errors import NodeFailed, ProviderError, UsageError
from agentpark.core.jsonio import dumps, loads
from agentpark.core.message import Message, Meta
from agentpark.engine.budgets import check_budgets
from agentpark.engine.context import Context
from agentpark.nodes._agent.conversation import Conversation
from agentpark.nodes._agent.settings import AgentSettings
from agentpark.nodes._agent.steps import ModelTurn, Work
from agentpark.providers import ChatRequest, OnDelta, Reply, ToolSpec, Turn, choose_provider

_TOO_LONG = "Send less input or history"  # the providers' advice when a request is over the model's context


async def take_turn(agent: Context[Any], name: str, work: Work, **settings: Any) -> Message:
    """Run a model call as a step of its own, with the agent's retries."""
    try:
        return (await ModelTurn(agent, name, work, retries=agent.settings.retries_per_turn, **settings)).message
    except NodeFailed as error:
        if agent.settings.retries and error.__cause__:  # the turn has used them, so the agent must not use them again
            vars(error.__cause__)["retryable"] = False
        raise


async def paid_reply(ctx: Context[Any], complete: Callable[[], Awaitable[Reply]]) -> Reply:
    await check_budgets(ctx)
    reply = await complete()
    ctx.spend(reply.usage, reply.provider, reply.model)
    return reply


def show_in(ctx: Context[Any]) -> OnDelta:
    return lambda text, channel: ctx.notice(text) if channel == "notice" else ctx.stream(text, channel)


def _may_be_the_pictures(error: Exception) -> bool:
    """Nothing says beforehand whether a compatible server's model can see. One that cannot may even answer 500."""
    return not getattr(error, "retryable", False) or "image" in str(error).lower()


_FRAME = [field for field in fields(ChatRequest) if field.name != "turns"]


class Model:
    def __init__(self, ctx: Context[AgentSettings], conversation: Conversation, toolbox: Toolbox) -> None:
        self._agent = ctx
        self._conversation = conversation
        settings, tools = ctx.settings, toolbox.tools
        self._frames: dict[bool, Any] = {}  # as journaled, with and without tools
        self._gathered: list[Message] = []  # turns with tool calls that also cited or made something
        if not ctx.execution.replay:
            self._provider, reason = choose_provider(ctx.park, settings.provider, mode=settings.mode)
            if not settings.provider:
                ctx.notice(reason)
        mask = ctx.park.secrets.mask  # a parameter's default may be a key
        self._tools = [ToolSpec(t.name, t.description, loads(mask(dumps(t.parameters)))) for t in tools.values()]
        self._schema = settings.output.model_json_schema() if settings.output else None
        self._system = "\n\n".join(filter(None, [settings.system_prompt, toolbox.instructions]))
        if self._schema:
            wanted = f"Give your final answer as JSON alone, fitting this schema: {dumps(self._schema)}"
            self._system = f"{self._system}\n\n{wanted}".lstrip()

    async def turn(self, repairs: Sequence[Turn]) -> Message:
        """The model's next message. `repairs` are answers that did not fit `output`, with the complaints."""
        return self._with_gathered(await take_turn(self._agent, "turn", partial(self._reply, repairs)))

    def _with_gathered(self, message: Message) -> Message:
        """The answer also carries the citations and files of the turns that led to it."""
        if message.tool_calls:
            self._gathered += [message] if message.files else []
        if message.tool_calls or not self._gathered:
            return message
        files = {file.uri: file for turn in self._gathered for file in turn.files if file not in message.files}
        cited = {page["url"]: page for turn in (*self._gathered, message) for page in turn.meta.get("citations", ())}
        return Message(*message.parts, *files.values(), Meta({"citations": list(cited.values())}, private=True))

    async def _reply(self, repairs: Sequence[Turn], ctx: Context[Any]) -> Message:
        if replay := ctx.execution.replay:
            if replay.was_blind(ctx.path):
                self._withdraw_pictures(ctx)
            self._request(repairs, ctx)
            for _ in range(replay.refusals(ctx.path)):
                self._shorten(ctx)
                self._request(repairs, ctx)
            return Message.of(replay.outcome(ctx.step).fired[RESULT])
        reply = await paid_reply(ctx, partial(self._complete, repairs, ctx))
        message = reply.message
        if reply.finish_reason == "length" and not message.tool_calls:
            if not (self._agent.settings.max_tokens and message.text):
                raise ProviderError(
                    "The answer was truncated by the model's output limit. Raise `max_tokens`, or ask for less."
                )
            ctx.notice("The answer stops at `max_tokens`.")
        return message

    async def _complete(self, repairs: Sequence[Turn], ctx: Context[Any]) -> Reply:
        while True:
            try:
                return await self._provider.complete(self._request(repairs, ctx), show_in(ctx))
            except (ProviderError, UsageError) as error:
                # Otherwise a conversation that has outgrown its model could never go on.
                if _TOO_LONG in str(error) and self._shorten(ctx):
                    ctx.notice("The conversation is too long for the model, so its older messages are left out.")
                elif _may_be_the_pictures(error) and (names := self._withdraw_pictures(ctx)):
                    ctx.notice(f"The model is not shown {names} from its tools. {error}")
                else:
                    ctx.remember(failed_at=f"{self._provider.id}/{self._provider.model}")  # no spending names it
                    raise

    def _withdraw_pictures(self, ctx: Context[Any]) -> str:
        if names := self._conversation.withdraw_pictures():
            ctx.remember(blind=True)
        return names

    def _shorten(self, ctx: Context[Any]) -> bool:
        ctx.remember(refused=ctx.state.get("refused", 0) + 1)
        return self._conversation.shorten()

    def _journal(self, request: ChatRequest, repairs: Sequence[Turn], ctx: Context[Any]) -> None:
        """What `request.py` needs to make this request again."""
        payloads, kind = ctx.store.payloads, bool(request.tools)
        if kind not in self._frames:
            frame = {f.name: value for f in _FRAME if (value := getattr(request, f.name)) != f.default}
            if request.system:
                frame["system"] = loads(payloads.put(request.system))
            if frame.pop("tools", None):
                specs = [
                    {"name": t.name, "description": t.description, "parameters": t.parameters} for t in self._tools
                ]
                frame["tools"] = loads(payloads.put(specs))
            self._frames[kind] = loads(payloads.put(frame)) if frame else {}
        outline = self._conversation.outline(with_results=not repairs)
        if repairs:
            outline["repairs"] = [(turn.role, loads(payloads.put_message(turn.message))) for turn in repairs]
        for earlier_try in ("cut", "earlier"):
            ctx.state.pop(earlier_try, None)
        ctx.remember(frame=self._frames[kind], **outline)

    def _request(self, repairs: Sequence[Turn], ctx: Context[Any]) -> ChatRequest:
        settings, conversation = self._agent.settings, self._conversation
        tools = () if repairs else self._tools
        request = ChatRequest(
            [*conversation.turns(), *repairs],
            system=self._system,
            tools=tools,
            max_tokens=settings.max_tokens,
            temperature=settings.temperature,
            reasoning_effort=settings.reasoning_effort,
            thinking=settings.thinking,
            web_search=settings.web_search,
            mode=settings.mode,
            output_schema=None if tools else self._schema,  # on many servers a schema rules out tool calls
        )
        self._journal(request, repairs, ctx)
        return request
