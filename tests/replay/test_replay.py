import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentpark import Agent, Append, Graph, Park, Run
from agentpark.service.forks import retry_from
from agentpark.service.replay.files import record_run
from agentpark.service.replay.replay import replay_graph
from agentpark.store import Store
from agentpark.testing import Call, Fail, ScriptedModel
from tests.capabilities.helpers import mock, set_servers
from tests.flows import graph_of, marks

SECRET = "sk-hunter2hunter2"
CELLS = (
    "topic = Trigger('')",
    '''
    def look_up(word: str) -> str:
        """Finds a word."""
        return mark(f"found {word}")
    ''',
    "draft = Agent(topic, system_prompt='Be brief.', tools=[look_up])",
    "each = Map(draft.text.split(), body=lambda word: Agent(word), concurrency=3)",
    "again = Loop(draft, body=lambda text: Append(text, text='!'), count=2)",
    "inner = Subgraph(again, graph='inner')",
    "check = Approval(inner, question='Save it?')",
    "saved = SaveFile(check.approved, file_path='out', file_name='a.txt')",
)


def answer(request):
    if not request.tools:
        return request.messages[-1]["content"].upper()
    return "one two three" if request.tool_results else Call("look_up", {"word": SECRET})


@pytest.fixture
def recording(park):
    """Of a run with most kinds of step. Its model is gone afterwards."""
    (park.root / ".env").write_text(f"MY_TOKEN={SECRET}\n")
    graph_of("start = Trigger('')", "paid = counted(start)", name="inner")
    with ScriptedModel(answer) as model:
        provider = model.install()
        run = graph_of(*CELLS).run(f"Sails\n  ü: {SECRET}").answer(True, text="edited").wait()
    assert run.status == "done", run.error
    provider.unlink()
    shutil.rmtree(park.root / "out")
    (park.root / "marks").unlink()
    return record_run(park, run.id)


def test_a_run_replays_elsewhere_without_models_secrets_or_effects(park, recording, tmp_path, command):
    text = recording.read_text("utf-8")
    assert "hunter2" not in text and str(park.root) not in text and "Be brief." in text and len(text) < 6000
    assert command("test") == f"passed  {recording.stem}\n"
    assert not marks() and not (park.root / "out").exists() and len(Store.of(park).runs.newest()) == 1

    clone = shutil.copytree(park.root, tmp_path / "clone", ignore=shutil.ignore_patterns("memories", ".env"))
    (clone / "recordings" / recording.name).write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert json.loads(command("test", "--json", "--park", clone))[0]["status"] == "passed"


def test_the_first_difference_is_named(park, recording, command):
    for old, new, path, what in [
        ("Finds a word.", "Finds words.", "draft/turn", "request"),
        ("text='!'", "text='?'", "again/0/Append", "settings"),
        (".split()", ".split()[:2]", "each", "inputs"),
        ("saved = ", "kept = ", "kept", "step"),
        (CELLS[-1], "pass", "saved", "step"),
        ("Be brief.", "Be long.", "draft", "settings"),
    ]:
        graph_of(*(cell.replace(old, new) for cell in CELLS))
        difference = replay_graph(park, recording).difference
        assert (difference.path, difference.what) == (path, what), str(difference)
    assert '-system_prompt: "Be brief."\n+system_prompt: "Be long."' in command("test", recording.stem, code=1)
    graph_of(*CELLS, "question = Approval(saved)", "more = ConsoleCommand(command='echo > made')")
    assert "is new" in command("test", code=1)
    assert not marks() and not (park.root / "made").exists() and not (park.root / "out").exists()


def test_history_last_results_and_failures_are_part_of_a_recording(park, scripted):
    model = scripted(["Hi Ada", "Ada", Fail(400, "No."), "unused"])
    graph = graph_of("start = Trigger('x')", "rules = counted(start)", "chat = Agent(start, system_prompt=rules)")
    runs = [graph.run("I am Ada"), graph.run("Who am I?", node="chat"), graph.run("Again", node="chat")]
    assert [run.status for run in runs] == ["done", "done", "failed"]
    files = [record_run(park, run.id) for run in runs]
    Agent("uses the last reply")
    replays = [replay_graph(park, file) for file in files]
    assert [replay.difference for replay in replays] == [None] * 3 and len(model.requests) == 4
    assert replays[1]["chat"].text == "Ada" and "I am Ada" in files[1].read_text("utf-8")


