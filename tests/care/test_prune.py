import json
import os
import time

import pytest

from agentpark import Echo, Message, Run, open_run
from agentpark.service.care import prune
from agentpark.store import Store
from agentpark.store.memory import MemoryKey
from agentpark.store.pruning import Pruning
from tests.notebooks import write_graph

AGE = 40 * 86_400


@pytest.fixture(autouse=True)
def store(park, monkeypatch):
    monkeypatch.setattr(prune, "GRACE_SECONDS", 0)
    return Store.of(park)


def grow_old(store):
    store._database.change("UPDATE runs SET ended = ended - ?", (AGE,))
    for path in store.park.memories.glob("[gou]*/**/*"):
        os.utime(path, (time.time() - AGE,) * 2)


def test_old_runs_go_with_their_files_and_what_is_needed_stays(park, store, command, scripted):
    def made(name):
        (file := park.memories / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text("x")
        return file

    names = "generated/old one.png", "uploads/ab12/a.pdf", "output/1.txt", "generated/shared.png"
    old, upload, output, shared = map(made, names)
    told, wired, unknown = map(made, ("generated/told.png", "generated/wired.png", "generated/mine.png"))
    flow = write_graph(
        "text = Trigger('')", "said = Echo(text)", "more = Append(said, text='!')", f"x = {str(wired)!r}"
    )
    gone = flow.run(f"{old} and {upload}, {output}. {shared} {told} {wired} " + "large " * 60_000, id="gone")
    shot = made(f"generated/screenshots/{gone.key}/1.png")
    store.memory.pin(MemoryKey("flow", "main", "said"), flow.run(f"{shared} " + "pinned " * 60_000, id="pinned").key)
    flow.run("visitor", id="visitor", conversation="visitor")
    flow.run("reused", id="reused")
    flow.run(node="more", id="also gone")
    write_graph("check = Approval('x' * 500)", name="asks").run(id="waits")
    scripted()
    chat = write_graph("text = Trigger('')", "reply = Agent(text)", name="chat")
    chat.run(said := f"See {told} " + "word " * 100, id="first turn")
    chat.run("Thanks", id="last turn")
    grow_old(store)
    flow.run("reused", id="recent")
    tokens = command("usage", "--json")

    assert (
        json.loads(command("prune", "--json"))["runs"]
        == json.loads(command("prune", "--keep=0", "--days=41", "--json"))["runs"]
        == []
    )
    assert json.loads(command("prune", "--keep=0", "--graph=chat", "--dry-run", "--json"))["runs"] == ["first turn"]
    planned = json.loads(command("prune", "--keep=0", "--dry-run", "--json"))
    assert old.exists() and open_run("gone")["said"].text
    assert json.loads(command("prune", "--keep=0", "--json")) == planned and planned["bytes"] > 360_000
    assert planned["runs"] == ["gone", "reused", "also gone", "first turn"]
    assert not any(file.exists() for file in (old, upload.parent, output, shot.parent))
    assert all(file.exists() for file in (shared, told, wired, unknown))
    assert len(list(park.memories.glob("payloads/*/*"))) == 2 and open_run("pinned")["said"].text.endswith("pinned ")
    assert store.memory.newest(MemoryKey("chat", "main", "reply"), 9)[0].message.text == said
    assert open_run("waits").answer(True).wait()["check"].text == "x" * 500 and command("usage", "--json") == tokens
    assert "at least 1" in command("prune", "--days=0", code=2)


def test_a_result_that_a_later_run_reused_stays_and_an_eval_goes(park, store, command, scripted, tmp_path):
    scripted()
    flow = write_graph("text = Trigger('')", "reply = Agent(text)", "more = Append(reply, text='!')")
    flow.run("source", id="source")
    (tmp_path / "cases.csv").write_text("input\nA case")
    command("eval", "flow", tmp_path / "cases.csv")
    grow_old(store)
    flow.run(node="more", id="reuses")
    flow.run("newest")
    assert [id[:5] for id in json.loads(command("prune", "--keep=0", "--json"))["runs"]] == ["eval-"]
    assert [shelf.key.conversation for shelf in store.recall.shelves()] == ["main"]


@pytest.mark.parametrize("size", [1000, 300_000])
def test_content_that_is_written_again_during_a_prune_is_not_lost(store, command, monkeypatch, size):
    def echo(id, text):
        with Run("script", id=id):
            said = Echo(text)
        return said

    early, late = "e" * size, "l" * size
    echo("a", early), echo("b", late), echo("last", "x")
    grow_old(store)
    set_aside = Pruning.set_aside

    def among_writers(self, digests):
        echo("early", early)  # found unused already, and not yet set aside
        ref = store.payloads.put_message(Message.of(early))
        set_aside(self, digests)
        assert store.payloads.get_message(ref).text == early
        echo("late", late)

    monkeypatch.setattr(Pruning, "set_aside", among_writers)
    assert json.loads(command("prune", "--keep=0", "--json"))["runs"] == ["a", "b"]
    assert (open_run("early")["said"].text, open_run("late")["said"].text) == (early, late)
    assert not store._database.rows("SELECT 1 FROM payloads WHERE hash LIKE 'old-%'")
