import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from agentpark import Graph, UsageError
from agentpark.service.apps import export_app, export_page, list_apps
from agentpark.testing import Call, ScriptedModel
from tests.notebooks import write_graph

APPS = Path(__file__).parents[2] / "apps"


def test_an_app_keeps_working_when_all_that_it_used_is_gone(park):
    (park.nodes / "shout.py").write_text(
        '"""Loud."""\nfrom __future__ import annotations\nfrom agentpark import node\nfrom marks import MARK\n'
        "@node(effect='pure')\ndef shout(text: str) -> str:\n    return text.upper() + MARK\n"
    )
    (park.functions / "tools.py").write_text("def secret_number() -> int:\n    return 42\n")
    (park.workspaces / "marks.py").write_text('MARK = """!\n"""\n')
    write_graph("start = Trigger()", "loud = shout(start)", setup="from agentpark.nodes import shout", name="inner")
    write_graph(
        "import marks, json\nword = Trigger(json.dumps(marks.MARK))",
        "sub = Subgraph(word, graph='inner')",
        "answer = Agent(sub, tools=['secret_number'])",
    )
    app = export_app(park, "flow")
    sys.modules.pop("marks")
    for folder in (park.nodes, park.functions, park.workspaces):
        shutil.rmtree(folder)
    with ScriptedModel([Call("secret_number"), "done"]) as model:
        model.install()
        run = Graph.load(app).run("hi")
    assert (run.status, run["sub"].text, run["answer"].text) == ("done", "HI!\n", "done")
    assert model.requests[-1].messages[-1]["content"] == "42"
    assert list_apps(park) == ["flow"]
    done = subprocess.run([sys.executable, "-m", "marimo", "check", "--strict", app, APPS], capture_output=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ("a = Subgraph(graph='in' + 'ner')", "the sub-graph `'in' \\+ 'ner'`"),
        ("a = Subgraph(graph='flow')", "uses itself"),
        ("a = Agent('x', tools=['nope'])", "no tool named 'nope'"),
        ("from agentpark import Graph\nGraph.load('x')", "what `Graph` looks up"),
        ("key = 'sk-test-12345678'", "holds a secret"),
    ],
)
def test_what_cannot_be_carried_is_refused_by_name(park, cell, reason):
    (park.root / ".env").write_text("DEMO_API_KEY=sk-test-12345678")
    write_graph(cell)
    with pytest.raises(UsageError, match=reason):
        export_app(park, "flow")
    assert list_apps(park) == []


def test_a_replaced_app_is_kept_in_the_trash(park):
    write_graph("a = Echo('x')")
    (park.apps / "flow.py").write_text("by hand")
    export_app(park, "flow")
    assert [path.read_text() for path in park.memories.glob("trash/*/apps/flow.py")] == ["by hand"]


def test_the_example_apps_run(park):
    with ScriptedModel(["Hello.", "Friday suits."]) as model:
        model.install()
        assert Graph.load(APPS / "assistant.py").run("Hi", node="assistant")["assistant"].text == "Hello."
        run = Graph.load(APPS / "reply_writer.py").run(set={"tone": "firm"})
        assert "a firm reply" in model.requests[-1].messages[0]["content"]
        assert run.answer(True).wait().status == "done"
    assert [path.read_text().strip() for path in (park.root / "out/replies").iterdir()] == ["Friday suits."]


def test_a_run_becomes_one_inert_page_without_secrets(park, page):
    graph = write_graph("text = Trigger()", f"open({str(park.root / 'ran')!r}, 'a').write('x')", "out = Echo(text)")
    with pytest.raises(UsageError, match="no finished run"):
        export_page(park, "flow")
    graph.run("hello sk-test-12345678 </script><script>document.title = 'ran'</script><!--")
    (park.root / ".env").write_text("DEMO_API_KEY=sk-test-12345678")
    file = export_page(park, "flow")
    assert (park.root / "ran").read_text() == "x"
    assert "sk-test" not in file.read_text(encoding="utf-8")
    page.goto(file.as_uri())
    expect(page.locator("agentpark-card").last).to_contain_text("hello ‹secret DEMO_API_KEY›")
    assert page.title() == "flow"
    expect(page.get_by_role("button", name="Run", exact=True)).to_have_count(0)
