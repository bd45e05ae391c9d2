import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import jedi
import psutil
from playwright.sync_api import expect

from agentpark.cli import main
from agentpark.nodes._registry import BUILT_IN
from agentpark.notebook import constructors
from agentpark.testing import ScriptedModel
from tests.notebooks import write_graph
from tests.system import free_port

ROOT = Path(__file__).parents[2]


def test_the_typed_constructors_are_fresh():
    assert constructors.FILE.read_text(encoding="utf-8") == constructors.render(), f"Run: {constructors.COMMAND}"


def test_jedi_completes_settings():
    script = jedi.Script("from agentpark import Agent\nx = 1\nAgent(x, sys", project=jedi.Project(ROOT))
    assert "system_prompt=" in [completion.name for completion in script.complete()]


def test_mypy_rejects_wrong_settings_and_takes_ports(tmp_path):
    lines = [
        "from agentpark import Agent, Approval, SaveFile",
        "a = Agent('x', system_promt='y')",
        "b = Agent('x', history='many')",
        "c = Approval(a, question=b, expires=60, after=[a, b.failed], name='c')",
        "SaveFile(c.approved, file_path='out').text.upper()",
    ]
    options = ["--cache-dir", tmp_path / "cache", "--follow-imports=silent", "--no-site-packages", "--config-file="]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "-c", "\n".join(lines)], cwd=ROOT, capture_output=True, text=True
    )
    assert [line.split(":")[1] for line in done.stdout.splitlines() if re.match(r"<string>:\d+: error", line)] == [
        "2",
        "3",
    ], done.stdout


@contextmanager
def serving(*words):
    port = free_port()
    command = [sys.executable, "-m", "agentpark", *words, "--port", str(port), "--no-browser", "--no-token"]
    process = psutil.Popen(command, stdin=subprocess.DEVNULL)
    try:
        with httpx.Client(transport=httpx.HTTPTransport(retries=9)) as client:
            client.get(f"http://127.0.0.1:{port}/health", timeout=60)
        yield f"http://127.0.0.1:{port}"
    finally:
        for each in [*process.children(recursive=True), process]:
            each.kill()
        process.wait()


def test_edit_starts_a_new_graph_with_cards_and_snippets_and_spends_nothing(park, page):
    (park.nodes / "shout.py").write_text("from agentpark import node\n@node\ndef shout(text): ...\n")
    with ScriptedModel([]) as model, serving("edit", "fresh") as url:
        model.install()
        with page.expect_request(lambda request: "marimo-session-id" in request.headers, timeout=60_000) as first:
            page.goto(url)
        expect(page.locator("agentpark-card")).to_have_count(2, timeout=60_000)
        session = {"marimo-session-id": first.value.headers["marimo-session-id"]}
        offered = httpx.get(f"{url}/api/documentation/snippets", headers=session, timeout=60).json()["snippets"]
    assert {snippet["title"] for snippet in offered} >= {f"AgentPark: {name}" for name in [*BUILT_IN, "shout"]}
    assert park.graph_ids() == ["fresh"]


def test_an_app_is_served_with_its_copies_and_without_its_code(park, page):
    (park.nodes / "shout.py").write_text(
        "from agentpark import node\n@node(effect='pure')\ndef shout(t): return 'LOUD'"
    )
    write_graph("loud = shout('x')  # private remark\nloud", setup="from agentpark.nodes import shout")
    assert main(["app", "export", "flow"]) == 0
    (park.nodes / "shout.py").unlink()
    with serving("app", "run", "flow") as url:
        page.goto(url)
        expect(page.locator("agentpark-card")).to_have_count(1, timeout=60_000)
        assert "private remark" not in page.content()


def test_the_assistant_app_chats(park, page):
    shutil.copy(ROOT / "apps/assistant.py", park.apps)
    with ScriptedModel(["Io and Europa."]) as model, serving("app", "run", "assistant") as url:
        model.install()
        page.goto(url)
        box = page.locator("agentpark-card textarea")
        box.fill("Two moons?", timeout=60_000)
        box.press("Enter")
        expect(page.locator("agentpark-card")).to_contain_text("Io and Europa.", timeout=60_000)
