"""One agent loop on each side, streaming from the same scripted server in another process."""

import asyncio
import gc
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.bench.engine.work import check

CHUNK = "abc "
REPEATS = 5
called_at = []


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    called_at.append(time.process_time())
    return a + b


def serve():
    """The prompt is "calls N" or "chunks N"."""
    from agentpark.testing import Call, Say, ScriptedModel

    def reply(request):
        kind, count = request.text.split()
        if kind == "chunks":
            return Say(CHUNK * int(count), chunk_size=len(CHUNK))
        total = int(next(iter(request.tool_results), 0))
        return Call("add", {"a": total, "b": 1}) if total < int(count) else str(total)

    with ScriptedModel(reply) as model:
        print(model.base_url, flush=True)
        sys.stdin.read()


@contextmanager
def _server():
    command = [sys.executable, "-c", "from tests.bench.agents import serve; serve()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()


def agentpark(url, effect="external", **settings):
    from agentpark import Agent, Run, node

    provider = f'base_url = "{url}"\nmodel = "scripted"\n'
    Path(os.environ["AGENTPARK_HOME"], "providers", "scripted.toml").write_text(provider)
    tool = node(effect=effect)(add)

    async def ask(prompt):
        async with Run("bench"):
            answer = Agent(prompt, provider="scripted", tools=[tool], max_turns=1000, **{"history": 0} | settings)
        return answer.text

    return ask


def openai_agents(url):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled
    from openai import AsyncOpenAI

    set_tracing_disabled(True)
    model = OpenAIChatCompletionsModel("scripted", AsyncOpenAI(base_url=url, api_key="none"))
    agent = Agent("bench", model=model, tools=[function_tool(add)])

    async def ask(prompt):
        result = Runner.run_streamed(agent, prompt, max_turns=1000)
        async for _ in result.stream_events():
            pass
        return result.final_output

    return ask


def pydantic_ai(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel("scripted", provider=OpenAIProvider(base_url=url, api_key="none")), tools=[add])

    async def drain(_, events):
        async for _ in events:
            pass

    async def ask(prompt):
        return (await agent.run(prompt, event_stream_handler=drain)).output

    return ask


def langgraph(url):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    model = ChatOpenAI(model="scripted", base_url=url, api_key="none", streaming=True).bind_tools([add])

    async def turn(state):
        return {"messages": [await model.ainvoke(state["messages"])]}

    builder = StateGraph(MessagesState).add_node("turn", turn).add_node("tools", ToolNode([add]))
    flow = builder.add_edge(START, "turn").add_conditional_edges("turn", tools_condition).add_edge("tools", "turn")
    flow = flow.compile()

    async def ask(prompt):
        return (await flow.ainvoke({"messages": [("user", prompt)]}, {"recursion_limit": 1000}))["messages"][-1].content

    return ask


def _cpu_of(side, prompts, expected, **settings):
    """The CPU seconds of each prompt, after a first exchange that is not timed."""

    async def measure(ask):
        check(await ask("calls 2"), "2")
        gc.collect()
        called_at.clear()
        taken = []
        for prompt in prompts:
            start = time.process_time()
            answer = await ask(prompt)
            taken.append(time.process_time() - start)
            check(answer, expected)
        return taken

    with _server() as url:
        return asyncio.run(measure(globals()[side](url, **settings)))


def calls(side, count):
    taken = _cpu_of(side, [f"calls {count}"] * REPEATS, str(count))
    check(len(called_at), REPEATS * count)
    return {"cpu_ms": 1000 * sum(taken) / REPEATS / (count + 1)}


def chunks(side, count):
    return {"cpu_us": 1e6 * _cpu_of(side, [f"chunks {count}"], CHUNK * count)[0] / count}


def _growth(taken):
    return {"growth": median(taken[-20:]) / median(taken[30:50])}


def long_conversation(turns):
    return _growth(_cpu_of("agentpark", ["chunks 10"] * (turns + 10), CHUNK * 10, history=40))


def long_exchange(turns):
    _cpu_of("agentpark", [f"calls {turns + 10}"], str(turns + 10))
    return _growth([called_at[n] - called_at[n - 1] for n in range(1, len(called_at))])
