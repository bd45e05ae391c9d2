import pytest
from pydantic import BaseModel

from agentpark import Agent, NotFound, Run
from agentpark.providers.provider import Service
from agentpark.service.model_requests import model_request
from agentpark.testing import Call, Fail


@pytest.fixture
def sent(monkeypatch):
    """The requests that a provider answered."""
    requests, complete = [], Service.complete

    async def spy(self, request, on_delta=None):
        reply = await complete(self, request, on_delta)
        requests.append(request)
        return reply

    monkeypatch.setattr(Service, "complete", spy)
    return requests


def page(size: int) -> str:
    """Gives a page."""
    return "word " * size


class Count(BaseModel):
    n: int


def test_each_turn_reads_back_as_it_was_sent(park, scripted, sent):
    calls = [Call("page", {"size": size}) for size in (3, 150, 150, 900, 2)]
    too_long = Fail(400, "This model's maximum context length is 9 tokens.", code="context_length_exceeded")
    scripted(["Hi", calls[0], Call("missing"), too_long, *calls[1:], "many", '{"n": 2}', "Bye"])
    with Run("chat") as run:
        first = Agent("Hello", name="chat")
        settings = {"system_prompt": "Count. " * 40, "temperature": 0, "max_context_chars": 2000}
        second = Agent("Count", name="chat", tools=[page], output=Count, after=first, **settings)
        Agent("Thanks", name="chat", history=4, after=second)
    paths = [step.path for step in run.store.steps.all(run.key) if step.type == "turn"]
    assert len(paths) == len(sent) == 10
    for path, request in zip(paths, sent, strict=True):
        read = model_request(park, run.id, path)
        assert [(m["role"], m["parts"]) for m in read["messages"]] == [
            (turn.role, turn.message.to_json()) for turn in request.turns
        ]
        assert [(t["name"], t["parameters"]) for t in read["tools"]] == [(t.name, t.parameters) for t in request.tools]
        assert (read["system"], read["exact"]) == (request.system, True)
        assert read["options"].get("temperature") == request.temperature
        assert read["options"].get("output_schema") == request.output_schema


def test_deleted_history_is_owned_up_to_and_secrets_stay_masked(park, scripted):
    scripted()
    (park.root / ".env").write_text("MY_TOKEN=hunter2hunter2\n")
    Agent("Hello", name="chat")
    with Run(Run.of(*_last(park)).name) as run:
        Agent("Use hunter2hunter2", name="chat", system_prompt="It is hunter2hunter2")
    read = model_request(park, run.id, "chat/turn")
    assert len(read["messages"]) == 3 and "hunter2" not in str(read)
    run.store.recall.delete(1)
    read = model_request(park, run.id, "chat/turn")
    assert not read["exact"] and "Hello" not in [m["text"] for m in read["messages"] if m["role"] == "user"]
    with pytest.raises(NotFound, match="chat/turn"):
        model_request(park, run.id, "chat")


def _last(park):
    store = Run(park=park).store
    return store, store.runs.newest()[0]
