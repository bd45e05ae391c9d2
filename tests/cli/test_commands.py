"""Each command, called in this process."""

import io
import json
import sys

import pytest

from agentpark import Echo, Run, open_run
from agentpark.cli import main
from agentpark.testing import Call, Fail, Say, ScriptedModel
from tests.notebooks import write_graph

ECHO = ("topic = Trigger('default')", "said = Echo(topic, prefix='> ')")
APPROVAL = ("draft = Trigger('v1')", "check = Approval(draft, question='Send?')", "sent = Echo(check.approved)")


@pytest.fixture
def call(capfd):
    def call(*words):
        code = main([str(word) for word in words])
        return code, *capfd.readouterr()

    return call


def test_the_answer_is_on_stdout_and_progress_on_stderr(call):
    write_graph(*ECHO)
    code, out, err = call("run", "flow", "[bold]hi[/] \x1b[2J\x1b]0;title\x07\x9b!")
    assert (code, out) == (0, "> [bold]hi[/] ]0;title!\n")
    assert "said: done" in err


def test_json_holds_no_number_that_other_parsers_refuse(call):
    write_graph("mean = Echo([1.5, float('nan'), float('inf')])")
    assert json.loads(call("run", "flow", "--json")[1])["nodes"]["mean"]["data"] == [1.5, None, None]


def test_a_file_or_stdin_reads_the_same_however_it_was_saved(call, tmp_path, monkeypatch):
    write_graph(*ECHO)
    saved = "\ufeffé\r\nb\r\n".encode()
    (tmp_path / "in.txt").write_bytes(saved)
    assert call("run", "flow", "--file", tmp_path / "in.txt")[1] == "> é\nb\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved)))
    assert call("run", "flow", "-")[1] == "> é\nb\n"


def test_attachments_values_and_a_start_node(call, tmp_path):
    write_graph("p = mo.ui.text('')", "topic = Trigger('x')", "said = Echo(topic, prefix=p.value)")
    (file := tmp_path / "a.png").write_bytes(b"png")
    assert call("run", "flow", "hi", "--attach", file, "--set", "p=a=", "--id", "r")[:2] == (0, "a=hi\n")
    assert [attached.path for attached in open_run("r")["said"].files] == [file]
    assert call("run", "flow", "direct", "--node", "said")[:2] == (0, "direct\n")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "flwo"], "Did you mean 'flow'"),
        (["run", "flow", "--file", "missing.txt"], "cannot be read"),
        (["run", "flow", "x", "--file", "a"], "not both"),
        (["run", "flow", "--set", "x"], "name=value"),
        (["run", "flow", "--attach", "missing.png"], "not a file"),
        (["run", "flow", "--park", "missing"], "agentpark init"),
        (["resume", "nope"], "no run 'nope'"),
        (["answer", "nope", "yes"], "no request 'nope'"),
        (["walk"], "No such command"),
    ],
)
def test_a_mistake_gets_one_message(call, words, said):
    write_graph(*ECHO)
    code, out, err = call(*words)
    assert (code, out) == (2, "")
    assert said in err


def test_a_failure_shows_the_users_frames_and_resumes_after_an_edit(call):
    cells = ["@node\ndef half(x: str):\n    return 1 / 0", "topic = Trigger('x')", "got = half(topic)"]
    write_graph(*cells)
    code, out, err = call("run", "flow", "--id", "r")
    assert (code, out) == (1, "")
    assert "return 1 / 0" in err and "agentpark resume r" in err and "engine" not in err
    write_graph(cells[0].replace("1 / 0", "'mended'"), *cells[1:])
    assert call("resume", "r")[0] == 1
    assert call("resume", "r", "--edited")[:2] == (0, "mended\n")


def test_a_waiting_run_is_listed_answered_and_carried_on(call):
    write_graph(*APPROVAL)
    code, out, err = call("run", "flow", "--id", "r")
    (request,) = json.loads(call("answer", "--json")[1])
    assert (code, out) == (3, "")
    assert f"agentpark answer {request['id']} approve" in err
    assert call("answer", "r", "maybe")[0] == 2
    assert call("answer", "r", "Yes", "--text", "v2")[:2] == (0, "v2\n")
    assert call("answer", request["id"], "no")[0] == 1
    assert json.loads(call("answer", "--json")[1]) == []


def test_stop_ends_a_waiting_run(call):
    write_graph(*APPROVAL)
    call("run", "flow", "--id", "r")
    assert call("stop", "r")[:2] == (0, "Run r: cancelled\n")


def test_runs_lists_newest_first(call):
    write_graph(*ECHO)
    call("run", "flow", "--id", "old")
    with Run("nightly", id="new"):
        Echo("x")

    def ids(*words):
        return [run["id"] for run in json.loads(call("runs", "--json", *words)[1])]

    assert (ids(), ids("--limit", 1), ids("--graph", "flow")) == (["new", "old"], ["new"], ["old"])
    assert "nightly" in call("runs")[1]
    assert "> default" in call("runs", "old")[1]
    assert "script" in call("resume", "new")[2]


def test_an_agent_retries_in_sight_and_answers_once(call):
    write_graph("topic = Trigger('x')", "said = Agent(topic)")
    with ScriptedModel([Fail(500), Say("A wrong start, cut short", cut=True, delay=0.1), "The answer."]) as model:
        model.install()
        code, out, err = call("run", "flow")
    assert (code, out) == (0, "The answer.\n")
    assert "scripted" in err and "Retry 1" in err and "tokens in" in err


def test_remarks_before_a_tool_call_stay_off_stdout(call):
    write_graph("def moons() -> int:\n    return 2", "said = Agent('x', tools=[moons])")
    with ScriptedModel([Say("Let me see.", calls=[Call("moons")]), "Two."]) as model:
        model.install()
        assert call("run", "flow")[:2] == (0, "Two.\n")


def test_init_never_overwrites_and_park_goes_anywhere(call, tmp_path):
    new = tmp_path / "new"
    assert call("init", new)[0] == 0
    (new / "providers/openai.toml").write_text("# mine")
    call("init", new)
    assert (new / "providers/openai.toml").read_text() == "# mine"
    assert ".env" in (new / ".gitignore").read_text()
    write_graph(*APPROVAL).path.rename(new / "workspaces/flow.py")
    assert f"agentpark --park {new} answer" in call("--park", new, "run", "flow")[2]
    assert "waiting" in call("runs", f"--park={new}")[1]
    assert call("runs")[1] == ""


def test_nodes_and_outline(call, park):
    (park.nodes / "bad.py").write_text("print('noise')\n1 / 0")
    found = json.loads(call("nodes", "--json")[1])
    assert "SaveFile" in [kind["name"] for kind in found["nodes"]]
    assert "bad.py:2: ZeroDivisionError" in call("nodes")[1]
    write_graph(*APPROVAL)
    assert "<- check.approved" in call("outline", "flow")[1]
    assert len(json.loads(call("outline", "flow", "--json")[1])["edges"]) == 2
