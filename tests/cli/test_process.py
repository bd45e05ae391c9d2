"""What takes a real process: pipes, signals and terminals."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading

import pexpect
import pytest

from agentpark import open_run
from agentpark.testing import Say, ScriptedModel
from tests.cli.commands import COMMAND, cli, pids_in, start
from tests.notebooks import write_graph
from tests.system import is_gone, wait_until

ECHO = ("topic = Trigger('default')", "said = Echo(topic)")


def in_terminal(*words):
    env = os.environ | {"TERM": "xterm"}
    return pexpect.spawn(COMMAND[0], [*COMMAND[1:], *words], encoding="utf-8", timeout=60, env=env)


def test_stdin_piped_empty_slow_or_silent():
    write_graph(*ECHO)
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert cli("run", "flow", input="月\n".encode(), env=narrow).stdout == "月\n"
    assert cli("run", "flow").stdout == "default\n"
    with start("run", "flow", stdin=subprocess.PIPE) as silent:
        assert silent.stdout.read() == b"default\n"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shows who writes to a pipe.")
def test_a_slow_command_before_the_pipe_is_waited_for(tmp_path):
    write_graph(*ECHO)
    slow = "until grep -qs . log; do sleep 0.05; done; echo late"
    line = f"({slow}) | {shlex.join(COMMAND)} run flow 2>log"
    assert subprocess.check_output(line, shell=True, cwd=tmp_path) == b"late\n"


def test_json_is_alone_on_stdout_also_under_plain_python():
    graph = write_graph(*ECHO, "import os\nprint('noise', said.text)\nos.system('echo more')")
    done = subprocess.run([sys.executable, graph.path, "hi", "--json"], capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["nodes"]["said"]["text"]) == (0, "hi")
    assert "noise hi" in done.stderr and "more" in done.stderr


@pytest.mark.parametrize("in_setup", [False, True])
def test_plain_python_runs_a_notebook_that_defines_a_node(in_setup):
    shout = "@node\ndef shout(text: str):\n    return text.upper()"
    graph = write_graph("said = shout(Trigger('x'))", "" if in_setup else shout, setup=shout * in_setup)
    assert ("@app.function" in graph.path.read_text()) != in_setup
    done = subprocess.run([sys.executable, graph.path, "hi", "--json"], capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["nodes"]["said"]["text"]) == (0, "HI")


def test_the_answer_streams_into_a_pipe():
    write_graph("said = Agent('x')")
    gate = threading.Event()
    with ScriptedModel([Say("first second", chunk_size=5, gate=gate)]) as model:
        model.install()
        with start("run", "flow") as process:
            first = process.stdout.read(5)
            gate.set()
            assert (first, process.stdout.read(), process.wait()) == (b"first", b" second\n", 0)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_a_clean_stop(park, stop):
    write_graph("slow = ConsoleCommand(command='sleep 100 & echo $! > pids; wait')")
    with start("run", "flow", "--json") as process:
        (pid,) = pids_in(park.root / "pids", 1)
        process.send_signal(stop)
        out, err = process.communicate()
    assert (process.returncode, json.loads(out)["status"]) == (128 + stop, "cancelled")
    assert b"Traceback" not in err
    wait_until(lambda: is_gone(pid))


def test_a_terminal_streams_asks_and_shows_the_answer_once():
    write_graph("go = Approval('plan', question='Go?')", "said = Agent(go)", "saved = SaveFile(said, file_name='a')")
    gate = threading.Event()
    with ScriptedModel([Say("first [red]second\x1b]0;x\x07", chunk_size=5, gate=gate)]) as model:
        model.install()
        terminal = in_terminal("run", "flow")
        for reply in ("what", "y"):
            terminal.expect_exact("approve / reject> ")
            terminal.sendline(reply)
        terminal.expect_exact("first")
        gate.set()
        rest = terminal.read()
    assert terminal.wait() == 0
    assert rest.startswith(" [red]second") and rest.count("second") == 1 and "\x1b]" not in rest
    assert "saved: done" in rest and "1 model call" in rest


@pytest.mark.parametrize(("key", "code", "status"), [("c", 130, "cancelled"), ("d", 3, "waiting")])
def test_control_keys_at_a_question(key, code, status):
    write_graph("name = Ask('Who?')")
    terminal = in_terminal("run", "flow", "--id", "r")
    terminal.expect_exact("> ")
    terminal.sendcontrol(key)
    assert "Traceback" not in terminal.read()
    assert (terminal.wait(), open_run("r").status) == (code, status)
