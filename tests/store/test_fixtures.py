"""Every store that a version has written must open in every later one."""

import sqlite3
import zipfile
from contextlib import closing

import pytest

from agentpark import Park, open_run
from agentpark.service.triggers import started_graphs
from agentpark.store import Store
from agentpark.store.memory import MemoryKey
from agentpark.store.migrations import MIGRATIONS
from tests.store.make_fixture import FIXTURES, LARGE, NO_SECRET

STATES = {"done": "done", "guest": "done", "large": "done"} | {s: s for s in ("failed", "waiting", "interrupted")}


def schema(park):
    Store.of(park)
    with closing(sqlite3.connect(park.memories / "agentpark.db")) as database:
        names = database.execute("SELECT type, name FROM sqlite_master").fetchall()
        return {
            name: sorted(row[1:] for row in database.execute(f"PRAGMA {kind}_info({name})")) for kind, name in names
        }


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_an_old_store_opens_whole_and_its_runs_go_on(version, tmp_path):
    with zipfile.ZipFile(FIXTURES / f"store-{version}.zip") as archive:
        archive.extractall(tmp_path / "old")
    park = Park.find(tmp_path / "old")
    advice = "Add a migration or, if the schema is unreleased, run `python -m tests.store.make_fixture`."
    assert schema(park) == schema(Park.find(tmp_path / "new")), advice

    store = Store.of(park)
    runs = {id: open_run(id, park) for id in STATES}
    assert {run.id: run.status for run in store.runs.newest()} == STATES
    for run in runs.values():
        assert run.to_json()["nodes"] and store.events.after(run.key, 0) and run.plan.notebook.outline.nodes
        for step in store.steps.all(run.key):
            step.inputs(), step.settings(), step.outputs(), step.state()  # each raises if a payload is lost
    done, node = runs["done"], MemoryKey("chat", "main", "reply")
    assert (done["reply"].text, done.usage.calls, done.context["plan"]) == ("It is 42.", 2, {"steps": [1, 2]})
    assert runs["large"]["parts"].data == [LARGE, LARGE] and "HTTP 400" in str(runs["failed"].error)
    assert [row.role for row in store.memory.newest(node, 4, up_to=4)] == ["user", "assistant", "tool", "assistant"]
    assert store.recall.search("guest", [node._replace(conversation="guest")], 5)
    assert store.memory.pins("chat", "main") == {"reply": done.key} and store.allowances.has(node, "double")
    assert [len(graph["triggers"]) for graph in started_graphs(park)] == [2]
    assert store.coding.get("task").status == "ready" and store.queue.cause(done.key).trail == ("news",)
    assert store.access.device_with(NO_SECRET) and store.access.shares(secret=NO_SECRET) and store.access.remotes()
    assert store.chats.arrivals("telegram") and store.chats.senders("telegram") and store.outbox.heads()

    # There is no provider, so the draft can only come from the journal.
    assert runs["waiting"].answer(True).wait()["sent"].text == "A draft.!"
    assert runs["interrupted"].resume().wait()["second"].text == "kept"
