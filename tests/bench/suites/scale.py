"""Large jobs through each interface, beside the same job at a tenth of the size."""

import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.bench.engine.work import check, dialogue
from tests.bench.harness import Probe, Row

PACKAGES = ()
COMMAND = [sys.executable, "-m", "agentpark"]
LONG_WAIT = 170
ADD = "@node(effect='paid')\nasync def add(value: int):\n    return value + 1"


def _graph(*cells, **options):
    from tests.notebooks import write_graph

    return write_graph(*cells, **options)


def _seconds(job, times=1):
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        job()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def _cli(*words):
    done = subprocess.run([*COMMAND, *words], capture_output=True, stdin=subprocess.DEVNULL)
    assert done.stdout, done.stderr
    return done.stdout


@contextmanager
def _sidecar(park):
    from tests.sidecar.server import serving

    with serving(park) as server:
        server.api.timeout = LONG_WAIT
        yield server


@contextmanager
def _mcp():
    """Gives a function that calls a tool of `agentpark mcp`."""
    from anyio.from_thread import start_blocking_portal
    from mcp import Client, StdioServerParameters

    server = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=dict(os.environ))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:

        def call(tool, **arguments):
            reply = portal.call(client.call_tool, tool, arguments)
            assert not reply.is_error, reply.content
            return json.loads(reply.content[0].text)

        yield call


def _run_through(graph, expected):
    """Seconds until the text of the graph's node `last` has come back, by interface."""
    taken = {"notebook": _seconds(lambda: check(graph.run()["last"].text, expected))}
    taken["CLI"] = _seconds(lambda: check(json.loads(_cli("run", "flow", "--json"))["nodes"]["last"]["text"], expected))
    with _sidecar(graph.park) as server:
        taken["HTTP"] = _seconds(lambda: check(server.run("flow", wait=LONG_WAIT)["nodes"]["last"]["text"], expected))
        taken["cards"] = _seconds(lambda: server.get("/api/graphs/flow/cards"))
    with _mcp() as call:
        taken["MCP"] = _seconds(lambda: check(call("run_graph", graph="flow", wait=LONG_WAIT)["status"], "done"))
    return taken


def mapped(size):
    from agentpark import Map, Run, node

    async def add(value: int):
        return value + 1

    def script():
        step = node(effect="paid")(add)
        with Run("bench"):
            added = Map(range(size), body=lambda item: step(item))
        check(added.data[-1], size)

    graph = _graph(
        f"added = Map(range({size}), body=lambda item: add(item))", "last = Echo(str(added.data[-1]))", setup=ADD
    )
    return {"script": _seconds(script)} | _run_through(graph, str(size))


def message(megabytes):
    from agentpark import Append, Echo, Park, Run

    text = random.Random(0).randbytes(megabytes * 500_000).hex()
    (file := Park.find().root / "large.txt").write_text(text)

    def script():
        with Run("bench"):
            last = Append(Echo(text), text=".")
        check(last.text, text + ".")

    setup = f"@node(effect='pure')\ndef read():\n    return open({str(file)!r}).read()"
    graph = _graph("text = read()", "last = Append(text, text='.')", setup=setup)
    return {"script": _seconds(script)} | _run_through(graph, text + ".")


def conversation(turns):
    from agentpark import Agent, Run
    from agentpark.testing import ScriptedModel

    questions = list(dialogue(turns))
    graph = _graph('question = Trigger("")', 'reply = Agent(question, provider="scripted")')

    (graph.park.root / "agentpark.toml").write_text('[budget]\nday = "unlimited"')

    def script():
        with Run("flow"):
            Agent("Next?", provider="scripted", name="reply")

    with ScriptedModel(lambda request: request.text[::-1]) as model:
        model.install()
        for question in questions:
            graph.run(question)
            model.requests.clear()
        taken = {"script": _seconds(script, 20), "notebook": _seconds(lambda: graph.run("Next?"), 20)}
        taken["CLI"] = _seconds(lambda: _cli("run", "flow", "Next?", "--json"), 3)
        with _sidecar(graph.park) as server:
            taken["HTTP"] = _seconds(lambda: check(server.run("flow", input="Next?")["status"], "done"), 9)
            taken["cards"] = _seconds(lambda: server.get("/api/graphs/flow/cards"), 5)
            taken["chat page"] = _seconds(lambda: server.get("/api/nodes/instances/reply/memory", graph_id="flow"), 5)
            taken["search"] = _seconds(lambda: server.get("/api/memory/search", q=questions[7].split()[0]), 5)
        with _mcp() as call:
            taken["MCP"] = _seconds(lambda: call("run_graph", graph="flow", input="Next?"), 9)
    return taken


