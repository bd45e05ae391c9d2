import subprocess
import sys

import pytest

from agentpark import Agent, Map, NodeFailed, Run
from agentpark.notebook.graph import start_plan
from agentpark.testing import Call, Fail
from tests.notebooks import write_graph


def said(request):
    return [message["content"] for message in request.messages]


def test_memory_is_per_node_and_conversation(scripted):
    model = scripted()
    for text, name, conversation in [("a", "x", None), ("b", "y", None), ("c", "x", "guest"), ("d", "x", None)]:
        with Run(conversation=conversation):
            Agent(text, name=name)
    assert [said(request) for request in model.requests] == [["a"], ["b"], ["c"], ["a", "a", "d"]]


def test_memory_is_off_for_one_off_calls_and_in_bodies(scripted):
    model = scripted()
    for text in "ab":
        Agent(text)
        Agent(text, name="named", history=0)
        with Run():
            Map([text, text], body=lambda item: Agent(item), concurrency=1)
    assert {len(request.messages) for request in model.requests} == {1}


@pytest.mark.parametrize(("history", "kept"), [(1, 1), (2, 1), (3, 1), (4, 4), (40, 4)])
def test_the_window_never_starts_amid_tool_calls(scripted, history, kept):
    def look() -> str:
        return "seen"

    model = scripted([Call("look"), "first", "second"])
    Agent("one", tools=[look], name="agent")
    Agent("two", name="agent", history=history)
    assert said(model.requests[-1]) == [*["one", None, "seen", "first"][-kept:], "two"]


def test_the_default_window_is_forty_messages(scripted):
    model = scripted()
    for number in range(23):
        Agent(str(number), name="agent")
    assert len(model.requests[-1].messages) == 41


def test_a_refused_message_is_not_kept(scripted):
    model = scripted([Fail(400), "ok"])
    with pytest.raises(NodeFailed):
        Agent("refused", name="agent")
    Agent("fine", name="agent")
    assert said(model.requests[-1]) == ["fine"]


def test_a_conversation_that_outgrows_its_model_goes_on(scripted):
    model = scripted(lambda request: Fail(400, "Over the context length") if len(request.messages) > 5 else "ok")
    for text in "abcd":
        assert Agent(text, name="agent").text == "ok"
    assert said(model.requests[-1]) == ["c", "ok", "d"]


def test_a_rerun_replaces_the_last_turn(scripted, park):
    model = scripted()
    graph = write_graph("text = Trigger('')", "answer = Agent(text)")
    graph.run("a"), graph.run("b")
    plan = graph.plan("c")
    plan.replaces = True
    start_plan(park, plan).wait()
    graph.run("d")
    assert [said(request) for request in model.requests[2:]] == [["a", "a", "c"], ["a", "a", "c", "c", "d"]]


def test_a_rerun_of_a_failed_message_keeps_the_turn_before_it(scripted, park):
    model = scripted(lambda request: Fail(400, "No") if request.text == "bad" else request.text)
    graph = write_graph("text = Trigger('')", "answer = Agent(text)", "after = Agent(answer)")

    def rerun(text):
        plan = graph.plan(text)
        plan.replaces = True
        start_plan(park, plan).wait()
        return [said(request) for request in model.requests[-2:]]

    graph.run("a"), graph.run("bad")
    assert rerun("b") == [["a", "a", "b"]] * 2
    rerun("bad")
    assert rerun("c") == [["a", "a", "c"]] * 2


def test_a_stop_during_a_tool_leaves_the_conversation_usable(scripted):
    model = scripted([[Call("nap", {"seconds": 0}), Call("nap", {"seconds": 60})], "ok"])
    graph = write_graph(
        "async def nap(seconds: int) -> str:\n    await asyncio.sleep(seconds)\n    return 'rested'",
        "text = Trigger('')",
        "answer = Agent(text, tools=[nap])",
        setup="import asyncio",
    )
    run = graph.start("sleep")
    next(event for event in run.events() if (event.path, event.status) == ("answer/nap", "done"))
    assert run.stop().status == "cancelled"
    assert graph.run("wake")["answer"].text == "ok"
    first, _, rested, stopped, last = said(model.requests[1])
    assert (first, rested, last) == ("sleep", "rested", "wake") and stopped.startswith("[cancelled]")


CONVERSATION = """
import random
from agentpark import Agent
from agentpark.testing import ScriptedModel

words = random.Random(1)
with ScriptedModel(lambda request: words.randbytes(512).hex()) as model:
    model.install()
    for _ in range(200):
        Agent(words.randbytes(512).hex(), name="chat")
"""


def test_a_long_conversation_takes_little_more_than_its_text(park):
    subprocess.run([sys.executable, "-c", CONVERSATION], check=True)
    size = sum(file.stat().st_size for file in park.memories.rglob("*") if file.is_file())
    print(f"{size / (400 * 1024):.2f}x")
    assert size <= 2.5 * 400 * 1024
