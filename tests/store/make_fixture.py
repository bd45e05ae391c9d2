"""`python -m tests.store.make_fixture` writes fixtures/store-VERSION.zip: a park with rows in every table.

Run it when the newest entry of MIGRATIONS changes. The fixtures of released versions stay as they are.
"""

import getpass
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import closing
from pathlib import Path

from agentpark import Message, Park
from agentpark.core.addresses import Address
from agentpark.service.triggers import start_graph
from agentpark.store import Store
from agentpark.store.access import Remote
from agentpark.store.cluster.handovers import Handovers
from agentpark.store.coding import Task
from agentpark.store.memory import MemoryKey
from agentpark.store.migrations import MIGRATIONS
from agentpark.store.outbox import couriers
from agentpark.store.pruning import TABLES
from agentpark.store.queue import Cause
from agentpark.store.spending import Account
from agentpark.testing import Call, Fail, ScriptedModel
from tests.notebooks import write_graph

FIXTURES = Path(__file__).with_name("fixtures")
LARGE = "A long page, 很长. " * 20_000
NO_SECRET = "not-a-secret"


def add_runs(store):
    def double(number):
        return Call("double", {"number": number})

    with ScriptedModel([double(21), "It is 42.", "Hello, guest.", Fail(400, "No."), "A draft."]) as model:
        provider = model.install()
        tool = 'def double(number: int) -> int:\n    """Doubles it."""\n    return 2 * number'
        chat = write_graph("said = Trigger('')", tool, "reply = Agent(said, tools=[double])", name="chat")
        done = chat.run("Twice 21?", id="done")
        chat.run("Hello.", id="guest", conversation="guest")
        chat.run("Fail.", id="failed")
        cells = "topic = Trigger('')", "draft = Agent(topic)", "check = Approval(draft)"
        write_graph(*cells, "sent = Append(check.approved, text='!')", name="review").run("Sails", id="waiting")
    provider.unlink()
    large = write_graph("page = Trigger('')", "parts = Map([1, 2], body=lambda n: Append(page, text=''))", name="large")
    large.run(LARGE, id="large")
    crash = "@node(effect='pure')\ndef crash(text: str) -> str:\n    return os._exit(9) if os.getenv('CRASH') else text"
    write_graph(crash, "first = Echo('kept')", "second = crash(first)", setup="import os", name="cut")
    words = [sys.executable, "-m", "agentpark", "run", "cut", "--id", "interrupted"]
    subprocess.run(words, env=os.environ | {"CRASH": "1"}, stdin=subprocess.DEVNULL, capture_output=True)
    write_graph("tick = Clock('tick', days=1)", "hook = Webhook()", name="timed")
    start_graph(store.park, "timed")
    return done


def add_the_rest(store, run):
    node, later = MemoryKey("chat", "main", "reply"), time.time() + 600
    run.context["plan"] = {"steps": [1, 2]}
    store.memory.pin(node, run.key)
    store.memory.hold_inputs(node._replace(node="join"), run.key, [Message.of("held"), None])
    store.traces.mark([(run.key, run.record.ended)])
    store.allowances.add(node, "double")
    store.spending.renew(Account(run.key), 1)
    store.queue.set_cause(run.key, Cause(lane="timed", trail=("news",)))
    store.coding.save(task := Task("task", run.key, "code", "ready", "repo", "branch", "main", "codex"))
    store.coding.queue_for_slot(task, 0)
    store.access.add_device("Phone", NO_SECRET)
    store.access.add_code(NO_SECRET, later)
    store.access.add_share("chat", 10, NO_SECRET)
    store.access.add_remote(Remote("other", "Other", "http://other.invalid", NO_SECRET))
    store.chats.receive("telegram", "bot", "7", [("1", "chat", '{"text": "Hi"}')])
    store.chats.note(Address("telegram", "chat"), "", time.time())
    store.chats.pair("telegram", "owner", True)
    store.chats.add_code("telegram", NO_SECRET, False, later)
    store.chats.wait_for_turn("telegram", 1)
    couriers.clear()  # so that it stays unsent
    store.outbox.add("greeting", ["telegram:chat"], "text", text="Hello.")
    store._database.change("UPDATE triggers SET token = ?", (NO_SECRET,))
    Handovers(store._database).begin([(run.key, "workflow", "lane")])


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AGENTPARK_HOME"] = folder
        park = Park.find()
        os.environ["FOLDER_KEY"] = str(park.root)  # masked like a key, since a failure names its file
        park.secrets.refresh()
        park.workspaces.mkdir()
        store = Store.of(park)
        add_the_rest(store, add_runs(store))
        store.close()
        with closing(sqlite3.connect(park.memories / "agentpark.db")) as database:
            empty = [table for table in TABLES if not database.execute(f"SELECT 1 FROM {table}").fetchone()]
            database.execute("VACUUM")
        assert not empty, f"Give these tables a row in add_the_rest: {empty}"
        files = sorted([*park.workspaces.glob("*.py"), *park.memories.glob("*.db"), *park.memories.rglob("*.json")])
        for private in (park.root.name, sys.prefix, str(Path(__file__).parents[2]), f"/{getpass.getuser()}/"):
            assert not any(private.encode() in file.read_bytes() for file in files), f"It would hold {private}."
        with zipfile.ZipFile(
            fixture := FIXTURES / f"store-{len(MIGRATIONS)}.zip", "w", zipfile.ZIP_DEFLATED
        ) as archive:
            for file in files:
                archive.write(file, file.relative_to(park.root))
    print(fixture)


if __name__ == "__main__":
    main()
