"""ChannelSender, against each service."""

import logging
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentpark import ChannelReceiver, ChannelSender, Map, Message, Run
from agentpark.channels.sending import split_text
from agentpark.core.addresses import Address
from agentpark.core.errors import AgentParkError
from agentpark.core.message import Resource, Text
from agentpark.service.channels import pair_sender, unpair_sender
from agentpark.store import Store
from tests.channels.chatting import Person, stored
from tests.channels.services import refused
from tests.media.files import picture
from tests.media.vendors import HANG_UP


def with_files(park, text, files):
    for name, content in files.items():
        (park.root / name).write_bytes(content)
    return Message(Text(text), *(Resource.of(park.root / name) for name in files))


def wrote(park, address, context=""):
    Store.of(park).chats.note(Address.of(address), context, time.time())


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.text(st.sampled_from("ab 。.\n😀明"), max_size=120), st.integers(2, 30))
def test_pieces_fit_and_lose_nothing(text, longest):
    pieces = split_text(text, longest)
    assert all(piece.strip() and len(piece.encode("utf-16-le")) <= 2 * longest for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())


def test_telegram_gets_long_text_then_images_and_files(park, telegram):
    text = "\n\n".join(["<b>*not markup* 😀" * 200] * 3)
    files = {"a.png": picture(), "odd.png": b"no picture", "表.csv": b"1,2"}
    sent = ChannelSender(with_files(park, text, files), channel="Telegram", to_user_id=2, sender_name="Bot")
    assert len(telegram.texts()) == 3 and "".join(telegram.texts()) == f"Bot: {text}"
    assert [(one["name"], one["content"]) for one in telegram.sent[3:]] == list(files.items())
    assert [one["kind"] for one in telegram.sent[3:]] == ["photo", "document", "document"]
    ids = [str(one["id"]) for one in telegram.sent]
    assert sent.data == {"channel": "telegram", "account_id": "default", "to_user_id": "2", "message_ids": ids}


def test_a_map_of_images_is_sent_without_their_paths(park, telegram):
    (image := park.root / "a.png").write_bytes(picture())
    ChannelSender(Map([1, 2], body=lambda _: image), channel="telegram")
    assert [one.get("kind") for one in telegram.sent] == ["photo", "photo"]


def test_a_reply_goes_to_the_runs_own_chat_and_else_to_the_latest(park, telegram):
    with pytest.raises(AgentParkError, match="No chat started this run"):
        ChannelSender("nowhere")
    pair_sender(park, "telegram", "7")
    wrote(park, "telegram:7")
    unpair_sender(park, "telegram", "7")
    ChannelSender("to the approver", channel="telegram")
    wrote(park, "telegram:2"), wrote(park, "telegram:3")
    with Run("reply", conversation="telegram:2"):
        ChannelSender("own")
    ChannelSender("latest")
    assert [(one["chat"], one["text"]) for one in telegram.sent] == [
        ("1", "to the approver"),
        ("2", "own"),
        ("3", "latest"),
    ]


def test_one_chats_messages_are_paced_across_nodes(park, telegram):
    file = park.root / "agentpark.toml"
    file.write_text(file.read_text().replace("pace_seconds = 0", "pace_seconds = 0.1"))
    began = time.time()
    with Run("burst"):
        for text in "abcd":
            ChannelSender(text, channel="telegram", to_user_id=2)
    assert sorted(telegram.texts()) == list("abcd")
    # A lower bound, which a slow machine cannot break.
    assert all(one["time"] >= began + 0.099 * place for place, one in enumerate(telegram.sent))


