"""From a chat's message to a run, and back."""

import asyncio
import shutil
import signal
import textwrap
from base64 import b64encode
from pathlib import Path

import pytest

from agentpark.channels.accounts import open_channel
from agentpark.core.errors import AgentParkError
from agentpark.service import inbound
from agentpark.service.channels import account_status, log_out, pairing_code, unpair_sender
from agentpark.service.nodes import control_node
from agentpark.service.triggers import start_graph
from agentpark.store import Store
from agentpark.testing import ScriptedModel
from tests.channels.chatting import Person, accepted, add_settings, is_quiet, serving, stored
from tests.channels.services import refused
from tests.media.files import picture
from tests.notebooks import write_graph
from tests.service.hosting import STEPS, host_process, logged, runs_of
from tests.system import wait_until

HEAR = "heard = ChannelReceiver(channel='telegram')"


def start(park, *cells, name="flow", **more):
    write_graph(*cells, name=name, **more)
    start_graph(park, name)


def said(park, graph="flow"):
    return [(conversation, node, input.text) for conversation, node, input in accepted(park, graph)]


def test_the_chat_bot_triages_asks_in_the_chat_and_keeps_chats_apart(park, telegram):
    def script(request):
        if "Sort" in request.messages[0]["content"]:
            kind = "bug" if "broken" in request.text else "spam" if "Buy" in request.text else "question"
            return f'{{"kind": "{kind}"}}'
        return " / ".join(message["content"] for message in request.messages if message["role"] == "user")

    shutil.copy(Path(__file__).parents[2] / "workspaces/chat_bot.py", park.workspaces)
    add_settings(park, "notify", to="telegram", on="waiting")
    start_graph(park, "chat_bot")
    with ScriptedModel(script) as model, serving(park):
        model.install()
        for sender, text in [(2, "Who?"), (3, "Export is broken"), (2, "Buy now"), (2, "Why?")]:
            telegram.say(sender, text)
        wait_until(lambda: len(telegram.texts("2")) == 2 and telegram.texts("3"))
        assert telegram.texts("2") == ["Who?", "Who? / Why?"]
        assert "What did you do" in telegram.texts("3")[0]
        telegram.say(3, "I clicked it")
        asked = wait_until(lambda: next((one for one in telegram.sent if one["chat"] == "1"), None))
        assert "Export is broken" in asked["text"] and "I clicked it" in asked["text"]
        telegram.press(1, asked, "Approve")
        wait_until(lambda: [run.status for run in runs_of(park, "chat_bot")] == ["done"] * 4)
    assert "filed" in telegram.texts("3")[-1] and len(list((park.root / "out/bugs").iterdir())) == 1
    assert telegram.token.encode() not in stored(park)


def test_kill_9_and_redelivery_make_exactly_one_run_a_message(park, telegram):
    start(park, HEAR, "done = work(heard)", "sent = ChannelSender(done)", setup=STEPS)
    store, unsaved = Store.of(park), []
    telegram.on_confirm = lambda update: store.chats.state("telegram").cursor or unsaved.append(update)
    (hold := park.root / "hold-one").touch()
    with host_process() as host:
        telegram.say(2, "one")
        wait_until(lambda: runs_of(park))
        # Its file cannot be had yet, so this one is on disk and has no run when the service dies.
        telegram.faults["getFile"] = [refused(502, "Bad Gateway")] * 2
        telegram.say(2, caption="two", document={"file_id": telegram.file(b"2")})
        wait_until(lambda: telegram.calls["getFile"] and not telegram.updates)
        host.send_signal(getattr(signal, "SIGKILL", signal.SIGTERM))
        host.wait()
    assert len(runs_of(park)) == 1
    telegram.faults["getFile"] = []
    telegram.say(2, "three")
    telegram.redeliver()
    hold.unlink()
    with serving(park):
        wait_until(lambda: len(telegram.texts()) == 3)
        telegram.redeliver()
        wait_until(lambda: not telegram.faults["getUpdates"])
        telegram.say(2, "four")
        wait_until(lambda: [run.status for run in runs_of(park)] == ["done"] * 4)
    assert [text.split()[0] for text in telegram.texts()] == ["one", "two", "three", "four"]
    assert logged(park).count("three") == 1 and not unsaved


def test_the_cursor_stays_when_a_message_cannot_be_stored(park, telegram, monkeypatch):
    start(park, HEAR)
    chats = Store.of(park).chats

    def fail(*_):
        raise OSError("The disk is full")

    telegram.say(2, "kept")
    with serving(park, workers=False):
        wait_until(lambda: is_quiet(park, telegram))
        with monkeypatch.context() as patch:
            patch.setattr(chats, "receive", fail)
            calls = telegram.calls["getUpdates"]
            wait_until(lambda: telegram.calls["getUpdates"] > calls)
            telegram.say(2, "late")
            wait_until(lambda: telegram.calls["getUpdates"] > calls + 4)
            assert "disk is full" in account_status(park, "telegram")["error"] and telegram.updates
        wait_until(lambda: is_quiet(park, telegram))
    assert [text for *_, text in said(park)] == ["kept", "late"] and not account_status(park, "telegram")["error"]


