import os
import shutil
import threading
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from agentpark import ConsoleCommand, Echo, Map, Message, Park, Run, StoreError, UsageError, node, open_run
from agentpark.cli import main
from agentpark.service.triggers import start_graph
from agentpark.store import Store
from agentpark.store.memory import MemoryKey
from agentpark.store.pruning import TABLES
from agentpark.store.sqlite import SqliteDatabase
from tests.cluster import servers
from tests.flows import graph_of, marks, output_of
from tests.system import free_port, wait_until

LARGE = "large " * 100_000


def sql(database, statement):
    with psycopg.connect(database, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def test_the_default_loads_none_of_it():
    code = """
        import sys, agentpark.cli, agentpark.service.host
        Echo("a")
        agentpark.service.host.Host(agentpark.Park.find())
        words = ("psycopg", "temporalio", "boto", "store.cluster", "service.cluster")
        print([name for name in sys.modules if any(word in name for word in words)])
    """
    assert output_of(code) == "[]"


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.text("a'\\%?;$-\0\uffff01é\U0001f600"), st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False), st.binary()
)
@example("\uffff0", -1, float("inf"), b"'\\")
def test_values_stay_values(on_postgres, park, text, number, real, body):
    row = Store.of(park)._database.row("SELECT ?1, 0 -?2 * 0 + ?2, ?3, ?4, '?%', ?5", (text, number, real, body, None))
    assert row == (text, number, real, body, "?%", None)


def test_an_owner_that_was_evicted_writes_nothing_more_and_starts_nothing(on_postgres, park, database):
    other, started, began, lost = Store(park), [], threading.Event(), threading.Event()

    @node(effect="paid")
    def think() -> str:
        began.set()
        lost.wait(30)
        return "too late"

    @node
    def act(text: str) -> None:
        started.append(text)

    with pytest.raises(StoreError), Run("contested", id="1") as run:
        act(think())
        began.wait(30)
        other.cluster.owners.evict(other.runs.by_key(run.key).owner)
        other.runs.claim(run.key)
        lost.set()
    assert (started, sql(database, "SELECT count(*) FROM steps WHERE status = 'done'")) == ([], [(0,)])
    assert sql(database, "SELECT status, owner FROM runs") == [("running", other.cluster.owners.me)]
    assert Echo("a new session, for other runs").text
    other.close()


def test_a_process_that_stalls_in_a_write_holds_nobody_up_and_leaves_nothing(park, database):
    servers.join(park.root, database, heartbeat_seconds=2)
    stalled, other = Store.of(park), Store(park)

    def stall():
        stalled.access.add_device("half done", "a")
        other.access.add_device("the next in turn", "b")

    with pytest.raises(StoreError, match="cannot be used"):
        stalled.write(stall)
    assert sql(database, "SELECT name FROM devices") == [("the next in turn",)]
    other.close()


def test_an_errand_that_is_over_cannot_take_a_run_or_end_its_turn(on_postgres, park):
    store = Store.of(park)
    key, handovers = store.runs.create("g", "main", "notebook", own=False).key, store.cluster.handovers
    handovers.begin([(key, "workflow", "lane")])
    assert [handovers.take(key, errand) for errand in (1.0, 2.0, 1.0)] == [True, True, False]
    handovers.rest(key, 1.0)
    assert len(handovers.active()) == 1
    handovers.rest(key, 2.0)
    assert (handovers.active(), handovers.take(key, 3.0)) == ([], False)


def test_a_failed_transaction_leaves_nothing_and_only_changes_count_as_revisions(on_postgres, park):
    store, other = Store.of(park), Store(park)
    before = store.revision()
    with pytest.raises(StoreError, match="nonsense"):
        store.write(lambda: (store.runs.create("g", "main", "script"), store._database.execute("nonsense")))
    other.runs.ask_to_stop(404)
    assert (store.runs.newest(), store.revision()) == ([], before)
    store.access.add_device("mine", "a")
    assert (own := store.revision())[0] == before[0] and own != before
    other.access.add_device("theirs", "b")
    assert store.revision()[0] != before[0]
    other.close()


def test_a_newer_store_is_refused(on_postgres, park, database):
    Store.of(park).close()
    sql(database, "UPDATE store_state SET version = 999")
    with pytest.raises(StoreError, match="newer AgentPark"):
        Echo("a")


@pytest.mark.parametrize(
    ("address", "error", "said"),
    [
        ("postgresql://me:hunter22@127.0.0.1/park", UsageError, "belongs in the park's .env"),
        ("postgresql://me:hunter22/x@127.0.0.1/park", UsageError, "belongs in the park's .env"),
        ("postgres:/me:hunter22@", UsageError, "write it as postgresql://"),
        ("postgresql://me@127.0.0.1:{closed}/park", StoreError, "Check that it is running"),
    ],
)
def test_a_wrong_address_is_explained_and_never_falls_back_to_sqlite(park, address, error, said):
    servers.join(park.root, address.format(closed=free_port()))
    with pytest.raises(error, match=said) as raised:
        Echo("a")
    assert "hunter22" not in str(raised.value) and not list(park.memories.iterdir())


