"""The loop: the model answers or calls tools, until it has answered."""

from __future__ import annotations

import asyncio
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from agentpark.capabilities.nested import nested_tool
from agentpark.capabilities.toolbox import Toolbox, code_of_skills, describe_toolbox, open_toolbox
from agentpark.capabilities.tools import code_of_tools
from agentpark.core.contract import Effect, check_settings, explain_invalid
from agentpark.core.errors import ProviderError, UsageError
from agentpark.core.message import Data, Message, Meta
from agentpark.core.park import Park
from agentpark.engine.budgets import BudgetReached
from agentpark.engine.context import Context
from agentpark.engine.function import FunctionNode
from agentpark.engine.node import Node
from agentpark.engine.threads import Interrupt
from agentpark.nodes._agent.calls import Calls
from agentpark.nodes._agent.conversation import Conversation, is_empty, question_of
from agentpark.nodes._agent.model import Model
from agentpark.nodes._agent.settings import AgentSettings
from agentpark.providers import Turn

M = TypeVar("M", bound=BaseModel)
SECOND_CHANCES = 2  # in a row, after a broken tool call or an answer that does not fit `output`
_FENCED = re.compile(r"^```\w*\s*?\n(.*)\n```", re.DOTALL | re.MULTILINE)


class Agent(Node):
    """Asks a model, runs the tools that it calls, and gives its answer. It remembers each conversation."""

    effect = "paid"
    inputs = (0, None)
    produces = ("text", "data", "image", "url", "meta")
    Settings = AgentSettings

    @classmethod
    def effect_with(cls, settings: Any) -> Effect:
        try:
            toolbox = describe_toolbox(settings, Park.find())
        except UsageError:
            return "external"  # running it will say what is wrong
        return "external" if toolbox.changes_things else "paid"

    @classmethod
    def code_behind(cls, given: dict[str, Any]) -> list[Any]:
        tools = given.get("tools")
        code = code_of_tools(tools, Park.find()) if isinstance(tools, list | tuple) else []
        return [*code, *code_of_skills(given, Park.find())]

    @classmethod
    def as_tool(cls, name: str, description: str, **settings: Any) -> type[FunctionNode]:
        """An agent with these settings, as a tool for another. That one's model gives it a `task`."""
        effect = cls.effect_with(check_settings(cls.__name__, cls.Settings, settings))

        def start(task: str) -> Agent:
            return cls(task, name="agent", **settings)

        return nested_tool(name, description, start, effect, [settings, cls.code_behind(settings)])

    async def run(self, ctx: Context[AgentSettings]) -> Message:
        conversation = Conversation(ctx, _question(ctx))
        replay = ctx.execution.replay
        toolbox = replay.toolbox(ctx) if replay else await open_toolbox(ctx.settings, ctx.park)
        if toolbox.left_out:
            ctx.notice(f"Left out, as they are disabled: {', '.join(toolbox.left_out)}.")
        try:
            answer = await _Loop(ctx, conversation, toolbox).answer()
        except (asyncio.CancelledError, Interrupt):
            if len(conversation.exchange) > 1:  # tools have begun, which the next turn should know
                conversation.save()
            raise
        conversation.save()
        return answer


def _question(ctx: Context[AgentSettings]) -> Message:
    if not ctx.settings.system_prompt and is_empty(ctx.inputs):
        raise UsageError("The Agent's input is empty. Give it some text, or a `system_prompt` to act on.")
    return question_of(ctx.inputs)


class _Loop:
    def __init__(self, ctx: Context[AgentSettings], conversation: Conversation, toolbox: Toolbox) -> None:
        self._ctx = ctx
        self._conversation = conversation
        self._exchange = conversation.exchange
        self._tools = toolbox.tools
        self._model = Model(ctx, conversation, toolbox)
        self._turns = self._mistakes = 0

    async def answer(self) -> Message:
        settings = self._ctx.settings
        repairs: list[Turn] = []
        while True:
            if self._turns and self._turns % settings.max_turns == 0:
                await self._ask_for_more_turns()
            self._turns += 1
            reply = await self._model.turn(repairs)
            if reply.tool_calls:
                repairs = []
                await self._use_tools(reply)
                continue
            try:
                answer = _as_output(reply, settings.output) if settings.output else reply
            except ValidationError as error:
                problem = explain_invalid(error)
                self._count_mistake(f"The answer does not fit `output`. {problem} Simplify it, or use another model.")
                complaint = Message.of(f"That does not fit the schema. {problem} Answer again, with the JSON alone.")
                repairs = [*repairs, Turn("assistant", reply), Turn("user", complaint)]
            else:
                self._exchange.append(Turn("assistant", reply))
                return answer

    async def _ask_for_more_turns(self) -> None:
        ctx = self._ctx
        if self._turns <= ctx.state.get("turns_renewed", 0):
            return
        reason = f"The model has not answered after {self._turns} turns, and `max_turns` is {ctx.settings.max_turns}."
        refusals = ctx.state.get("turns_refused", 0)  # so that a resume asks anew
        answer = await ctx.ask(
            f"{reason} Allow that many again?",
            kind="budget",
            choices=("approve", "reject"),
            key=f"turns {self._turns} {refusals}",
        )
        if answer is None or answer.choice == "reject":
            ctx.remember(turns_refused=refusals + 1)
            raise BudgetReached(f"{reason} You chose to stop. Resume the run to be asked again.")
        ctx.remember(turns_renewed=self._turns)

    async def _use_tools(self, reply: Message) -> None:
        if broken := next((call for call in reply.tool_calls if call.status == "failed"), None):
            self._count_mistake(
                f"The model keeps making broken calls of {broken.name or 'a tool'}. It was told: {broken.result} "
                "Raise `max_tokens`, or use another model."
            )
        else:
            self._mistakes = 0
        calls = Calls(self._ctx, self._tools, reply.tool_calls)
        try:
            await calls.wait()
        finally:
            self._exchange += [Turn("assistant", reply), calls.results()]
        self._conversation.show(calls.pictures())

    def _count_mistake(self, complaint: str) -> None:
        self._mistakes += 1
        # A resume replays the mistakes that it gave up on, and must get past them to try again.
        if self._mistakes > SECOND_CHANCES and self._turns > self._ctx.state.get("gave_up", 0):
            self._ctx.remember(gave_up=self._turns)
            raise ProviderError(complaint)


def read_json(reply: Message, model: type[M]) -> M:
    fenced = _FENCED.search(reply.text)
    return model.model_validate_json(fenced[1] if fenced else reply.text)


def _as_output(reply: Message, model: type[BaseModel]) -> Message:
    value = read_json(reply, model)
    return Message(Data.of(value), *reply.files, *(part for part in reply.parts if isinstance(part, Meta)))