def test_a_full_queue_keeps_messages_until_it_has_room(park, telegram, monkeypatch):
    tries, enqueue = [], inbound.enqueue
    monkeypatch.setattr(inbound, "enqueue", lambda *given, **more: tries.append(1) or enqueue(*given, **more))
    start(park, HEAR)
    add_settings(park, "service", max_queued=1)
    with serving(park, workers=False):
        telegram.say(2, "a"), telegram.say(2, "b", document={"file_id": telegram.file(b"x")})
        wait_until(lambda: len(tries) > 3 and "queued runs" in account_status(park, "telegram")["error"])
        runs_of(park)[0].stop()
        wait_until(lambda: is_quiet(park, telegram))
    assert [text for *_, text in said(park)] == ["a", "b"]
    assert telegram.calls["getFile"] == 1 and accepted(park)[1][2].files[0].path.read_bytes() == b"x"


def test_only_paired_or_listed_senders_start_runs(park, telegram):
    start(park, HEAR)
    code = pairing_code(park, "telegram")["message"]
    with serving(park, workers=False):
        telegram.say(7, "hello", document={"file_id": telegram.file(b"x")})
        telegram.say(7, "/pair WRONG")
        telegram.say(7, "in a group", chat=-50)
        wait_until(lambda: is_quiet(park, telegram))
        assert not (telegram.sent or telegram.calls["getFile"] or said(park))
        assert account_status(park, "telegram")["refused"] == "7"
        telegram.say(7, code.lower()), telegram.say(7, "paired")
        wait_until(lambda: is_quiet(park, telegram))
        telegram.say(8, code), telegram.say(8, "too late"), telegram.say(2, "listed", chat=-50)
        wait_until(lambda: is_quiet(park, telegram))
        unpair_sender(park, "telegram", "7")
        telegram.say(7, "unpaired")
        wait_until(lambda: is_quiet(park, telegram))
    assert said(park) == [("telegram:7", "heard", "paired"), ("telegram:-50", "heard", "listed")]
    assert telegram.texts() == ["Paired."]
    with pytest.raises(AgentParkError, match="is listed under"):
        unpair_sender(park, "telegram", "2")


def test_a_chat_chooses_a_receiver_by_name_and_keeps_it(park, telegram):
    def receiver(name, more=""):
        return f"{name} = ChannelReceiver(channel='telegram', poll_timeout_seconds=1, {more})"

    def chat(*lines):
        with serving(park, workers=False):
            for line in lines:
                telegram.say(*line)
                wait_until(lambda: is_quiet(park, telegram))

    start(park, receiver("help", "active=True"), receiver("sales"), receiver("night", "auto_start=False"))
    chat((2, "a"), (2, "/Sales@park_bot b"), (3, "/night c"))
    assert control_node(park, "flow", "night", "start")["state"] == "armed"
    chat((2, "d"), (3, "／night"), (3, "e"))
    control_node(park, "flow", "sales", "stop")
    chat((2, "f"))
    heard = [f"{node} {text}" for _, node, text in said(park)]
    assert heard == ["help a", "sales b", "help /night c", "sales d", "night e"]
    assert telegram.texts("3") == ["You are talking to /night."] and "/help /night" in telegram.texts("2")[0]


def test_telegram_forwards_text_data_files_and_images(park, telegram):
    start(park, HEAR)
    sizes = [{"file_id": telegram.file(content)} for content in (b"thumbnail", picture())]
    telegram.faults["getUpdates"] = [refused(409, "Conflict"), (502, b"<html>")]
    telegram.deliver({"message": {"message_id": 1, "chat": {"id": 2}}})  # from nobody, as in a channel
    telegram.say(2, new_chat_title="No content")
    telegram.say(2, caption="看这个", photo=sizes)
    telegram.say(2, document={"file_id": telegram.file(b"a,b"), "file_name": "../../.env"})
    telegram.say(2, location={"latitude": 1.5, "longitude": 2})
    telegram.say(2, video={"file_id": "over-20-MB"})
    with serving(park, workers=False):
        wait_until(lambda: is_quiet(park, telegram))
    photo, document, place = (input for *_, input in accepted(park))
    assert photo.text == "看这个" and (photo.files[0].kind, photo.files[0].path.read_bytes()) == ("image", picture())
    assert photo.meta == {"channel": "telegram", "chat": "2", "sender": "2", "sender_name": "User 2"}
    assert document.files[0].path.is_relative_to(park.memories / "uploads")
    assert place.data == {"location": {"latitude": 1.5, "longitude": 2}}
    assert "file is too big" in telegram.texts()[0]


