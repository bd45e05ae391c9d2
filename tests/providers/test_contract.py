"""What every provider must do, through its real SDK."""

import asyncio
import base64
import json
import threading

import pytest
from PIL import Image

from agentpark.core.errors import ProviderError, UsageError
from agentpark.core.message import Data, Message, Meta, Resource, Text, ToolCall
from agentpark.providers import ChatRequest, ToolSpec, Turn, choose_provider
from agentpark.service import providers as service
from agentpark.testing import Call, Fail, Raw, Say
from tests.providers.turns import results, stored, user
from tests.providers.vendors import VENDORS, Anthropic, Compatible, Doubao, Gemini, Responses, Zhipu

every_vendor = pytest.mark.parametrize("vendor", VENDORS)
TOOLS = [ToolSpec("f"), ToolSpec("g")]


@every_vendor
def test_text_thinking_and_cost(ask, vendor):
    deltas = []
    with vendor([Say("月b\u2028d", thinking="hm", chunk_size=2, tokens=(1000, 100), cached=600)]) as model:
        model.install(more="price = { input = 10, output = 20, cached_input = 1 }")
        reply = ask("hi", system="Be brief.", thinking=True, on_delta=lambda *delta: deltas.append(delta))
    assert deltas == [("hm", "thinking"), ("月b", "text"), ("\u2028d", "text")]
    assert (reply.message.text, reply.message.meta["thinking"], reply.finish_reason) == ("月b\u2028d", "hm", "stop")
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (1000, 100)
    assert reply.usage.cost == pytest.approx((400 * 10 + 600 + 100 * 20) / 1e6)
    assert (model.requests[0].system, model.requests[0].text) == ("Be brief.", "hi")


@every_vendor
def test_tools_go_round_with_reasoning_and_to_every_other_provider(ask, vendor):
    args = {"snake_case": {"camelCase": None, "n": [1, "月"]}}
    with vendor([Say("Wait.", thinking="my plan", calls=[Call("f", args), Call("g")]), "done"]) as model:
        model.install()
        first = ask("go", tools=TOOLS, thinking=True)
        turns = ["go", stored(first), results(first.message.tool_calls)]
        last = ask(*turns, tools=TOOLS, thinking=True)
    assert [(call.name, call.args) for call in first.message.tool_calls] == [("f", args), ("g", {})]
    again = model.requests[1]
    assert (again.tools, again.tool_results) == (["f", "g"], ["of f", "of g"])
    assert json.loads(again.messages[1]["tool_calls"][0]["function"]["arguments"]) == args
    state = {Responses: "whole-state", Gemini: "thoughtSignature"}.get(vendor, "my plan")
    assert state in str(again.body)
    for other in VENDORS:
        with other() as second:
            second.install(id="second")
            assert ask(*turns, stored(last), "more", provider="second", tools=TOOLS).message.text == "more"
        sent = str(second.requests[0].body)
        assert "Wait." in sent and "of g" in sent and "my plan" not in sent and "whole-state" not in sent


@every_vendor
def test_a_damaged_history_stays_sendable(ask, vendor):
    calls = [ToolCall("functions.a:0", "a b"), ToolCall("x" * 90, "h")]
    turns = [Turn("assistant", Message(Text(""), *calls)), results(calls[1:]), results([ToolCall("gone", "old")])]
    with vendor() as model:
        model.install()
        assert ask(*turns, "", Turn("assistant", Message.of("")), "and?").message.text == "and?"
    assert all(text in str(model.requests[0].body) for text in ("interrupted", "of h", "of old"))


@every_vendor
def test_a_cut_call_is_not_run(ask, vendor):
    with vendor([Say(calls=[Call("f", '{"path": "a')], finish_reason="length"), "ok"]) as model:
        model.install()
        reply = ask("go", tools=TOOLS)
        ask("go", stored(reply), "again")
    [call] = reply.message.tool_calls
    assert (call.status, reply.finish_reason, reply.usage.cost) == ("failed", "length", None)


@every_vendor
def test_failures_are_sorted(ask, vendor):
    cases = [
        (Fail(429, headers={"Retry-After": "7"}), True, 7),
        (Fail(529), True, None),
        (Say("half", cut=True), True, None),
        (Raw([], done=False), True, None),
        (Fail(400), False, None),
        (Fail(401, "Bad key its-own-key"), False, None),
        (Say("no", finish_reason="content_filter"), False, None),
    ]
    with vendor([step for step, _, _ in cases]) as model:
        model.install()
        for step, retryable, after in cases:
            with pytest.raises(ProviderError, match="'vendor'") as caught:
                ask("hi")
            assert (caught.value.retryable, caught.value.retry_after) == (retryable, after), step
            assert "its-own-key" not in str(caught.value)


