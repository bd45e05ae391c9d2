import io
import os
import subprocess
import sys
import threading

import pytest
from rich.console import Console

from agentpark import UsageError
from agentpark.cli import main
from agentpark.cli.markdown import MarkdownStream
from agentpark.service.companion import tell_companion
from agentpark.testing import Call, Say
from tests.capabilities.helpers import write
from tests.cli.commands import COMMAND, cli, start
from tests.notebooks import notebook_source, write_graph
from tests.system import wait_until

SHOUT = notebook_source("text = Trigger('a')", "loud = Append(text, text='!')")


def test_a_graph_is_checked_and_shown_but_not_run_before_it_is_saved(park, scripted):
    source = notebook_source("a = Echo('x')", setup=f"open({str(park.root / 'ran')!r}, 'w')")
    tries = [source.replace("'x'", "'x', prefx=''"), source + "# \x1b[2K", source]
    calls = [Call("write_graph", {"graph": "new", "source": each}) for each in tries]
    model = scripted([Call("write_graph", {"graph": "../new", "source": source}), *calls, "Saved."])
    run = tell_companion(park, "Write one.").wait()
    said = [request.tool_results[0] for request in model.requests[1:]]
    assert "cannot be a graph's name" in said[0] and "Did you mean 'prefix'" in said[1] and "invisible" in said[2]
    assert run.requests[0].message.text == source and park.graph_ids() == []
    assert run.answer("approve").wait().status == "done"
    assert (park.workspaces / "new.py").read_text() == source and not (park.root / "ran").exists()


@pytest.mark.parametrize(("reply", "said"), [("reject", "refused"), ("approve", "has changed since")])
def test_neither_a_refused_graph_nor_an_outdated_one_replaces_yours(park, scripted, reply, said):
    write_graph("a = Echo('old')")
    model = scripted([Call("write_graph", {"graph": "flow", "source": SHOUT}), "Oh."])
    run = tell_companion(park, "Change it.").wait()
    assert "-    a = Echo('old')" in run.requests[0].message.text
    mine = write_graph("a = Echo('mine')").path
    run.answer(reply).wait()
    assert said in model.requests[1].tool_results[0] and "mine" in mine.read_text()


def test_it_has_its_own_settings(park, scripted):
    model = scripted([[Call("list_graphs"), Call("read_graph", {"graph": "flow"})], "Oui."])
    write("workspaces/flow.py", SHOUT)
    write("agentpark.toml", '[companion]\nsystem_prompt = "Speak French."\ntools = ["fetch_url"]\n')
    assert tell_companion(park, "Hi").wait()["companion"].text == "Oui."
    first, second = model.requests
    assert "Speak French." in first.system and "fetch_url" in first.tools and "read_file" not in first.tools
    assert second.tool_results == ['{"flow": "text (Trigger), loud (Append)"}', SHOUT]
    write("agentpark.toml", "[companion]\nprovder = 'x'\n")
    with pytest.raises(UsageError, match=r"agentpark\.toml.*Did you mean 'provider'"):
        tell_companion(park, "Hi")


def test_one_message_without_a_terminal(park, scripted, capfd):
    write("workspaces/flow.py", SHOUT)
    scripted(["**Hi**", Call("run_graph", {"graph": "flow"})])
    assert main(["chat", "--message", "Hello"]) == 0 and capfd.readouterr().out == "**Hi**\n"
    assert main(["chat", "--message", "Run it"]) == 3 and "agentpark answer" in capfd.readouterr().err


def test_streamed_markdown_is_printed_once_and_carries_no_escape_codes(monkeypatch):
    import pyte

    monkeypatch.setattr("agentpark.cli.markdown._REDRAW_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    lines = "\n".join(f"code{n}\n" for n in range(12))
    text = f"# Top\n\n**bold** <tag> \x1b]0;a\x07 <http://a/%1b%5d0;b%07> &#x202e;\n\n```\n{lines}```\n\nEnd"
    out = io.StringIO()
    stream = MarkdownStream(Console(file=out, force_terminal=True, width=60, height=10))
    for at in range(0, len(text), 5):
        stream.put(text[at : at + 5], at)
        stream.draw()
    stream.finish()
    screen = pyte.Screen(60, 80)
    pyte.Stream(screen).feed(out.getvalue().replace("\n", "\r\n"))
    words = " ".join(screen.display).split()
    assert [words.count(word) for word in ("Top", "bold", "<tag>", "code0", "code11", "End")] == [1] * 6
    assert not any(code in out.getvalue() for code in ("\x1b]", "\x07", "\u202e"))


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pty.")
def test_a_whole_talk_in_a_terminal(park, scripted):
    import pexpect

    held = threading.Event()
    save, run = Call("write_graph", {"graph": "shout", "source": SHOUT}), Call("run_graph", {"graph": "shout"})
    model = scripted(["**Hello** Ada", Say("Once upon a time, far away", gate=held), save, run, "Ran", "A", "B"])
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    chat = pexpect.spawn(
        COMMAND[0], [*COMMAND[1:], "chat"], env=env, encoding="utf-8", timeout=60, dimensions=(40, 100)
    )

    def enter(keys, expected):
        chat.expect_exact("you>")
        chat.send(f"{keys}\r")
        chat.expect_exact(expected)

    try:
        enter("am Ada\x01I ", "\x1b[1mHello")
        enter("A story", "Once upon")
        chat.sendintr()
        chat.expect_exact("Stopped.")
        wait_until(model.requests[1].disconnected.is_set)
        enter("Write and run it", "loud = Append")
        chat.expect_exact("approve / reject>")
        assert park.graph_ids() == []
        chat.sendline("y")
        chat.expect_exact("always / reject>")
        chat.sendline("y")
        chat.expect_exact("3 model calls")
        enter("/restart", "Restarted.")
        enter("Again", "1 model call")
        enter("/clear", "Forgot")
        enter("Fresh", "1 model call")
        chat.expect_exact("you>")
        chat.sendeof()
        chat.expect(pexpect.EOF)
        assert chat.wait() == 0
    finally:
        held.set()
        chat.close(force=True)
    assert model.requests[0].text == "I am Ada" and model.requests[4].tool_results == ["a!"]
    assert "I am Ada" in str(model.requests[5].messages) and len(model.requests[6].messages) == 2


def test_another_process_carries_a_turn_through_the_approval_of_a_graph_that_it_runs(park, scripted):
    write_graph("text = Trigger('a')", "check = Approval(text)", "loud = Append(check.approved, text='!')")
    model = scripted([Call("run_graph", {"graph": "flow", "input": "go"}), "Ran."])
    run = tell_companion(park, "Run it").wait()
    assert run.answer("approve").wait().requests[0].message.text == "go"
    wait_until(lambda: run.record.owner is None)
    assert cli("answer", run.id, "approve").stdout == "Ran.\n"
    assert model.requests[1].tool_results == ["go!"]


def test_the_server_runs_for_as_long_as_the_chat(park):
    import httpx

    from agentpark.sidecar.network import running_sidecar

    with start("chat", "--serve", stdin=subprocess.PIPE) as chat:
        url = wait_until(lambda: running_sidecar(park))["url"]
        assert httpx.get(f"{url.rstrip('/')}/health", trust_env=False, timeout=30).status_code == 200
        chat.communicate(b"/exit\n", timeout=60)
    assert chat.returncode == 0 and not running_sidecar(park)
