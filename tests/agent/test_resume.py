import subprocess
import sys
import threading
import time

import pytest

from agentpark import Agent, NodeFailed, Run, open_run
from agentpark.testing import Call, Fail, Say
from tests.notebooks import write_graph

TOOL = """
def note(text: str) -> str:
    with (Park.find().root / "notes").open("a") as file:
        file.write(text)
    if text == "!":
        time.sleep(60)
    return f"noted {text}"
"""


def kill_when(ready):
    """Run the graph in another process, and kill that without warning once `ready` holds."""
    setup = "import time\nfrom agentpark import Park"
    graph = write_graph(TOOL, "text = Trigger('go')", "answer = Agent(text, tools=[note])", setup=setup)
    child = subprocess.Popen([sys.executable, "-c", "from agentpark import Graph; Graph.load('flow').run(id='r')"])
    try:
        while not ready():
            assert child.poll() is None
            time.sleep(0.01)
    finally:
        child.kill()
        child.wait()
    return graph


def test_a_kill_during_a_turn_repeats_only_that_turn(scripted, park):
    held = Say("Never finished", chunk_size=1, gate=threading.Event())
    model = scripted([Call("note", {"text": "a"}), Call("note", {"text": "b"}), held, "Done.", "Again."])
    graph = kill_when(lambda: len(model.requests) == 3)
    assert open_run("r").resume().wait()["answer"].text == "Done."
    assert (park.root / "notes").read_text() == "ab"
    assert model.requests[3].messages == model.requests[2].messages
    graph.run("next")
    assert len(model.requests[4].messages) == 7


def test_a_kill_during_a_tool_asks_a_person(scripted, park):
    notes = park.root / "notes"
    model = scripted([Call("note", {"text": "!"}), "Done."])
    kill_when(lambda: notes.exists() and notes.read_text())
    run = open_run("r").resume().wait()
    assert (run.status, run["answer/note"].status) == ("waiting", "unknown")
    assert run.requests[0].message.text == 'note {"text": "!"}'
    assert run.answer("skip").wait()["answer"].text == "Done."
    assert notes.read_text() == "!" and model.requests[1].tool_results[0].startswith("[skipped]")


def test_a_resume_sees_the_same_history_and_no_secret(scripted, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789")

    def peek(note: str) -> str:
        return "sk-0123456789"

    model = scripted(["1", Call("peek", {"note": "‹secret SHOP_API_KEY›"}), Fail(400), "2", "3"])

    def ask(id):
        with Run(id=id):
            Agent(id, tools=[peek], name="agent")

    ask("before")
    with pytest.raises(NodeFailed):
        ask("failing")
    ask("between")
    ask("failing")
    assert model.requests[4].messages == model.requests[2].messages
    assert "sk-0123" not in str(model.requests[4].messages)