@pytest.mark.parametrize(
    ("vendor", "step", "said", "retryable"),
    [
        (Anthropic, Raw([{"type": "error", "error": {"type": "overloaded_error"}}]), "Try again", True),
        (Anthropic, Fail(400, "Your credit balance is too low"), "Add credit", False),
        (Anthropic, Fail(400, "prompt is too long: 9 tokens"), "Send less", False),
        (Gemini, Raw([{"error": {"code": 503, "message": "overloaded"}}]), "Try again", True),
        (Gemini, Raw([{"promptFeedback": {"blockReason": "SAFETY"}}]), "SAFETY", False),
        (Gemini, Fail(400, "The input token count (9) exceeds the maximum"), "Send less", False),
        (Responses, Raw([{"type": "error", "code": "insufficient_quota"}]), "Add credit", False),
        (Responses, Raw([{"type": "response.failed", "response": {"error": {"code": "server_error"}}}]), "Try", True),
        (Doubao, Fail(429, code="SetLimitExceeded"), "Add credit", False),
        (Doubao, Fail(429, code="RequestBurstTooFast"), "Try again", True),
        (Zhipu, Fail(429, code="1113"), "Add credit", False),
        (Zhipu, Fail(429, code="1302"), "Try again", True),
        (Zhipu, Fail(400, code="1261"), "Send less", False),
    ],
)
def test_a_vendors_own_errors(ask, vendor, step, said, retryable):
    with vendor([step]) as model, pytest.raises(ProviderError, match=said) as caught:
        model.install()
        ask("hi")
    assert caught.value.retryable == retryable


@every_vendor
def test_cancelling_closes_the_stream(park, loop, vendor):
    async def main(model):
        task = asyncio.create_task(choose_provider(park).provider.complete(ChatRequest([user("hi")])))
        request = await asyncio.to_thread(model.wait_for_requests)
        task.cancel()
        assert await asyncio.to_thread(request.disconnected.wait, 30)

    with vendor([Say("a long answer", chunk_size=1, gate=threading.Event())]) as model:
        model.install()
        loop.run(main(model))


@every_vendor
@pytest.mark.parametrize("key", [None, "its-own-key"])
def test_no_ambient_key_is_sent(ask, monkeypatch, vendor, key):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, "ambient-value")
    for name in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_CUSTOM_HEADERS", "X-Team: ambient-value")
    with vendor(api_key=key) as model:
        model.install()
        ask("hi")
    assert "ambient" not in str(model.requests[0].headers) + model.requests[0].path


@every_vendor
def test_tool_schemas_are_adapted_or_left_out_by_name(ask, vendor):
    tree = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/Tree"}}}}
    schemas = {
        "bare": {"type": "object"},
        "dialect": {"$schema": "https://json-schema.org/draft/2020-12/schema", "properties": {"$id": {}}},
        "tree": {"$defs": {"Tree": tree}, "$ref": "#/$defs/Tree"},
        "lost": {"type": "object", "properties": {"a": {"$ref": "other.json"}}},
    }
    tools, notices = [ToolSpec(name, "", schema) for name, schema in schemas.items()], []
    with vendor(["", ""]) as model:
        model.install()
        for _ in range(2):
            ask("hi", tools=tools, on_delta=lambda text, _: notices.append(text))
    assert model.requests[1].tools == ["bare", "dialect", "tree"]
    assert "children" in str(model.requests[1].body) and "$id" in str(model.requests[1].body)
    assert len(notices) == 1 and "'lost' is left out" in notices[0]


@every_vendor
@pytest.mark.parametrize("field", [{"type": "integer", "minimum": 1}, {"type": "object", "additionalProperties": True}])
def test_an_output_schema_reaches_the_model(ask, vendor, field):
    with vendor() as model:
        model.install()
        for tools in ([], TOOLS):
            ask("hi", tools=tools, output_schema={"type": "object", "properties": {"moon_count": field}})
    assert all("moon_count" in str(request.body) for request in model.requests)


@pytest.mark.parametrize(
    ("vendor", "name", "off", "hard"),
    [
        (Compatible, None, '"reasoning_effort": "none"', '"reasoning_effort": "xhigh"'),
        (Responses, None, '"effort": "none"', '"effort": "xhigh"'),
        (Anthropic, None, '"disabled"', '"effort": "xhigh"'),
        (Anthropic, "claude-haiku-4-5", '"disabled"', '"budget_tokens": 24576'),
        (Gemini, None, "MINIMAL", "HIGH"),
        (Gemini, "gemini-2.5-flash", 'udget": 0', 'udget": 24576'),
        (Doubao, None, '"disabled"', '"reasoning_effort": "high"'),
        (Zhipu, None, '"disabled"', '"reasoning_effort": "xhigh"'),
    ],
)
def test_thinking_is_said_in_each_vendors_words(ask, vendor, name, off, hard):
    with vendor() as model:
        model.install(model=name)
        ask("hi", thinking=False, reasoning_effort="high")
        ask("hi", reasoning_effort="xhigh")
    assert off in json.dumps(model.requests[0].body) and hard in json.dumps(model.requests[1].body)


