import threading

import pytest
from pydantic import BaseModel

from agentpark import Agent, NodeFailed, Run, UsageError
from agentpark.core.message import Data, Message, Meta, Resource, Text
from agentpark.testing import Call, Fail, Say
from tests.notebooks import write_graph

BUSY = Fail(429, headers={"retry-after-ms": "1"})


class Moon(BaseModel):
    name: str
    km: int


def texts(run, kind, channel=""):
    return [event.text for event in run.events() if event.kind == kind and event.channel == channel]


def test_an_answer_is_streamed_counted_and_its_provider_named(scripted):
    scripted([Say("Phobos and Deimos", thinking="Mars has two", tokens=(7, 3))])
    with Run() as run:
        answer = Agent("Moons?")
    assert (answer.text, answer.message.meta["thinking"]) == ("Phobos and Deimos", "Mars has two")
    assert "".join(texts(run, "text", "text")) == answer.text
    assert (run.usage.calls, answer.usage.total_tokens) == (1, 10)
    assert "Using provider 'scripted'" in texts(run, "notice")[0]


def test_settings_and_all_inputs_reach_the_model(scripted):
    model = scripted()
    assert Agent("a", "b", system_prompt="Be brief.", temperature=0, max_tokens=9, thinking=True).text == "a\n\nb"
    body = model.requests[0].body
    assert (body["temperature"], body["max_tokens"], body["reasoning_effort"]) == (0, 9, "medium")
    assert model.requests[0].system == "Be brief."


@pytest.mark.parametrize("settings", [{"mode": "video_generation"}])
def test_what_is_not_available_is_refused(settings):
    with pytest.raises(UsageError, match=next(iter(settings))):
        Agent("go", **settings)


def test_retries_are_visible(scripted):
    scripted([BUSY, Say("Half", cut=True), "Whole"])
    with Run() as run:
        answer = Agent("go", provider="scripted")
    assert answer.text == "Whole"
    assert [text[:12] for text in texts(run, "notice")] == ["Retry 1 of 3", "Retry 2 of 3"]


@pytest.mark.parametrize(
    ("reply", "settings", "calls"),
    [(BUSY, {}, 4), (BUSY, {"retries": 1}, 2), (BUSY, {"retries": 0}, 1), (Fail(401), {}, 1)],
)
def test_retries_do_not_multiply(scripted, reply, settings, calls):
    model = scripted(lambda request: reply)
    with pytest.raises(NodeFailed) as raised:
        Agent("go", **settings)
    assert (len(model.requests), raised.value.error.file) == (calls, __file__)


def test_a_wait_for_a_retry_can_be_stopped(scripted):
    scripted([Fail(429, headers={"retry-after": "50"})])
    run = write_graph("answer = Agent('go')").start()
    next(event for event in run.events() if event.text.startswith("Retry 1"))
    assert run.stop().status == "cancelled"


def test_an_answer_cut_short_fails_unless_the_limit_is_the_users(scripted):
    scripted([Say("Half", finish_reason="length")] * 2)
    assert Agent("go", max_tokens=1).text == "Half"
    with pytest.raises(NodeFailed, match="truncated"):
        Agent("go")


def test_output_is_validated_and_repaired(scripted):
    def size() -> int:
        return 22

    model = scripted([Call("size"), '{"name": "Phobos"}', '```json\n{"name": "Phobos", "km": 22}\n```'])
    assert Agent("go", tools=[size], output=Moon).data == Moon(name="Phobos", km=22)
    assert "km: Field required" in model.requests[2].text
    assert ["response_format" in request.body for request in model.requests] == [False, False, True]


def test_repairs_are_bounded(scripted):
    scripted(["no"] * 3)
    with pytest.raises(NodeFailed, match="does not fit `output`"):
        Agent("go", output=Moon)


def test_concurrent_runs_keep_their_streams_and_stops_apart(scripted):
    gate = threading.Event()
    model = scripted(lambda request: Say(request.text * 50, chunk_size=1, gate=gate))
    graph = write_graph("text = Trigger('')", "answer = Agent(text, history=0)")
    a, b, c = (graph.start(letter) for letter in "abc")
    model.wait_for_requests(3)
    c.stop()
    assert next(request for request in model.requests if request.text == "c").disconnected.wait(30)
    gate.set()
    assert ["".join(texts(run, "text", "text")) for run in (a, b)] == ["a" * 50, "b" * 50]
    assert [run.wait().status for run in (a, b, c)] == ["done", "done", "cancelled"]


def test_a_blank_caption_loses_no_other_part(park, scripted):
    model = scripted()
    (note := park.root / "note.txt").write_text("north")
    for part in (Resource.of(note), Data.of(["north"]), Meta({"gate": "north"})):
        assert "north" in Agent(Message(Text(" "), part)).text
    with pytest.raises(NodeFailed, match="input is empty"):
        Agent(Message(Text(" "), Meta({"chat": 1}, private=True)))
    assert len(model.requests) == 3


def test_a_model_is_named_in_its_provider_file(park):
    with pytest.raises(UsageError, match=r"providers/<id>\.toml"):
        Agent("Hi", model="some-model")
