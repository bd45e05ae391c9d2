"""LangGraph. Async nodes get its async SQLite saver, and plain functions its plain one."""

import asyncio
import inspect
import operator
import os
import uuid
from contextlib import AsyncExitStack, ExitStack
from typing import Annotated, TypedDict

from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send

from tests.bench.engine import work


class Count(TypedDict):
    value: int


class Gathered(Count):
    values: Annotated[list[int], operator.add]


def _database():
    return os.path.join(os.environ["AGENTPARK_HOME"], "memories", "checkpoints.db")


def _plain_saver():
    from langgraph.checkpoint.sqlite import SqliteSaver

    return SqliteSaver.from_conn_string(_database())


def _options(size, saved=True, thread=None):
    config = {"recursion_limit": size + 10, "configurable": {"thread_id": thread or uuid.uuid4().hex}}
    return {"config": config, "durability": "sync" if saved else None}


def _build(shape, size, function):
    async def step(state):
        return {"value": await function(state["value"])}

    def plain_step(state):
        return {"value": function(state["value"])}

    async def branch(state):
        return {"values": [await function(state["value"])]}

    builder = StateGraph(Gathered if shape == "fan" else Count)
    if shape == "fan":
        builder.add_node("n0", branch)
        return builder.add_conditional_edges(START, lambda _: [Send("n0", {"value": n}) for n in range(size)])
    action = step if inspect.iscoroutinefunction(function) else plain_step
    builder.add_sequence([(f"n{number}", action) for number in range(1 if shape == "loop" else size)])
    if shape == "loop":

        async def again(state):  # a plain function would cost the peer a trip to a thread
            return "n0" if state["value"] < size else END

        builder.add_conditional_edges("n0", again)
    return builder.add_edge(START, "n0")


def graph(shape, size, function, runs, saved):
    function = getattr(work, function)
    builder = _build(shape, size, function)
    with ExitStack() as stack:
        if not inspect.iscoroutinefunction(function):
            flow = builder.compile(stack.enter_context(_plain_saver()) if saved else None)
            return work.timed(lambda _: [flow.invoke({"value": 0}, **_options(size, saved))["value"]], shape, size, 1)

        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        runner, opened = stack.enter_context(asyncio.Runner()), AsyncExitStack()
        stack.callback(lambda: runner.run(opened.aclose()))
        saver = (
            runner.run(opened.enter_async_context(AsyncSqliteSaver.from_conn_string(_database()))) if saved else None
        )
        flow = builder.compile(saver)

        async def execute(count):
            states = await asyncio.gather(*(flow.ainvoke({"value": 0}, **_options(size, saved)) for _ in range(count)))
            return [value for state in states for value in state.get("values") or [state["value"]]]

        return work.timed(lambda count: runner.run(execute(count)), shape, size, runs)


def first_result():
    with _plain_saver() as saver:
        flow = _build("chain", 1, work.increment_plain).compile(saver)
        work.check(flow.invoke({"value": 0}, **_options(1))["value"], 1)


def conversation(turns):
    answers = work.dialogue(turns)
    builder = StateGraph(MessagesState)
    builder.add_node("reply", lambda state: {"messages": [("ai", answers[state["messages"][-1].content])]})
    with _plain_saver() as saver:
        flow = builder.add_edge(START, "reply").compile(saver)
        for question, answer in answers.items():
            messages = flow.invoke({"messages": [("user", question)]}, **_options(1, thread="bench"))["messages"]
            work.check(messages[-1].content, answer)
    work.check(len(messages), 2 * turns)
    return work.text_size(answers)
