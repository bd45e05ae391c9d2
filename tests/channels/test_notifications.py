"""Word of runs that are done, failed or waiting, and the answers that come back."""

import json
import stat
import sys

import pytest

from agentpark import Echo, Run
from agentpark.core.errors import AgentParkError
from agentpark.service.channels import list_channels
from agentpark.service.doctor import diagnose
from agentpark.service.triggers import start_graph
from agentpark.store import Store
from tests.channels.chatting import Person, add_settings, is_quiet, serving
from tests.channels.services import refused
from tests.cli.commands import cli
from tests.media.vendors import HANG_UP
from tests.notebooks import write_graph
from tests.system import wait_until


def test_done_failed_and_waiting_reach_telegram_and_slack(park, telegram, slack):
    add_settings(park, "notify", to=["telegram", "telegram:1", "slack:#ops", "slack/hook"], graphs=["flow", "job"])
    flow = write_graph(
        "text = Trigger()",
        "assert text.text != 'bad', 'The <cause>'",
        "ok = Approval(text, notify=text.text != 'quiet' and None)",
    )
    failed, waiting = flow.run("bad"), flow.run("A draft")
    flow.run("quiet")
    write_graph("Trigger('unlisted')", name="other").run()
    wait_until(lambda: is_quiet(park))
    waiting.answer(True).wait()
    with Run("job"):
        Echo("a script")
    wait_until(lambda: is_quiet(park))
    for texts in (telegram.texts("1"), slack.texts("#ops"), slack.texts("hook")):
        assert sum("A draft" in text and waiting.id in text for text in texts) == 1
        assert [text.split(" (")[0] for text in texts[-2:]] == ["flow is done", "job is done"]
        assert not any("quiet" in text or "other" in text for text in texts)
    assert "Reply: /answer" in telegram.texts()[0] and "Run: agentpark answer" in slack.texts()[0]
    assert failed.status == "waiting"  # its approval is still open
    failed.answer(False).wait()
    wait_until(lambda: is_quiet(park))
    assert failed.id in telegram.texts()[-1] and "The <cause>" in telegram.texts()[-1]


def test_buttons_answer_only_for_approvers_and_only_once(park, telegram):
    flow = write_graph("text = Trigger()", "ok = Approval(text, question='Ship?', notify=['telegram', 'telegram:-9'])")
    with serving(park):
        run = flow.run("v1")
        wait_until(lambda: len(telegram.sent) == 2 and is_quiet(park))
        private, group = (dict(one) for one in sorted(telegram.sent, key=lambda one: one["chat"], reverse=True))

        def press(sender, message, label):
            id = telegram.press(sender, message, label)
            return wait_until(lambda: telegram.presses[id])

        assert "may not" in press(7, group, "Approve") and "--approver" in press(2, group, "Approve")
        assert "No such request" in press(1, private | {"chat": "3"}, "Approve")
        telegram.say(2, group["keyboard"][0]["callback_data"], chat=-9), telegram.say(2, "approve", chat=-9)
        wait_until(lambda: is_quiet(park, telegram))
        assert run.status == "waiting"
        other = flow.run("v2")  # keeps the bot listening
        assert press(1, group, "Approve") == "Answered." and "already answered" in press(1, private, "Reject")
        wait_until(lambda: run.status == "done" and not any(one["keyboard"] for one in telegram.sent[:2]))
        asked = wait_until(lambda: [one for one in telegram.sent if "v2" in one["text"] and one["chat"] == "1"])[0]
        telegram.say(1, asked["keyboard"][1]["callback_data"] + " Too risky")
        wait_until(lambda: other.status == "done" and is_quiet(park))
    assert run["ok"].approved.text == "v1" and other["ok"].rejected.message.meta["comment"] == "Too risky"


