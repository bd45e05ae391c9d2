"""AgentPark, through a script."""

import asyncio

from agentpark import Run, node
from tests.bench.engine import work


def _nodes(shape, size, step):
    """Make the nodes, and return those that hold the result."""
    if shape == "fan":
        return [step(number) for number in range(size)]
    if shape == "loop":
        from agentpark import Loop

        return [Loop(0, body=lambda last: step(last), count=size)]
    value = 0
    for _ in range(size):
        value = step(value)
    return [value]


def graph(shape, size, function, runs, effect="paid"):
    step = node(effect=effect)(getattr(work, function))

    async def one_of_many():
        async with Run("bench"):
            [last] = _nodes(shape, size, step)
        return last.data

    async def many(count):
        return await asyncio.gather(*(one_of_many() for _ in range(count)))

    def execute(count):
        if runs > 1:
            return asyncio.run(many(count))
        with Run("bench"):
            ends = _nodes(shape, size, step)
        return [end.data for end in ends]

    return work.timed(execute, shape, size, runs)


def first_result():
    with Run("bench"):
        result = node(effect="paid")(work.increment_plain)(0)
    work.check(result.data, 1)


def converse(turns, ask):
    from agentpark.testing import ScriptedModel

    answers = work.dialogue(turns)
    with ScriptedModel(lambda request: answers[request.text]) as model:
        model.install()
        for question, answer in answers.items():
            work.check(ask(question), answer)
    work.check(len(model.requests[-1].messages) > 2, True)  # it was one conversation, with its history
    return work.text_size(answers)


def conversation(turns):
    from agentpark import Agent

    def ask(question):
        with Run("chat", conversation="bench"):
            reply = Agent(question, provider="scripted")
        return reply.text

    return converse(turns, ask)
