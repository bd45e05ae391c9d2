"""Nodes that run a body many times."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field, model_validator

from agentpark.core import contract
from agentpark.core.contract import Ports
from agentpark.core.errors import Skipped, UsageError
from agentpark.core.jsonio import dumps, loads, quote
from agentpark.core.message import Data, Message
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.port import Port
from agentpark.nodes._callbacks import argument_for, holds


class Loop(Node):
    """Feeds each pass's result to the next, `count` times or `until` a test holds. Its result is the last pass."""

    effect = "pure"  # the nodes in its body have their own
    is_container = True
    ports = ("done", "exhausted")
    done: Port
    exhausted: Port

    class Settings(contract.Settings):
        body: Callable[..., Any] = Field(description="Takes the last pass's message; returns a node or a value.")
        count: int | None = Field(25, ge=0, description="The most passes; None for no limit.")
        until: Callable[..., Any] | None = Field(None, description="Takes each pass's result; true ends the loop.")

        @model_validator(mode="after")
        def _has_an_end(self) -> Loop.Settings:
            if self.until is None and "count" not in self.model_fields_set:
                raise ValueError("Give it `count` or `until`; for an endless loop, write count=None")
            return self

    async def run(self, ctx: Context[Settings]) -> Ports:
        body, count, until = ctx.settings.body, ctx.settings.count, ctx.settings.until
        for_body, for_until = argument_for(body), argument_for(until or body)
        payloads = ctx.store.payloads
        remember = ctx.remember if until else ctx.remember_soon  # a test might not answer the same way twice
        # A resume begins at the last recorded pass, however many came before it.
        first = ctx.state.get("next", 0)
        last = payloads.message_from(ctx.state["last"], reveal=True) if first else ctx.input
        for index in itertools.count(first) if count is None else range(first, count):
            last = await ctx.call(index, body, for_body(last))
            if until and await holds(ctx, f"{index}/until", until, for_until(last)):
                ctx.remember(passes=index + 1, total=count)
                return Ports(last, done=last)
            remember(next=index + 1, last=loads(payloads.put_message(last)), passes=index + 1, total=count)
        return Ports(last, exhausted=last) if until else Ports(last, done=last)


class Map(Node):
    """Runs a body for each item of a list. `.data` lists each result's data, else its text, in input order."""

    effect = "pure"  # the nodes in its body have their own
    is_container = True
    inputs = (1, 1)
    input_name = "items"
    __slots__ = ("_model",)

    class Settings(contract.Settings):
        body: Callable[..., Any] = Field(description="Takes one item; returns a node or a value.")
        concurrency: int = Field(8, ge=1, le=10_000, description="How many items are in progress at once.")

    def __init__(self, *inputs: object, **settings: Any) -> None:
        self._model = _model_of(inputs[0] if inputs else settings.get("items"))
        super().__init__(*inputs, **settings)

    async def run(self, ctx: Context[Settings]) -> Message:
        items = _items_of(ctx.input)
        if self._model:
            items = [Data(dumps(item), model_class=self._model).value() for item in items]
        results: list[Message | None] = [None] * len(items)  # a skipped item stays None
        errors: dict[int, Exception] = {}
        waiting, passes = iter(enumerate(items)), itertools.count(1)
        ctx.remember(passes=0, total=len(items))

        async def lane() -> None:
            for index, item in waiting:
                try:
                    results[index] = await ctx.call(index, ctx.settings.body, item)
                except Skipped:
                    pass
                except Exception as error:  # the other items go on, so a resume has only these left to do
                    errors[index] = error
                if ctx.closed:
                    return
                ctx.remember_soon(passes=next(passes))

        await ctx.parallel(lane() for _ in range(min(ctx.settings.concurrency, len(items))))
        if errors:
            raise errors[min(errors)]
        files = [file for result in results if result for file in result.files]
        return Message(Data(f"[{','.join(map(_as_json, results))}]"), *files)


def _model_of(items: object) -> type | None:
    """The pydantic class that all the items share, which the journal's JSON does not keep."""
    kinds = set(map(type, items)) if isinstance(items, list | tuple) else set()
    return kind if len(kinds) == 1 and issubclass(kind := kinds.pop(), BaseModel) else None


def _items_of(message: Message) -> list[Any]:
    items = None
    if data := message.data_part:
        items = loads(data.json)
    elif message.files:
        items = [file.path if file.is_local else file.uri for file in message.files]
    else:
        with suppress(ValueError):
            items = loads(message.text)
    if not isinstance(items, list):
        raise UsageError(
            f"Map needs a list, and got {message.text[:60]!r}. Pass a list, such as `x.text.splitlines()`, "
            "or a node whose data is one."
        )
    return items


def _as_json(result: Message | None) -> str:
    if result is None:
        return "null"
    return data.json if (data := result.data_part) else quote(result.text)