def test_a_changed_function_shows_in_its_output(park):
    cells = "@node(effect='pure')\ndef size(text: str) -> int:\n    return len(text)", "n = size('abc')"
    file = record_run(park, graph_of(*cells).run().id)
    graph_of(cells[0] + " + 1", cells[1])
    difference = replay_graph(park, file).difference
    assert (difference.path, difference.what) == ("n", "outcome") and "4" in str(difference)


@pytest.mark.parametrize(
    ("name", "script"),
    [("write_and_critique", ["v1", "Too long.", "v2", "Ready."]), ("triage", ['{"kind": "spam"}'])],
)
def test_the_examples_replay(park, scripted, name, script):
    shutil.copy(Path(__file__).parents[2] / "workspaces" / f"{name}.py", park.workspaces)
    scripted(script)
    assert replay_graph(park, record_run(park, Graph.load(name).run("A haiku").id)).difference is None


def test_mistakes_are_explained(park, command):
    assert "agentpark record" in command("test", code=2)
    run = graph_of("check = Approval('x')").run()
    assert "is waiting" in command("record", run.id, code=2)
    file = Path(command("record", run.answer(False).wait().id).strip())
    assert "--replace" in command("record", run.id, code=2)
    for text in ("", "a: [", "a: &a [1]\nb: *a", file.read_text().replace("status: done", "status: fine")):
        file.write_text(text)
        assert "is not a recording" in command("test", code=1)


def test_the_pytest_fixture_replays_graphs_and_scripts(park, recording, scripted, monkeypatch):
    scripted(["Io"])
    with Run("moons") as run:
        moon = Agent("Name a moon.")
        Append(moon, text="!")
    record_run(Park.find(), run.id, park.root / "recordings" / "moons.yaml")
    (park.root / "test_mine.py").write_text(f"""
from agentpark import Agent, Append

def test_graph(replay):
    assert replay("{recording.stem}")["draft"].text == "one two three"

def test_script(replay):
    with replay.script("moons"):
        moon = Agent("Name a moon.")
        Append(moon, text="!")
    assert moon.text == "Io"

def test_changed(replay):
    with replay.script("moons"):
        moon = Agent("Name a planet.")
""")
    monkeypatch.delenv("AGENTPARK_HOME")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # the others are slow to load
    words = [sys.executable, "-m", "pytest", "-q", "-p", "agentpark", "test_mine.py"]
    output = subprocess.run(words, cwd=park.root, capture_output=True, text=True).stdout
    assert "1 failed, 2 passed" in output and "moon differs in its inputs" in output, output


def test_servers_gates_questions_timeouts_and_forks_replay(park, scripted):
    set_servers(m=mock())
    calls = [Call("m__pid"), Call("run_command", {"command": "echo ran >> marks"}), Call("ask_user", {"question": "?"})]
    scripted([*calls, "not JSON", '{"kind": "bug"}'])
    graph = graph_of(
        "size = mo.ui.slider(1, 9, value=1)",
        "tick = Clock('tick', days=1)",
        "from pydantic import BaseModel\nclass Kind(BaseModel):\n    kind: str",
        "sort = Agent(tick, mcp_servers=['m'], tools=['run_command', 'ask_user'], output=Kind)",
        "way = Switch(sort, on=sort.data.kind, cases={'bug': 'bug'})",
        "bug = Append(way['bug'], text='!' * size.value)",
        "other = Echo(way['default'])",
        "@node(effect='paid')\nasync def hang():\n    await asyncio.sleep(99)",
        "slow = Loop('x', body=lambda _: hang(), count=1, timeout=0.2)",
        "caught = Response(slow.failed, text='late')",
    )
    run = graph.run(set={"size": 3}).answer(True).wait().answer("Yes").wait()
    assert (run.status, run["bug"].text[-4:], run["caught"].text, marks()) == ("done", "}!!!", "late", ["ran"])
    retried = retry_from(park, run.id, "bug").start().wait()
    set_servers(m={"command": "is-not-installed"})
    for each in (run, retried):
        replay = replay_graph(park, record_run(park, each.id))
        assert replay.difference is None, str(replay.difference)
    assert marks() == ["ran"]


def test_keys_that_the_park_does_not_know_are_masked_too(park, scripted):
    pasted = "sk-" + "0f" * 16
    scripted([Call("settings"), "Done."])
    tool = "def settings() -> str:\n    'Gives them.'\n    return 'postgres://admin:made-up-99@db.example/x'"
    run = graph_of(tool, "start = Trigger('')", "reply = Agent(start, tools=[settings])").run(f'Use "{pasted}"')
    text = (file := record_run(park, run.id)).read_text("utf-8")
    assert pasted not in text and "made-up-99" not in text and "@db.example/x" in text
    assert replay_graph(park, file).difference is None