def test_a_command_does_not_inherit_the_password(on_postgres, monkeypatch):
    monkeypatch.setenv("AGENTPARK_DATABASE_PASSWORD", "hunter22")
    assert ConsoleCommand("echo ${#AGENTPARK_DATABASE_PASSWORD}").text.strip() == "0"


def test_a_run_of_a_graph_that_asks_for_a_queue_is_left_to_its_workers(park, database):
    servers.join(park.root, database, queues={"flow": "desktop"})
    graph = graph_of("t = Trigger('')", "a = counted(t)")
    runs = [graph.start("x", id="one", budget=1) for _ in range(2)]
    assert [(run.id, run.status, run.record.owner) for run in runs] == [("one", "queued", None)] * 2
    (worker := Store(park)).runs.claim(runs[0].key)
    worker.close()
    wait_until(lambda: runs[0].status == "interrupted")
    assert runs[0].is_under_way  # so that whoever follows it waits for the next worker
    assert runs[0].stop().status == "cancelled"
    assert (graph.start("x", id="one").status, marks()) == ("queued", [])


@pytest.mark.parametrize("shelf", ["folder", "s3"])
def test_files_and_large_messages_reach_another_machine(park, database, tmp_path, request, shelf):
    there, kept, where = Park.find(tmp_path / "there"), tmp_path / "shared", {}
    there.root.mkdir()
    if shelf == "s3":
        url, bucket = request.getfixturevalue("s3")
        kept, where = bucket / "team", {"files": "s3://park/team/", "s3_endpoint": url}
    for root in (park.root, there.root):
        servers.join(root, database, **where)
    report, hidden = park.root / "report.bin", park.root / ".env"
    hidden.write_text("")
    contents = [os.urandom(9_000_000), b"the same name, later"]  # S3 takes the first in parts
    for number, content in enumerate(contents):
        report.write_bytes(content)
        with Run("making", id=str(number)):
            Echo(Message(*Message.of(LARGE).parts, *Message.of([report, hidden]).parts), name="made")
        assert open_run(str(number))["made"].files[0].path == report

    shutil.copy(report, there.root)
    for number, content in enumerate(contents):
        made = open_run(str(number), there)["made"]
        assert LARGE in made.text and made.files[0].path.is_relative_to(there.root)
        assert (made.files[0].path.read_bytes(), made.files[0].path.name) == (content, "report.bin")
    assert len(list(kept.glob("files/*"))) == 2 and list(kept.glob("payloads/*/*.json"))

    Store.of(there).close()
    if shelf == "s3":
        request.getfixturevalue("monkeypatch").setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    else:
        shutil.rmtree(kept)
    with pytest.raises(StoreError, match="cannot be used"):
        open_run("0", there)["made"]


def test_one_command_moves_a_park_with_all_that_it_holds(park, database, tmp_path, capsys):
    graph = graph_of(
        "t = Trigger('')", "c = Clock('x', hours=1)", "a = Approval(counted(t))", "b = counted(a.approved)"
    )
    start_graph(park, "flow")
    waiting = graph.run(LARGE, node="t").id
    with Run("many", id="many"):
        Map([f"it's \\ 100% {number}?\0" for number in range(250)], body=Echo, name="m")
    store = Store.of(park)
    store.memory.save_turn(key := MemoryKey("flow", "main", "agent"), 1, "agent", [("user", Message.of("hello"))])
    store.access.add_device("phone", "its key")
    last = (busy := Store(park)).runs.create("pruned", "main", "script").key
    command = ["cluster", "move", database, "--files", str(tmp_path / "shared")]

    assert main(command) == 1 and "is running" in capsys.readouterr().err
    busy.close()
    old = SqliteDatabase(park.memories / "agentpark.db")
    old.change("DELETE FROM runs WHERE key = ?", (last,))
    assert main(command) == 1 and "same folder on every machine" in capsys.readouterr().err
    assert not (park.root / "cluster.toml").exists()
    (tmp_path / "shared").mkdir()
    assert main(command) == 0 and "Moved 2 runs" in capsys.readouterr().err

    store = Store.of(park)
    for table in TABLES:
        assert set(store._database.rows(f"SELECT * FROM {table}")) == set(old.rows(f"SELECT * FROM {table}"))
    with pytest.raises(StoreError, match="moved to PostgreSQL"):
        old.change("DELETE FROM runs")
    old.close()
    shutil.rmtree(park.memories)
    assert open_run(waiting).answer(True).wait()["b"].text == LARGE and len(marks()) == 2
    assert store.runs.create("new", "main", "script").key == last + 1
    store.memory.save_turn(key, 2, "agent", [("user", Message.of("again"))])
    assert [row.message.text for row in store.memory.newest(key, 5)] == ["hello", "again"]

    assert main(command) == 1 and "a cluster already" in capsys.readouterr().err
    (second := Path(tmp_path, "second")).mkdir()
    assert main([*command, "--park", str(second)]) == 1 and "holds a park already" in capsys.readouterr().err
