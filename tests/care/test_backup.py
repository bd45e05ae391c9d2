import json
import os
import shutil
import threading
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from agentpark import Append, Echo, Message, Park, Run, open_run
from agentpark.core.confine import OffLimits, confine
from agentpark.core.message import Resource, Text
from agentpark.service.devices import owner_token
from agentpark.service.triggers import start_graph
from agentpark.store import Store
from agentpark.store.access import Remote
from tests.flows import graph_of, marks, touch
from tests.notebooks import write_graph
from tests.sidecar.server import serving
from tests.system import wait_until

LARGE = "page " * 100_000


def ids(park):
    return {run.id for run in Store.of(park).runs.newest(limit=1000)}


def contents(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_a_backup_taken_among_writers_makes_a_working_park(park, command, tmp_path):
    graph_of("text = Trigger('')", "paid = counted('once')", "check = Approval(text, after=paid)").run(LARGE, id="asks")
    (script := park.skills / "run.sh").write_text("true")
    script.chmod(0o755)
    for name in ("data/table.csv", "env/pyvenv.cfg", ".git/HEAD"):
        (park.root / name).parent.mkdir()
        (park.root / name).touch()
    (park.root / "data" / "loop").symlink_to(park.root)
    command("backup", park.root / "earlier.zip")
    stop = threading.Event()

    def write():
        while not stop.is_set():
            with Run("busy"):
                Append(os.urandom(200).hex(), text="!")

    (writer := threading.Thread(target=write)).start()
    try:
        wait_until(lambda: len(ids(park)) > 3)
        file = command("backup").strip()
    finally:
        stop.set()
        writer.join()
    command("restore", file, tmp_path / "new")
    new = Park.find(tmp_path / "new")
    runs = [open_run(id, new) for id in ids(new) - {"asks"}]
    assert len(runs) >= 3 and all(len(run["Append"].text) == 401 for run in runs if run.status == "done")
    assert open_run("asks", new).answer(True).wait()["check"].text == LARGE and marks() == ["once"]
    assert os.access(new.skills / "run.sh", os.X_OK) and (new.root / "data" / "table.csv").exists()
    assert not {"backups", "earlier.zip", "env", ".git", "loop"} & {path.name for path in new.root.rglob("*")}


def test_secrets_go_in_only_when_asked_for(park, command, tmp_path):
    (park.root / ".env").write_text("MY_KEY=hunter2hunter2\n")
    write_graph("hook = Webhook()")
    start_graph(park, "flow")
    store = Store.of(park)
    store.access.add_remote(Remote("far", "Far", "http://far.invalid", "remote-token"))
    store.access.add_share("app", 5, "share-secret")
    secrets = ["hunter2", "remote-token", "share-secret", owner_token(park), store.triggers.of("flow")["hook"].token]
    for options, expected in (((), []), (("--secrets",), secrets)):
        file = Path(command("backup", tmp_path, *options).strip())
        everything = b"".join(contents(file).values())
        assert [secret for secret in secrets if secret.encode() in everything] == expected
    with pytest.raises(OffLimits):  # to an agent's file tools
        confine(park, park.root, command("backup").strip())
    assert os.name == "nt" or file.stat().st_mode & 0o077 == 0
    command("restore", file, tmp_path / "new")
    assert Store.of(Park.find(tmp_path / "new")).access.remotes() and (tmp_path / "new" / ".env").exists()


def test_a_served_park_is_turned_back_and_nothing_repeats_unasked(park, command):
    slow = "@node(effect='paid')\nasync def slow(name: str) -> str:\n    mark(name)\n"
    slow += "    while not os.path.exists(in_park(name)):\n        await asyncio.sleep(0.01)\n    return name"
    graph_of(slow, "name = Trigger('')", "waited = slow(name)", "after = counted('after')", name="slow")
    write_graph("hook = Webhook()", "said = Echo('old')")
    start_graph(park, "flow")
    store = Store.of(park)
    token, device = store.triggers.of("flow")["hook"].token, store.access.add_device("Lost phone", "key")
    with serving(park) as server:
        first, boot = server.run("flow")["id"], server.get("/health")["boot"]
        midway = server.run("slow", input="go", wait=0)["id"]
        wait_until(lambda: "go" in marks())
        file = command("backup").strip()
        touch("go")
        assert server.rest(midway)["status"] == "done"
        write_graph("hook = Webhook()", "said = Echo('new')")
        store.access.remove_device(device.id)
        later = server.run("slow", input="never", wait=0)["id"]
        wait_until(lambda: "never" in marks())
        last_key = store.runs.get(later).key

        done = json.loads(command("restore", file, "--json"))
        assert (done["stopped"], done["paused"], ids(park)) == ([later], [midway], {first, midway})
        wait_until(lambda: server.output.count("AgentPark is at") == 2)
        assert server.client().get("/health").json()["boot"] != boot
        again = server.run("flow")
        assert again["nodes"]["said"]["text"] == "old" and store.runs.get(again["id"]).key > last_key
        wait_until(lambda: store.runs.get(midway).status == "waiting")
        assert marks().count("go") == 1
    assert command("resume", midway) == "after\n"
    assert not store.access.devices() and store.triggers.of("flow")["hook"].token == token
    command("restore", done["before"])
    assert later in ids(park) and "new" in (park.workspaces / "flow.py").read_text()


def test_a_damaged_store_is_restored_and_a_damaged_backup_changes_nothing(park, command, tmp_path):
    write_graph("said = Echo('x')").run(id="kept")
    good, bad = Path(command("backup").strip()), tmp_path / "bad.zip"
    assert "exists" in command("backup", good, code=2)
    held = contents(good)
    write_graph("said = Echo('edited')")
    for change, complaint in [
        ({"../outside.py": b""}, "outside.py"),
        ({".git/hooks/pre-commit": b""}, "pre-commit"),
        ({"memories/agentpark.db": b"x" * 5000}, "is damaged"),
        ({"agentpark-backup.json": b'{"backup": 99}'}, "newer"),
    ]:
        with zipfile.ZipFile(bad, "w") as archive:
            for name, content in (held | change).items():
                archive.writestr(name, content)
        assert complaint in command("restore", bad, code=2)
    bad.write_bytes(good.read_bytes()[:-50])
    assert "Nothing was changed" in command("restore", bad, code=2)
    assert "edited" in (park.workspaces / "flow.py").read_text() and ids(park) == {"kept"}

    Store.of(park).close()
    (park.memories / "agentpark.db").write_bytes(b"x" * 5000)
    assert Path(json.loads(command("restore", good, "--json"))["damaged"]).read_bytes() == b"x" * 5000
    assert open_run("kept")["said"].text == "x"


def test_attachments_follow_a_restore_into_another_folder(park, command, tmp_path):
    inside, outside = park.memories / "uploads" / "é 1.png", tmp_path / "outside.png"
    inside.parent.mkdir()
    for file in (inside, outside):
        file.write_bytes(b"picture")
    # The store keeps a part in one of several ways, by its size.
    files = [Resource(str(inside), "image", name="n" * size) for size in (0, 1000, 300_000)]
    with Run("pictures", id="old"):
        Echo(Message(Text(str(inside)), *files, Resource.of(outside)))
    command("restore", command("backup", tmp_path).strip(), tmp_path / "new")
    shutil.rmtree(inside.parent)
    restored = open_run("old", Park.find(tmp_path / "new"))["Echo"]
    assert [Path(file).read_bytes() for file in restored.files] == [b"picture"] * 4
    assert Path(restored.files[-1]) == outside and str(inside) in restored.text


def test_a_restore_neither_turns_a_schedule_back_nor_sends_old_notifications(park, command, monkeypatch):
    monkeypatch.setattr("agentpark.store.outbox.couriers", [])
    write_graph("same = Clock('x', hours=1)", "changed = Clock('x', hours=1)")
    start_graph(park, "flow")
    store = Store.of(park)
    store.outbox.add("once", ["bot:chat"], "text", text="Sent after the backup")
    before, file = store.triggers.of("flow"), command("backup").strip()
    assert store.outbox.heads()
    for name, trigger in before.items():
        settings = trigger.settings | ({"hours": 2} if name == "changed" else {})
        store.triggers.save(replace(trigger, next=trigger.next + 7200, fired=2, settings=settings))
    command("restore", file)
    now = store.triggers.of("flow")
    assert (now["same"].next, now["same"].fired) == (before["same"].next + 7200, 2)
    assert now["changed"] == before["changed"] and not store.outbox.heads()


@pytest.mark.parametrize("words", [["backup"], ["restore", "any.zip"]])
def test_a_park_on_postgresql_is_sent_to_pg_dump(park, command, words):
    (park.root / "cluster.toml").write_text("")
    assert "pg_dump" in command(*words, code=2)
