import asyncio
import sys
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from agentpark.core.errors import ProviderError, UsageError
from agentpark.core.message import Data, Message, Resource, Text, ToolCall
from agentpark.core.usage import Usage
from agentpark.providers import ChatRequest, ToolSpec, Turn, choose_provider
from agentpark.testing import Call, Fail, Raw, Say, ScriptedModel
from tests.providers.turns import results, stored, user


def install_as(park, model, type="openai", name="m"):
    (park.providers / "vendor.toml").write_text(
        f'type="{type}"\napi="chat"\nbase_url="{model.base_url}"\nmodel="{name}"'
    )


def test_text_and_thinking_stream_on_one_connection(ask):
    deltas = []
    with ScriptedModel([Say("abcd", thinking="hm", chunk_size=2, tokens=(7, 3)), "again"], api_key="k" * 12) as model:
        model.install()
        reply = ask("hi", system="Be brief.", temperature=0, max_tokens=5, on_delta=lambda *delta: deltas.append(delta))
        connections = set(model._connections)
        ask("hi")
        assert model._connections == connections and len(connections) == 1
    assert deltas == [("hm", "thinking"), ("ab", "text"), ("cd", "text")]
    assert (reply.message.text, reply.usage, reply.finish_reason) == ("abcd", Usage(1, 7, 3, None), "stop")
    request = model.requests[0]
    assert (request.system, request.body["temperature"], request.body["max_tokens"]) == ("Be brief.", 0, 5)


def test_tool_calls_go_round(ask):
    with ScriptedModel([[Call("f", {"a": 1}), Call("g")], "done"]) as model:
        model.install()
        first = ask("go", tools=[ToolSpec("f"), ToolSpec("g")])
        ask("go", stored(first), results(first.message.tool_calls))
    assert [(call.name, call.args) for call in first.message.tool_calls] == [("f", {"a": 1}), ("g", {})]
    assert (model.requests[0].tools, model.requests[1].tool_results) == (["f", "g"], ["of f", "of g"])


