import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentpark import Agent, Graph
from agentpark.testing import Call, ScriptedModel

CHECKOUT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def examples(park):
    for folder in ("workspaces", "nodes", "functions"):
        shutil.copytree(CHECKOUT / folder, park.root / folder, dirs_exist_ok=True)


def run_example(name, input, script, **options):
    with ScriptedModel(script) as model:
        model.install()
        return Graph.load(name).run(input, **options), model.requests


def test_every_notebook_passes_marimo_check(park):
    command = [sys.executable, "-m", "marimo", "check", "--strict", *park.workspaces.glob("*.py")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "text", ["Rain is due.", "A long line. " * 2000, "明天下雨.记得带伞"], ids=["short", "long", "zh"]
)
def test_summarise_takes_text_and_remembers_none(text):
    run_example("summarise", "An earlier text.", ["Earlier."])
    run, (request,) = run_example("summarise", text, ["Rain."])
    assert run.result.text == "Rain."
    assert [message["content"] for message in request.messages[1:]] == [text]


def test_summarise_reads_a_typed_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my notes.txt").write_bytes(b"\xef\xbb\xbfBuy milk.\r\n")
    run, (request,) = run_example("summarise", "my notes.txt", ["Milk."])
    assert run.status == "done" and "Buy milk." in request.text


def test_a_visitor_reads_no_file_by_typing_its_path(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("Private.")
    assert "Private." not in run_example("summarise", str(notes), ["Hm."], conversation="visitor-1")[1][0].text
    assert "Private." in run_example("summarise", notes, ["Hm."], conversation="visitor-1")[1][0].text  # attached
    run, requests = run_example("index_folder", str(tmp_path), [], conversation="visitor-1")
    assert "only for the owner" in str(run.error) and not requests


@pytest.mark.parametrize(("typed", "complaint"), [("notse.txt", "no file at notse.txt"), (" ", "nothing to summarise")])
def test_summarise_invents_nothing(typed, complaint):
    run, requests = run_example("summarise", typed, [])
    assert complaint in str(run.error) and not requests


def test_the_writer_revises_until_the_critic_is_content():
    run, requests = run_example("write_and_critique", "A haiku", ["v1", "Too long.", "v2", "Ready."])
    assert run.result.text == "v2"
    assert all(piece in requests[2].text for piece in ("A haiku", "v1", "Too long."))


def test_the_writer_stops_after_three_rounds():
    run, _ = run_example("write_and_critique", "A haiku", ["v1", "no", "v2", "no", "v3", "no", "v4"])
    assert run.result.text == "v4"


@pytest.mark.parametrize(("kind", "taken", "skipped"), [("bug", "report", "reply"), ("question", "reply", "report")])
def test_triage_saves_only_what_is_approved(park, kind, taken, skipped):
    run, _ = run_example("triage", "Help", [f'{{"kind": "{kind}"}}', "A draft"])
    assert (run.status, run[taken].status, run[skipped].status) == ("waiting", "done", "skipped")
    assert not (park.root / "out").exists()
    assert run.answer(True).wait().status == "done"
    assert [file.read_text().strip() for file in (park.root / "out/triage").iterdir()] == ["A draft"]


def test_triage_drops_spam():
    run, _ = run_example("triage", "Buy now", ['{"kind": "spam"}'])
    assert (run.status, run["saved"].status) == ("done", "skipped")


def test_a_folder_is_indexed_in_name_order(park, tmp_path):
    notes = tmp_path / "notes"
    notes.mkdir()
    for name, text in {"b.TXT": "bees", "a.md": "ants", ".hidden.md": "no", "c.png": "no"}.items():
        (notes / name).write_text(text)
    run, _ = run_example("index_folder", str(notes), lambda request: "Ants." if "ants" in request.text else "Bees.")
    assert run.status == "done", run.error
    (index,) = (park.root / "out/indexes").iterdir()
    assert index.read_text().splitlines() == ["# Index of notes", "", "- **a.md**: Ants.", "- **b.TXT**: Bees."]


def results_of(*calls):
    with ScriptedModel([calls, "ok"]) as model:
        model.install()
        Agent("go", tools=["calculate", "current_time", "list_files", "read_file"])
    return model.requests[1].tool_results


def test_calculate_is_exact_bounded_and_only_arithmetic():
    sums = ["0.1 + 0.2", "-(2 ** 64)", "1 / 3", "9 ** 9 ** 9", "1 / 0", "abs(1)"]
    results = results_of(*(Call("calculate", {"expression": text}) for text in sums), Call("current_time"))
    assert results[:3] == ["0.3", "-18446744073709551616", "about 0.333333333333333"]
    assert all(result.startswith("[failed]") for result in results[3:6])
    assert "(UTC" in results[6]


def test_reading_stays_in_the_working_folder(park):
    (park.root / "a.txt").write_text("one\ntwo\nthree")
    (park.root / ".env").write_text("X=1")
    (park.root.parent / "outside.txt").write_text("private")
    refused = [Call("read_file", {"path": path}) for path in (".env", "../outside.txt", "memories/anything")]
    line, listing, *rest = results_of(
        Call("read_file", {"path": "a.txt", "first_line": 2, "lines": 1}), Call("list_files"), *refused
    )
    assert line == "two" and "a.txt" in listing and ".env" not in listing
    assert all("off limits" in result for result in rest)
