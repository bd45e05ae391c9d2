"""AgentPark, through a notebook with one cell a node."""

import inspect

from agentpark import Graph
from tests.bench.engine import work
from tests.bench.engine.script import converse


def _write(*cells, setup=""):
    from tests.notebooks import write_graph

    return write_graph(*cells, setup=setup)


def write(shape, size, function, effect="paid"):
    if shape == "fan":
        cells = [f"n{number} = {function}({number})" for number in range(size)]
    elif shape == "loop":
        cells = [f"n{size - 1} = Loop(0, body=lambda last: {function}(last), count={size})"]
    else:
        cells = [f"n{number} = {function}({f'n{number - 1}' if number else 0})" for number in range(size)]
    definition = f"@node(effect={effect!r})\n{inspect.getsource(getattr(work, function))}"
    _write(*cells, setup=f"import asyncio\nNAP_SECONDS = {work.NAP_SECONDS}\n{definition}")


def graph(shape, size, function, runs, effect="paid"):
    write(shape, size, function, effect)
    flow = Graph.load("flow")

    def execute(count):
        started = [flow.start() for _ in range(count)]
        for run in started:
            run.wait()
        if shape == "fan":  # each is a query of the journal, made only for the check
            return (run[f"n{number}"].data for run in started for number in range(size))
        return [run[f"n{size - 1}"].data for run in started]

    return work.timed(execute, shape, size, runs)


def first_result():
    work.check(Graph.load("flow").run()["n0"].data, 1)


def conversation(turns):
    flow = _write('question = Trigger("")', 'reply = Agent(question, provider="scripted")')
    return converse(turns, lambda question: flow.run(question, conversation="bench")["reply"].text)
