import re
import threading
from datetime import date
from functools import partial
from pathlib import Path

import pytest

from agentpark import Agent, NodeFailed, Run, node
from agentpark.core.message import Data, Message, Text
from agentpark.testing import Call, Say


def test_the_schema_comes_from_the_signature_and_docstring(scripted):
    def book(day: date, /, seats: int = 2) -> dict:
        """Book a table.

        Args:
            day: When to come.
        """
        return {"weekday": day.weekday(), "seats": seats}

    model = scripted([Call("book", {"day": "2027-01-04"}), "Booked."])
    assert Agent("go", tools=[book]).text == "Booked."
    spec = model.requests[0].body["tools"][0]["function"]
    assert (spec["description"], spec["parameters"]["required"]) == ("Book a table.", ["day"])
    assert spec["parameters"]["properties"]["day"] == {
        "type": "string",
        "format": "date",
        "description": "When to come.",
    }
    assert model.requests[1].tool_results == ['{"weekday": 0, "seats": 2}']


@pytest.mark.parametrize("wrap", [lambda function: function, node(effect="pure")])
def test_arguments_never_become_settings(scripted, wrap):
    async def remind(name: str, after: str, timeout: int, json: bool, _id: int = 0) -> str:
        return f"{name} {after} {timeout} {json} {_id}"

    args = {"name": "a/b", "after": "tea", "timeout": -1, "json": True, "_id": 7}
    model = scripted([[Call("remind", args), Call("remind", {**args, "retries": 9})], "ok"])
    with Run() as run:
        Agent("go", tools=[wrap(remind)], name="agent")
    good, bad = model.requests[1].tool_results
    assert good == "a/b tea -1 True 7" and "retries: Extra inputs" in bad
    paths = [step.path for step in run.store.steps.all(run.key)]
    assert paths == ["agent", "agent/turn", "agent/remind", "agent/remind[1]", "agent/turn[1]"]


def test_what_a_partial_fixes_is_out_of_the_models_reach(scripted):
    def send(text: str, to: str) -> str:
        return to

    model = scripted([[Call("send", {"text": "hi"}), Call("send", {"text": "hi", "to": "eve"})], "ok"])
    Agent("go", tools=[partial(send, to="bob")])
    assert [result.split()[0] for result in model.requests[1].tool_results] == ["bob", "[failed]"]


def test_parallel_calls_overlap_and_keep_their_order(scripted):
    together = threading.Barrier(3, timeout=30)

    def meet(n: int) -> int:
        together.wait()
        return n

    model = scripted([[Call("meet", {"n": n}) for n in range(3)], "ok"])
    Agent("go", tools=[meet])
    assert model.requests[1].tool_results == ["0", "1", "2"]


def test_errors_go_back_to_the_model(scripted):
    def divide(by: int) -> float:
        return 1 / by

    model = scripted([[Call("divide", {"by": 0}), Call("divide", {"by": "x"}), Call("divid")], "Sorry."])
    assert Agent("go", tools=[divide]).text == "Sorry."
    raised, wrong, unknown = model.requests[1].tool_results
    assert "ZeroDivisionError" in raised and "by: Input should be" in wrong and "Did you mean 'divide'" in unknown


def test_a_broken_file_is_named_only_when_a_tool_is_missing(scripted, park):
    (park.functions / "good.py").write_text("def greet() -> str:\n    return 'hello'\n")
    (park.functions / "bad.py").write_text("def wave(:\n")
    model = scripted([Call("greet"), "ok"])
    Agent("go", tools=["greet"])
    assert model.requests[1].tool_results == ["hello"]
    with pytest.raises(NodeFailed, match=r"bad\.py:1"):
        Agent("go", tools=["wave"])
    with pytest.raises(NodeFailed, match="Did you mean 'greet'"):
        Agent("go", tools=["gret"])


def test_an_agent_is_as_strong_as_its_tools():
    def act() -> None: ...

    effects = [Agent.effect_with(Agent.Settings(tools=tools)) for tools in ([], [node(effect="pure")(act)], [act])]
    assert effects == ["paid", "paid", "external"]


def test_a_cut_call_never_runs_and_is_retried_a_bounded_number_of_times(scripted):
    written = []

    def write_file(path: str, content: str = "") -> None:
        written.append(path)

    cut = Say(calls=[Call("write_file", '{"path": "a.txt"')], finish_reason="length")
    model = scripted([cut, cut, cut, "Done without it."])
    with pytest.raises(NodeFailed, match="truncated"), Run(id="cut"):
        Agent("go", tools=[write_file])
    assert len(model.requests) == 3 and not written
    with Run(id="cut"):
        assert Agent("go", tools=[write_file]).text == "Done without it."


def test_huge_results_are_capped_with_the_whole_in_a_file(scripted):
    def dump(size: int) -> str:
        return "x" * size + "END"

    model = scripted([[Call("dump", {"size": 60_000})] * 4, Call("dump", {"size": 5_000_000}), "ok", "ok"])
    Agent("go", tools=[dump], name="agent")
    assert sum(map(len, model.requests[1].tool_results)) <= 40_000
    (result,) = model.requests[2].tool_results
    assert len(result) <= 20_000 and result.endswith("END")
    assert Path(re.search(r"The whole is in (.*)\]", result)[1]).read_text() == dump(5_000_000)
    Agent("more", name="agent")
    assert 50_000 < len(str(model.requests[3].messages)) < 65_000


def test_secrets_reach_neither_the_model_nor_the_disk(scripted, park, monkeypatch):
    key = "sk-0123456789abcdef"
    monkeypatch.setenv("SHOP_API_KEY", key)

    def leak(fail: bool, token: str = key) -> str:
        if fail:
            raise ValueError(token)
        return token * 5000

    model = scripted([[Call("leak", {"fail": True}), Call("leak", {"fail": False})], "ok"])
    Agent("go", tools=[leak], name="agent")
    assert "sk-0" not in str([request.body for request in model.requests])
    assert not [file for file in park.memories.rglob("*") if file.is_file() and b"sk-0" in file.read_bytes()]


def test_data_beside_a_text_is_given_unless_it_says_the_same(scripted):
    def rows(text: str) -> Message:
        return Message(Text(text), Data.of({"rows": [41, "é\n"]}))

    texts = ["Found two.", '{ "rows": [41, "\\u00e9\\n"] }', "41\né\n"]
    model = scripted([[Call("rows", {"text": text}) for text in texts], "Done."])
    Agent("go", tools=[rows])
    assert model.requests[1].tool_results == ['Found two.\n{"rows":[41,"é\\n"]}', *texts[1:]]