def waiting(runs):
    graph = _graph('draft = Trigger("x")', "asked = Approval(draft)", "last = Echo(asked.approved)")
    waiters = [graph.run(f"Draft {number}").requests[0].id for number in range(runs)]

    def answer():
        check(graph.run("One more").answer("approve").wait().status, "done")

    taken = {"notebook": _seconds(answer, 20)}
    taken["CLI"] = _seconds(lambda: _cli("answer", waiters.pop(), "approve"), 3)
    with _sidecar(graph.park) as server:

        def over_http():
            run = server.post(f"/api/requests/{waiters.pop()}/answer", {"reply": "approve"})
            check(server.rest(run["id"])["status"], "done")

        taken["HTTP"] = _seconds(over_http, 9)
        taken["inbox"] = _seconds(lambda: server.get("/api/requests", limit=100), 5)
        taken["cards"] = _seconds(lambda: server.get("/api/graphs/flow/cards"), 5)
    with _mcp() as call:
        taken["MCP"] = _seconds(lambda: call("list_requests"), 5)
    return taken


def stored(steps):
    """Runs of ten steps, and then one run of a graph that has none among them."""
    from agentpark import Echo, Run

    async def fill(runs):
        async def one(number):
            async with Run("flow" if number % 2 else f"other{number % 100}"):
                for index in range(10):
                    Echo(str(number), name=f"n{index}")

        for first in range(0, runs, 200):
            await asyncio.gather(*map(one, range(first, first + 200)))

    def script():
        with Run("bench"):
            Echo("x")

    asyncio.run(fill(steps // 10))
    graph = _graph('first = Trigger("x")', "last = Echo(first)")
    taken = {"script": _seconds(script, 20)}
    with _sidecar(graph.park) as server:
        taken["cards"] = _seconds(lambda: server.get("/api/graphs/flow/cards"), 5)  # of nodes that have never run
        taken["HTTP"] = _seconds(lambda: server.run("flow"), 9)
        taken["run list"] = _seconds(lambda: server.get("/api/runs"), 5)
    taken["notebook"] = _seconds(graph.run, 20)
    taken["CLI"] = _seconds(lambda: _cli("runs", "--json"), 3)
    with _mcp() as call:
        taken["MCP"] = _seconds(lambda: call("list_runs"), 5)
    return taken


def rows(quick):
    everywhere = ("script", "notebook", "CLI", "HTTP", "MCP", "cards")
    cases = [
        ("Map of {:,} items", mapped, 100_000, "s", everywhere),
        ("Message of {:,} MB", message, 100, "s", everywhere),
        ("After {:,} turns", conversation, 10_000, "ms", (*everywhere, "chat page", "search")),
        ("With {:,} waiting runs", waiting, 10_000, "ms", (*everywhere[1:], "inbox")),
        ("With {:,} steps stored", stored, 1_000_000, "ms", (*everywhere, "run list")),
    ]
    found = []
    for case, function, size, unit, interfaces in cases:
        size //= 10 if quick else 1
        large, small = (Probe(f"{__name__}:{function.__name__}", (n,), once=True) for n in (size, size // 10))
        for interface in interfaces:

            def figure(taken, interface=interface, unit=unit):
                return taken[interface] * (1000 if unit == "ms" else 1)

            found.append(Row(f"{case.format(size)}, {interface}", unit, figure, large, {"A tenth of the size": small}))
    return found
