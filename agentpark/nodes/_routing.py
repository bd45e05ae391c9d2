"""Nodes that split and join branches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from agentpark.core import contract
from agentpark.core.contract import FAILED, RESULT, Effect, Ports
from agentpark.core.convert import converter_for
from agentpark.core.errors import Skipped, UsageError
from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.nodes._callbacks import argument_for, holds

DEFAULT = "default"


class MultiInput(Node):
    """Joins its inputs in order. It fires once, after all have settled, with those that were not skipped."""

    effect = "pure"
    inputs = (1, None)
    is_join = True

    class Settings(contract.Settings):
        separator: str = Field("", description="Text to put between the inputs.")
        across_runs: bool = Field(False, description="Hold inputs from different runs until each has come.")

    @classmethod
    def effect_with(cls, settings: Settings) -> Effect:
        return "external" if settings.across_runs else "pure"

    async def run(self, ctx: Context[Settings]) -> Message:
        inputs: Sequence[Message] | None = ctx.inputs
        if ctx.settings.across_runs:
            inputs = ctx.store.memory.hold_inputs(ctx.memory_key, ctx.run.key, ctx.inputs_by_port)
        if inputs is None:
            ctx.notice("Holding its input until the others have come.")
        if not inputs:
            raise Skipped
        return Message.join(inputs, ctx.settings.separator)


class Switch(Node):
    """Forwards its input to the first case that matches, else to ["default"].

    A text matches whatever its letter case, surrounding space and final full stop. A function is given the message.
    """

    effect = "pure"
    inputs = (1, 1)
    ports = (DEFAULT,)
    __slots__ = ("_cases",)

    class Settings(contract.Settings):
        on: Annotated[Message, BeforeValidator(Message.of)] = Field(
            None, description="What to test; the input if unset."
        )  # type: ignore[assignment]
        cases: dict[str, Any] = Field(description="For each port, the value to match or a function that tests.")

        @field_validator("cases")
        @classmethod
        def _free_names(cls, cases: dict[str, Any]) -> dict[str, Any]:
            if cases.keys() & {DEFAULT, FAILED, RESULT}:
                raise ValueError(f"'{DEFAULT}', '{FAILED}' and '' are taken. Give that case another name")
            return cases

    def __init__(self, *inputs: object, **settings: Any) -> None:
        cases = settings.get("cases")
        self._cases = (*cases, DEFAULT) if isinstance(cases, dict) else None
        super().__init__(*inputs, **{key: value for key, value in settings.items() if key != "on" or value is not None})

    def port_names(self) -> tuple[str, ...] | None:
        return self._cases

    async def run(self, ctx: Context[Settings]) -> Ports:
        subject, cases = ctx.settings.on or ctx.input, ctx.settings.cases
        exact = any(isinstance(case, str) and case == subject.text for case in cases.values())
        for number, (port, case) in enumerate(cases.items()):
            if callable(case):
                matches = await holds(ctx, str(number), case, argument_for(case)(subject))
            elif isinstance(case, str):
                matches = case == subject.text if exact else _loosely(case) == _loosely(subject.text)
            else:
                matches = _equals(subject, case)
            if matches:
                return Ports(ctx.input, {port: ctx.input})
        return Ports(ctx.input, {DEFAULT: ctx.input})


def _loosely(text: str) -> str:
    return text.strip().removesuffix(".").casefold()


def _equals(subject: Message, case: object) -> bool:
    try:
        return bool(converter_for(type(case))(subject) == case)
    except UsageError:
        return False