def test_history_stays_sendable(ask):
    damaged = Say(calls=[Call("no such.tool"), Call("f"), Call("write", '{"path": "a')], finish_reason="length")
    with ScriptedModel([damaged, "ok", "ok"]) as model:
        model.install()
        reply = ask("go")
        orphan = results([ToolCall("gone", "old")])
        turns = [orphan, user("go"), stored(reply), results(reply.message.tool_calls[1:2]), user("and?")]
        ask(*turns)
        ask(*turns)
    sent = model.requests[1].messages
    assert "of old" in sent[0]["content"]
    assert [message["content"][:22] for message in sent[3:6]] == [
        "The call was interrupt",
        "of f",
        "[failed] The call was ",
    ]
    assert model.requests[2].messages == sent


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_state_goes_back_only_to_its_provider(ask, field):
    signature = {"google": {"thought_signature": "c2ln"}}
    deltas = [
        {field: "think", "reasoning_details": [{"text": "a"}], "encrypted_content": "xyz"},
        {"reasoning_details": [{"data": "b"}], "tool_calls": [{"function": {"name": "f"}, "extra_content": signature}]},
    ]
    chunks = [{"choices": [{"delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 1, "cost": 0.25}})
    with ScriptedModel([Raw(chunks), "ok", "ok"]) as model:
        model.install(id="a")
        model.install(id="b")
        reply = ask("go", provider="a")
        turns = ["go", stored(reply), results(reply.message.tool_calls)]
        ask(*turns, provider="a")
        ask(*turns, provider="b")
    own, other = (request.messages[1] for request in model.requests[1:])
    assert (own[field], own["encrypted_content"]) == ("think", "xyz")
    assert own["reasoning_details"] == [{"text": "a"}, {"data": "b"}]
    assert own["tool_calls"][0]["extra_content"] == signature
    assert set(other) == {"role", "content", "tool_calls"} and "extra_content" not in other["tool_calls"][0]
    assert reply.usage.cost == 0.25


def test_each_vendor_gets_its_variant(park, ask):
    calls = [ToolCall("1", "f")]
    with ScriptedModel() as model:
        for vendor in (["openai", "deepseek-v4-flash"], ["gemini"], ["zhipu"]):
            install_as(park, model, *vendor)
            ask("go", Turn("assistant", Message(*calls)), results(calls), output_schema={"title": "Moon"})
    deepseek, gemini, zhipu = model.requests
    assert deepseek.messages[2]["reasoning_content"] == "" and "Moon" in deepseek.system
    assert "skip_thought_signature_validator" in str(gemini.messages[1]["tool_calls"])
    assert gemini.body["response_format"]["json_schema"]["schema"] == {"title": "Moon"}
    assert "stream_options" not in zhipu.body and zhipu.body["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize(
    ("step", "said", "retryable", "after"),
    [
        (Fail(429, headers={"Retry-After": "7"}), "HTTP 429", True, 7),
        (Fail(503, headers={"retry-after-ms": "500"}), "Try again", True, 0.5),
        (Fail(500, headers={"Retry-After": "soon"}), "Try again", True, None),
        (Fail(429, code="insufficient_quota"), "Add credit", False, None),
        (Fail(401), "api_key_env", False, None),
        (Fail(404, "no such model"), "no such model. Check model", False, None),
        (Fail(400, code="context_length_exceeded"), "Send less", False, None),
        (Say("half", cut=True), "hung up", True, None),
        (Raw([{"choices": [{"delta": {"content": "half"}}]}], done=False), "before its reply", True, None),
        (Raw(["<html>"], done=False, content_type="text/html"), "web page", False, None),
    ],
)
def test_a_failure_is_one_attempt_with_advice(ask, step, said, retryable, after):
    with ScriptedModel([step]) as model, pytest.raises(ProviderError, match=said) as caught:
        model.install()
        ask("hi")
    assert (caught.value.retryable, caught.value.retry_after) == (retryable, after)


def test_retry_after_may_be_a_date(ask):
    step = Fail(429, headers={"Retry-After": formatdate(time.time() + 600, usegmt=True)})
    with ScriptedModel([step]) as model, pytest.raises(ProviderError) as caught:
        model.install()
        ask("hi")
    assert 400 < caught.value.retry_after <= 600


def test_a_silent_server_times_out(ask):
    with ScriptedModel(lambda _: Say("x", gate=threading.Event())) as model:
        path = model.install()
        path.write_text(path.read_text() + "timeout = 0.1")
        with pytest.raises(ProviderError, match="timed out"):
            ask("hi")


def test_a_server_that_does_not_stream(ask):
    whole = '{"choices": [{"message": {"content": "whole"},\n "finish_reason": "stop"}]}'
    with ScriptedModel([Raw([whole], done=False, content_type="application/json")]) as model:
        model.install()
        assert ask("hi").message.text == "whole"


def test_cancelling_one_of_many_streams_closes_only_that_one(park, loop):
    gate = threading.Event()

    async def main(model):
        provider = choose_provider(park).provider
        begun = asyncio.Queue()
        requests = [ChatRequest([user(f"text {n}")]) for n in range(20)]
        tasks = [asyncio.create_task(provider.complete(r, lambda *delta: begun.put_nowait(delta))) for r in requests]
        for _ in tasks:
            await begun.get()
        tasks[0].cancel()
        [first] = [request for request in model.requests if request.text == "text 0"]
        assert await asyncio.to_thread(first.disconnected.wait, 30)
        gate.set()
        return await asyncio.gather(*tasks[1:])

    with ScriptedModel(lambda request: Say(request.text, chunk_size=1, gate=gate)) as model:
        model.install()
        assert [reply.message.text for reply in loop.run(main(model))] == [f"text {n}" for n in range(1, 20)]


@pytest.mark.parametrize("key", [None, "its-own-key"])
def test_openai_variables_reach_no_other_server(ask, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient-value")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient-value\nX-Team: ambient-value")
    with ScriptedModel(api_key=key) as model:
        model.install()
        ask("hi")
    assert "ambient" not in str(model.requests[0].headers)
    assert model.requests[0].headers.get("authorization") == (key and f"Bearer {key}")


def test_a_quoted_key_is_masked(ask):
    with ScriptedModel([Fail(401, "Bad key my-secret-key")], api_key="my-secret-key") as model:
        model.install()
        with pytest.raises(ProviderError, match="Check the key in SCRIPTED_API_KEY") as caught:
            ask("hi")
    assert "my-secret-key" not in str(caught.value)


def test_files_and_data_are_sent(ask, tmp_path):
    (notes := tmp_path / "notes.md").write_bytes("\ufeffone\r\n月".encode())
    (image := tmp_path / "DOT.PNG").write_bytes(b"png")
    turn = user([Text("Look"), Data.of({"a": 1}), notes, image])
    with ScriptedModel() as model:
        model.install()
        reply = ask(turn)
        notes.unlink()
        ask(turn, stored(reply), "more")
        ask(Turn("user", turn.message), stored(reply), "more")
    first, cached, reloaded = (request.messages[0]["content"] for request in model.requests)
    assert reply.message.text == 'Look\n{"a": 1}\n<file name="notes.md">\none\n月\n</file>'
    assert first[3]["image_url"]["url"] == "data:image/png;base64,cG5n"
    assert cached == first
    assert "no longer available" in reloaded[2]["text"]


@pytest.mark.parametrize(
    ("name", "size", "byte"),
    [("a.mp4", 1, b"x"), ("a.pdf", 1, b"x"), ("a.tiff", 1, b"x"), ("a.bin", 1, b"\0"), ("a.csv", 1, b"\xff"),
     ("big.txt", 6 << 20, b"x"), ("missing.txt", 0, b"")],
)  # fmt: skip
def test_what_cannot_be_sent_is_refused_by_name(ask, tmp_path, name, size, byte):
    if size:
        (tmp_path / name).write_bytes(byte * size)
    with ScriptedModel([]) as model, pytest.raises(UsageError, match=name):
        model.install()
        ask(Resource.of(tmp_path / name))


def test_the_local_server_is_free_and_reports_progress(park, ask, monkeypatch):
    async def local_server(name, root, report):
        report(f"Loading {name} in {root.name}")
        return SimpleNamespace(base_url=model.base_url, api_key="local-key", model="tiny")

    monkeypatch.setitem(sys.modules, "agentpark.providers.local", SimpleNamespace(local_server=local_server))
    deltas = []
    with ScriptedModel(api_key="local-key") as model:
        reply = ask("hi", on_delta=lambda *delta: deltas.append(delta))
    assert deltas == [("Loading None in park", "notice"), ("hi", "text")]
    assert (reply.usage.cost, model.requests[0].body["model"]) == (0, "tiny")