@pytest.mark.parametrize("vendor", VENDORS[1:])
def test_web_search_gives_citations(ask, vendor):
    with vendor([Say("Two.", citations={"https://example.com/a": "Moons", "javascript:x": "No"}), "ok"]) as model:
        model.install()
        reply = ask("hi", web_search=True, tools=TOOLS)
        ask("hi", stored(reply), "more", web_search=True)
    assert "search" in str(model.requests[0].body["tools"]).lower()
    assert reply.message.meta["citations"] == [{"url": "https://example.com/a", "title": "Moons"}]
    assert (reply.message.text, reply.message.files) == (
        "Two.",
        [Resource("https://example.com/a", "url", "", "Moons")],
    )


def test_a_paused_search_goes_on(ask):
    paused = Say("One, ", citations={"https://example.com": ""}, finish_reason="pause_turn")
    with Anthropic([paused, "two."]) as model:
        model.install()
        reply = ask("hi", web_search=True)
    assert (reply.message.text, reply.usage.input_tokens) == ("One, two.", 20)
    assert model.requests[1].body["messages"][1]["content"][0]["input"] == {"query": "q"}


@pytest.mark.parametrize("vendor", [Responses, Gemini])
def test_a_generated_image_is_saved(park, ask, vendor):
    with vendor([Say(images=[b"\xfb\xff png"]), "ok", "ok"]) as model:
        model.install()
        reply = ask("draw", mode="imagechat")
        [image] = reply.message.files
        assert (image.kind, image.path.read_bytes()) == ("image", b"\xfb\xff png")
        ask("draw", stored(reply), "bluer", mode="imagechat")
        image.path.unlink()
        ask("draw", stored(reply), "bluer")
    assert image.path.is_relative_to(park.memories) and "image" in str(model.requests[0].body).lower()
    assert ("inlineData" if vendor is Gemini else image.name) in str(model.requests[1].body)


def write_pdf(path, text):
    from pypdf import PdfWriter
    from pypdf.generic import ContentStream, DictionaryObject, NameObject

    def table(**entries):
        return DictionaryObject({NameObject(f"/{name}"): value for name, value in entries.items()})

    writer, content = PdfWriter(), ContentStream(None, None)
    page = writer.add_blank_page(200, 200)
    font = table(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    page[NameObject("/Resources")] = table(Font=table(F1=font))
    content.set_data(f"BT /F1 12 Tf ({text}) Tj ET".encode())
    page.replace_contents(content)
    writer.write(path)
    return path


@every_vendor
def test_each_part_is_sent_converted_or_refused_by_name(ask, tmp_path, vendor):
    Image.new("RGB", (4, 4)).save(picture := tmp_path / "a.bmp")
    pdf = write_pdf(tmp_path / "a.pdf", "Phobos")
    parts = [Data.of({"a": 41}), Resource.of("https://example.com/p")]
    parts += [Meta({"path": "shorter"}), Meta({"chat": "hush"}, private=True)]
    with vendor(lambda _: "ok") as model:
        model.install()
        ask([*parts, picture, pdf])
        sent = str(model.requests[0].body)
        assert all(text in sent for text in ("41", "shorter", "example.com/p", "iVBOR")) and "hush" not in sent
        assert ("JVBER" if vendor in (Responses, Anthropic, Gemini) else "Phobos") in sent
        for name, able in (("a.wav", [Gemini]), ("a.mp4", [Gemini, Doubao, Zhipu])):
            (tmp_path / name).write_bytes(b"sound!")
            if vendor in able:
                ask(tmp_path / name)
                assert base64.b64encode(b"sound!").decode() in str(model.requests[-1].body)
            else:
                with pytest.raises(UsageError, match=f"{name}.*gemini"):
                    ask(tmp_path / name)


def test_a_pdf_without_text_is_refused(ask, tmp_path):
    with Compatible([]) as model, pytest.raises(UsageError, match=r"scan\.pdf.*no text"):
        model.install()
        ask(write_pdf(tmp_path / "scan.pdf", ""))


@every_vendor
def test_a_provider_is_tested_and_the_findings_kept(park, vendor):
    def answer(request):
        if "temperature" in str(request.body):
            return Fail(400, "No temperature for its-own-key.")
        if request.tools and not request.tool_results:
            return Call("record", {"number": 7})
        return "Green" if "colour" in request.text else '{"number": 7}'

    with vendor(answer) as model:
        model.install()
        report = service.test_provider(park, "vendor")
    assert {name for name, check in report["checks"].items() if check["status"] != "passed"} == {"temperature"}
    assert (report["ok"], report["limits"], len(report["models"])) == (True, {"input_tokens": 9000}, 2)
    assert len(model.requests) == 10 and "its-own-key" not in str(report)
    assert service.describe_provider(park, "vendor")["test"] == report
    assert service.change_provider(park, "vendor", {"model": "other"})["test"] is None