def test_weixin_logs_in_decrypts_media_and_recovers_from_an_expired_login(park, weixin):
    start(park, "heard = ChannelReceiver(channel='openclaw-weixin')")
    weixin.scans = ["expired", "scaned_but_redirect", "need_verifycode", "scaned"]
    key, person = bytes(range(16)), Person("9999", " 1234\n")
    raw, of_hex = ({"aes_key": b64encode(spelling).decode()} for spelling in (key, key.hex().encode()))
    items = [
        {"type": 2, "image_item": {"media": weixin.media(b"hex key", key), "aeskey": key.hex()}},
        {"type": 2, "image_item": {"media": weixin.media(b"plain", None)}},
        {"type": 4, "file_item": {"media": weixin.media(b"0123456789abcdef", key) | of_hex, "file_name": "报告.pdf"}},
        {"type": 5, "video_item": {"media": weixin.media(b"raw key", key) | raw}},
        {"type": 3, "voice_item": {"media": weixin.media(b"silk", key), "text": "spoken"}},
    ]
    with serving(park, workers=False):
        wait_until(lambda: "channels login weixin" in account_status(park, "weixin")["error"])
        status = person.logs_in(park, "weixin")
        assert len(set(person.codes)) == 2 and status["senders"] == [{"id": weixin.owner, "approver": False}]
        weixin.say("stranger@im.wechat", "let me in")
        weixin.say(weixin.owner, "the bot's own echo", type=2)
        weixin.say(weixin.owner, "你好", *items)
        wait_until(lambda: accepted(park))
        weixin.expired = True
        wait_until(lambda: "expired" in account_status(park, "weixin")["error"])
        Person().logs_in(park, "weixin")
        Store.of(park).chats.set_state("weixin", cursor="")  # so all comes again
        weixin.say(weixin.owner, "again")
        wait_until(lambda: len(accepted(park)) > 1 and is_quiet(park))
    (conversation, _, first), (*_, second) = accepted(park)
    assert (conversation, first.text, second.text) == (f"weixin:{weixin.owner}", "你好\nspoken", "again")
    assert [file.path.read_bytes() for file in first.files] == [b"hex key", b"plain", b"0123456789abcdef", b"raw key"]
    assert first.files[2].name == "报告.pdf" and weixin.token.encode() not in stored(park)


def test_weixin_keeps_its_login_until_a_new_one_succeeds_and_a_silent_poll_is_normal(park, weixin):
    weixin.scans = ["binded_redirect"]
    with pytest.raises(AgentParkError, match="bound elsewhere"):
        Person().logs_in(park, "weixin")
    Person().logs_in(park, "weixin")
    weixin.scans = ["binded_redirect", "expired", "verify_code_blocked", "expired"]
    Person().logs_in(park, "weixin")
    with pytest.raises(AgentParkError, match="3 QR codes expired"):
        Person().logs_in(park, "weixin")
    weixin.hold_seconds = 60
    assert asyncio.run(open_channel(park, "weixin").poll("at0", 0.2)) == ([], "at0")
    log_out(park, "weixin")
    assert not account_status(park, "weixin")["logged_in"]


def test_namesakes_in_two_graphs_share_one_bot(park, telegram):
    start(park, HEAR, name="shop"), start(park, HEAR, name="desk")
    for text in ("which?", "/shop_heard a", "/desk_heard b"):
        telegram.say(2, text)
    with serving(park, workers=False):
        wait_until(lambda: is_quiet(park, telegram))
    assert [text for graph in ("shop", "desk") for *_, text in said(park, graph)] == ["a", "b"]
    assert "/shop_heard" in telegram.texts()[0]


def test_a_plugins_channel_receives_asks_and_reports_a_failure(park):
    (folder := park.root / "plugins/drop/channels").mkdir(parents=True)
    (folder.parent / "plugin.toml").touch()
    manual = (Path(__file__).parents[2] / "docs/extending.md").read_text("utf-8")
    (folder / "drop.py").write_text(textwrap.dedent(manual.partition("channels/drop.py\n")[2].partition("```")[0]))
    add_settings(park, "channels.drop", allow="ann", pace_seconds=0)
    cells = ("name = Ask(Echo(heard, prefix='Who says '))", "assert name.text != 'nobody', 'a private cause'")
    start(park, "heard = ChannelReceiver(channel='drop')", *cells, "ChannelSender(name, sender_name='Bot')")
    (inbox := park.root / "in.txt").touch(), (outbox := park.root / "out.txt").touch()

    def exchange(line, replies):
        inbox.write_text(f"{inbox.read_text()}{line}\n")
        wait_until(lambda: outbox.read_text().count("\n") == replies)

    with serving(park):
        exchange("ann: hi", 1), exchange("eve: Eve", 1), exchange("ann: Ann", 2)
        exchange("ann: ho", 3), exchange("ann: nobody", 5)
    lines = outbox.read_text().splitlines()
    assert lines[:3] == ["ann: Who says hi", "ann: Bot: Ann", "ann: Who says ho"]
    assert "Sorry, that failed" in lines[4] and "private" not in outbox.read_text()
