"""Providers that stall, cut their streams or flood 429s."""

import threading
from collections import Counter

import pytest

from agentpark import Agent, Map, NodeFailed, Run, node
from agentpark.engine import attempts
from agentpark.testing import Call, Fail, Raw, Say
from tests.faults.campaign import chance_for, either, size
from tests.providers.vendors import Anthropic, Compatible, Gemini, Responses

every_protocol = pytest.mark.parametrize("vendor", [Compatible, Responses, Anthropic, Gemini])
TROUBLES = {
    "stall": Say("half an answer", chunk_size=4, gate=threading.Event()),
    "cut text": Say("half an answer", chunk_size=4, cut=True),
    "cut call": Say(calls=[Call("send", {"key": "never"})], cut=True),
    "empty": Raw([], done=False),
    "garbage": Raw([b"data: {\xff\n\n"], done=False),
    "429": Fail(429, headers={"Retry-After": "0.01"}),
    "429 without a time": Fail(429),
    "503": Fail(503),
}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(attempts, "FIRST_RETRY_SECONDS", 0.001)
    monkeypatch.setattr(attempts, "LONGEST_RETRY_SECONDS", 0.05)


def agents(items, sent, **settings):
    @node
    def send(key: str) -> str:
        """Sends it."""
        sent.append(key)
        return key

    with Run("agents", id="1") as run:
        answers = Map(items, body=lambda item: Agent(item, tools=[send], **settings), concurrency=20)
    return run, answers.data


def sound_reply(request):
    return f"sent {request.tool_results[0]}" if request.tool_results else Call("send", {"key": request.text})


@every_protocol
def test_agents_get_whole_answers_through_any_trouble(vendor, figures):
    chance, sent, items = chance_for("providers", vendor.__name__), [], [f"k{n}" for n in range(size(10, 250))]

    def reply(request):
        if chance.random() < 0.5:
            return sound_reply(request)
        figures[trouble := chance.choice(list(TROUBLES))] += 1
        return TROUBLES[trouble]

    with vendor(reply, verify=False) as model:
        model.install(more=f"timeout = {either(1, 3) / 2}")
        _, answers = agents(items, sent, retries=100)
    assert (answers, Counter(sent), model.complaints) == ([f"sent {item}" for item in items], Counter(items), [])
    figures["agents"] = len(items)


@pytest.mark.parametrize(("trouble", "said"), [("stall", "timeout"), ("cut text", "hung up"), ("429", "HTTP 429")])
def test_trouble_that_stays_is_named_and_a_resume_pays_for_nothing_twice(trouble, said):
    sent, is_down = [], True
    with Compatible(lambda r: TROUBLES[trouble] if is_down and r.tool_results else sound_reply(r)) as model:
        model.install(more="timeout = 1" if trouble == "stall" else "")
        with pytest.raises(NodeFailed, match=f"'vendor'.*({said})"):
            agents(["k"], sent, retries=1)
        assert len([request for request in model.requests if request.tool_results]) == 2
        model.install()
        is_down, before = False, len(model.requests)
        assert (agents(["k"], sent, retries=1)[1], sent, len(model.requests)) == (["sent k"], ["k"], before + 1)