def test_delivery_is_retried_in_order_and_never_fails_a_run(park, telegram, caplog):
    add_settings(park, "notify", to=["telegram:2", "telegram:3", "weixin"], on="done")
    telegram.blocked.add("3")
    telegram.faults["sendMessage"] = [HANG_UP, refused(502, "Bad Gateway"), (500, b"<html>"), HANG_UP]
    for name in "ab":
        with Run(name) as run:
            Echo(name)
        assert run.status == "done"
    wait_until(lambda: is_quiet(park))
    assert [text[0] for text in telegram.texts()] == ["a", "b"]
    unsent = {letter["to"]: letter["error"] for letter in list_channels(park)["unsent"]}
    assert "blocked" in unsent["telegram:3"] and "weixin" in unsent and "channels retry" in caplog.text
    telegram.blocked.clear()
    assert cli("channels", "retry").returncode == 0
    assert [text[0] for text in telegram.texts("3")] == ["a", "b"]


def test_what_weixin_refused_goes_out_when_the_chat_writes(park, weixin):
    Person().logs_in(park, "weixin")
    write_graph("heard = ChannelReceiver()", name="bot")
    start_graph(park, "bot")
    with serving(park, workers=False):
        write_graph("ok = Approval('A draft', notify='weixin')").run()
        wait_until(lambda: any("(-2)" in letter["error"] for letter in list_channels(park)["unsent"]))
        weixin.say(weixin.owner, "hello")
        assert "A draft" in wait_until(weixin.texts)[0]


def test_a_wrong_notify_table_is_named_and_fails_no_run(park, caplog):
    add_settings(park, "notify", to="https://hooks.example/secret-path")
    with Run("job") as run:
        Echo("x")
    assert run.status == "done" and "[notify]" in caplog.text and "secret-path" not in caplog.text
    with pytest.raises(AgentParkError, match="URL is no address"):
        list_channels(park)


def test_a_command_sends_before_it_ends_and_the_service_sends_what_it_left(park, telegram):
    add_settings(park, "notify", to="telegram")
    write_graph("Trigger('x')")
    assert cli("run", "flow").returncode == 0 and len(telegram.sent) == 1
    telegram.faults["sendMessage"] = [refused(429, "Too Many Requests", retry_after=600)]
    done = cli("run", "flow")
    assert done.returncode == 0 and "kept for the next run" in done.stderr and len(telegram.sent) == 1
    assert Store.of(park).outbox.retry() == 1
    with serving(park, workers=False):
        wait_until(lambda: len(telegram.sent) == 2)


def test_logging_in_and_pairing_from_the_terminal(park, telegram, weixin):
    (park.root / ".env").unlink()
    wrong = cli("channels", "login", "telegram", input=b"4242:not-the-token\n")
    assert wrong.returncode and "token is wrong" in wrong.stderr and "not-the-token" not in wrong.stderr
    assert "@park_bot" in cli("channels", "login", "telegram", input=f"\ufeff{telegram.token}\r\n".encode()).stdout
    weixin.scans = ["need_verifycode", "scaned"]
    scanned = cli("channels", "login", "wechat", input=b"1234\n")
    assert "▀" in scanned.stdout and "weixin is logged in" in scanned.stdout
    assert cli("channels", "pair", "telegram", "9", "--approver").returncode == 0
    listed = cli("channels", "list", "--json").stdout
    accounts = {one["account"]: one for one in json.loads(listed)["channels"]}
    assert [name for name, one in accounts.items() if one["logged_in"]] == ["weixin", "telegram"]
    assert {"id": "9", "approver": True} in accounts["telegram"]["senders"] and "loopback" not in listed
    files = list((park.memories / ".channels").iterdir())
    assert len(files) == 2 and (
        sys.platform == "win32" or {stat.S_IMODE(one.stat().st_mode) for one in files} == {0o600}
    )


def test_start_and_doctor_say_what_keeps_a_channel_from_working(park, slack):
    add_settings(park, "notify", to=["slack", "slack/hook", "telgram:1"])
    add_settings(park, "channels.weixin", alow=[1])
    write_graph("heard = ChannelReceiver(channel='telegram')")
    assert "channels login telegram" in cli("start", "flow").stderr
    found = {check["name"]: check["detail"] for check in diagnose(park)["checks"] if check["status"] == "error"}
    expected = {"slack": "No chat is named", "telegram": "not logged in", "telgram": "telegram", "weixin": "alow"}
    assert [name for name in found if name.startswith("channel")] == [f"channel {name}" for name in expected]
    assert all(words in found[f"channel {name}"] for name, words in expected.items())
