import json
import random

import pytest

from agentpark.core.errors import ProviderError
from agentpark.providers.completions.stream import StreamReader

WORDS = ["a", " ", "月", "🙂", "\u2028", "\x85", "\n", '"', "\\", "}", "{", "data: ", "[DONE]"]
STYLES = ["standard", "no index", "index 0", "no id", "neither", "one id", "id and name repeated", "name repeated"]


def event(delta, finish=None):
    return f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]}, ensure_ascii=False)}\n\n"


def read(*events):
    reader = StreamReader("demo")
    reader.feed("".join(events).encode())
    return reader.reply()


def call(name, arguments, **more):
    return event({"tool_calls": [{**more, "function": {"name": name, "arguments": arguments}}]})


def split(rng, whole):
    cuts = sorted(rng.sample(range(1, len(whole)), rng.randint(0, min(len(whole) - 1, 30))))
    return [whole[start:end] for start, end in zip([0, *cuts], [*cuts, len(whole)], strict=True)]


def fragments(rng, style, index, name, args):
    for position, piece in enumerate([""] * rng.randint(0, 1) + split(rng, json.dumps(args, ensure_ascii=False))):
        fragment = {"function": {"arguments": piece}}
        if position == 0 or "name repeated" in style:
            fragment["function"]["name"] = name
        if style not in ("no index", "neither"):
            fragment["index"] = 0 if style == "index 0" else index
        if style not in ("no id", "neither") and (position == 0 or style == "id and name repeated"):
            fragment["id"] = "same" if style == "one id" else f"id{index}"
        yield fragment


@pytest.mark.parametrize("style", STYLES)
def test_a_reply_survives_any_fragmenting(style):
    rng = random.Random(style)

    def phrase():
        return "".join(rng.choices(WORDS, k=rng.randint(1, 12)))

    for _ in range(100):
        text, thinking, field = phrase(), phrase(), rng.choice(["reasoning", "reasoning_content"])
        calls = [(rng.choice("fg"), {"x": phrase(), "y": {"z": n}}) for n in range(rng.randint(0, 4))]
        queues = [list(fragments(rng, style, index, *made)) for index, made in enumerate(calls)]
        if style in ("standard", "no id", "one id", "id and name repeated"):  # these can interleave
            ordered = [queue.pop(0) for queue in queues]
            while queues := [queue for queue in queues if queue]:
                ordered.append(rng.choice(queues).pop(0))
        else:
            ordered = [fragment for queue in queues for fragment in queue]
        events = [": PROCESSING\n\n", *(event({field: piece}) for piece in split(rng, thinking))]
        events += [event({"content": piece}) for piece in split(rng, text)]
        events += [event({"tool_calls": [fragment]}) for fragment in ordered]
        wire = "".join([*events, event({}, "stop"), "data:[DONE]\n\n"]).replace("\n", rng.choice(["\n", "\r\n"]))

        seen = {"text": [], "thinking": []}
        reader = StreamReader("demo", lambda piece, channel, seen=seen: seen[channel].append(piece))
        for piece in split(rng, wire.encode()):
            reader.feed(piece)
        reply = reader.reply()

        assert reply.message.text == "".join(seen["text"]) == text
        assert reply.message.meta["thinking"] == "".join(seen["thinking"]) == thinking
        assert [(made.name, made.args) for made in reply.message.tool_calls] == calls
        assert len({made.call_id for made in reply.message.tool_calls if made.call_id}) == len(calls)
        assert reply.finish_reason == ("tool_calls" if calls else "stop")


@pytest.mark.parametrize("arguments", ['{"path": "a"', '{"path": "a"}', ""])
def test_only_the_call_that_was_cut_is_not_runnable(arguments):
    reply = read(call("read", '{"n": 1}', index=0), call("write", arguments, index=1), event({}, "length"))
    whole, cut = reply.message.tool_calls
    assert (whole.status, cut.status, cut.args, reply.finish_reason) == ("requested", "failed", {}, "length")
    assert "truncated" in cut.result


@pytest.mark.parametrize("arguments", ["{'a': 1}", "[1]", '{"a": 1}{"a": 2}', "[" * 100_000], ids=lambda text: text[:9])
def test_broken_arguments_are_not_runnable(arguments):
    [broken] = read(call("f", arguments), event({}, "tool_calls")).message.tool_calls
    assert broken.status == "failed" and "valid JSON" in broken.result


@pytest.mark.parametrize(("arguments", "args"), [("", {}), (None, {}), ({"a": 1}, {"a": 1})])
def test_arguments_may_be_absent_or_an_object(arguments, args):
    [made] = read(call("f", arguments), event({}, "stop")).message.tool_calls
    assert (made.status, made.args) == ("requested", args)


@pytest.mark.parametrize(
    ("ending", "said", "retryable"),
    [
        ("", "before its reply was complete", True),
        ("data: [DONE]\n\n", "before its reply was complete", True),
        ("data: {oops\n\n", "not a chat reply", True),
        ('data: {"error": {"code": 502, "message": "upstream died"}}\n\n', "upstream died", True),
        ('data: {"error": {"code": 400, "message": "bad image"}}\n\n', "bad image", False),
        ('data: {"error": {"code": "insufficient_quota"}}\n\n', "Add credit", False),
        (event({}, "content_filter"), "content_filter", False),
        (event({}, "network_error"), "network_error", True),
        (event({}, "model_context_window_exceeded"), "Send less", False),
    ],
)
def test_a_stream_that_ends_badly_is_an_error(ending, said, retryable):
    with pytest.raises(ProviderError, match=said) as caught:
        read(event({"content": "Half"}), ending)
    assert caught.value.retryable is retryable