def test_passing_refusals_are_tried_again_and_unknown_outcomes_are_not(park, telegram, caplog):
    caplog.set_level(logging.DEBUG)
    to = {"channel": "telegram", "to_user_id": 2}
    telegram.faults["sendMessage"] = [refused(429, "Too Many Requests", retry_after=1)]
    began = time.time()
    ChannelSender("patient", **to)
    assert telegram.sent[0]["time"] >= began + 1
    telegram.faults["sendMessage"] = [HANG_UP]
    with pytest.raises(AgentParkError, match="cannot be reached") as failure:
        ChannelSender("perhaps sent", **to)
    telegram.faults["sendDocument"] = [HANG_UP]
    ChannelSender(with_files(park, "once", {"a.txt": b"a"}), retries=1, **to)
    ChannelSender(f"the token is {telegram.token}", **to)
    assert telegram.texts()[:2] == ["patient", "once"] and len(telegram.sent) == 4
    seen = f"{failure.value} {caplog.text} {telegram.texts()}".encode() + stored(park)
    assert telegram.token.encode() not in seen


def test_bad_input_is_refused_before_anything_is_sent(park, telegram, slack):
    to = {"channel": "telegram", "to_user_id": 2}
    cases = [
        (" ", to, "nothing to send"),
        ("word " * 50_000, to, "limit is 50"),
        (with_files(park, "text", {"empty.txt": b""}), to, "empty or over 50 MB"),
        (Message(Text("text"), Resource.of(park.root / ".env")), to, "off limits"),
        (Message(Text("text"), Resource.of(park.root / "gone.png")), to, "not there"),
        (with_files(park, "text", {"a.txt": b"a"}), {"channel": "slack/hook"}, "cannot send files"),
        ("text", to | {"to_user_id": " "}, "Name a recipient"),
        ("text", to | {"to_user_id": "@ann"}, "chat not found"),
        ("text", to | {"timeout_seconds": 121}, "120"),
        ("text", to | {"account_id": "work"}, "channels login telegram/work"),
        ("text", {"channel": "telgram"}, "telegram"),
        ("text", {"channel": "slack"}, "No chat is named"),
    ]
    for input, options, complaint in cases:
        with pytest.raises(AgentParkError, match=complaint):
            ChannelSender(input, **options)
    with pytest.raises(AgentParkError, match="only sends"):
        ChannelReceiver(channel="slack")
    assert not telegram.sent and not slack.sent


def test_slack_gets_plain_text_and_its_hidden_failures_fail(slack):
    ChannelSender("<!channel> & all", channel="slack", to_user_id="#ops")
    ChannelSender({"a": 1}, channel="slack", account_id="hook")
    assert slack.texts("#ops") == ["&lt;!channel&gt; &amp; all"] and '"a"' in slack.texts("hook")[0]
    with pytest.raises(AgentParkError, match="channel_not_found"):
        ChannelSender("lost", channel="slack", to_user_id="#nope")
    slack.faults["loopbackhook"] = [(410, b"channel_is_archived")]
    with pytest.raises(AgentParkError, match="channel_is_archived"):
        ChannelSender("lost", channel="slack/hook")


def test_weixin_gets_encrypted_media_and_its_hidden_failures_fail(park, weixin):
    Person().logs_in(park, "weixin")
    wrote(park, f"weixin:{weixin.owner}", "old"), wrote(park, f"weixin:{weixin.owner}", "new")
    files = {"a.png": picture(), "b.mp4": bytes(32), "报告.pdf": b"%PDF"}
    weixin.faults["upload"] = [(503, b"")]
    ChannelSender(with_files(park, "明" * 4001, files))
    assert [(len(one["text"]), one["context"]) for one in weixin.sent[:2]] == [(4000, "new"), (1, "new")]
    uploaded = [(one["kind"], one["content"]) for one in weixin.sent[2:]]
    assert uploaded == list(zip(("image", "video", "file"), files.values(), strict=True))
    with pytest.raises(AgentParkError, match=r"\(-2\).*write to the bot again"):
        ChannelSender("字" * 24_000)
    assert len(weixin.sent) == 10
    weixin.expired = True
    with pytest.raises(AgentParkError, match="login has expired"):
        ChannelSender("late")
