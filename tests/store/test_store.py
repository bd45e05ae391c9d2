import sqlite3
import zlib
from contextlib import ExitStack, closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agentpark import Context, Echo, Map, Message, NodeFailed, Run, StoreError, node
from agentpark.store import Store, sqlite
from agentpark.store.migrations import MIGRATIONS
from tests.flows import graph_of, marks, python, stored_bytes, touch
from tests.system import wait_until

SECRET = 'not-a-real-"key"-0123'


def sql(park, statement):
    with closing(sqlite3.connect(park.memories / "agentpark.db", isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def test_a_message_is_stored_once_and_a_large_one_is_a_file(park):
    small, large = "small " * 100, "large " * 100_000
    with Run() as run:
        for text in (small, large):
            Echo(Echo(Echo(text)))
    assert sql(park, "SELECT body FROM payloads ORDER BY 1") == [(None,), (zlib.compress(f'"{small}"'.encode(), 1),)]
    assert len(list((park.memories / "payloads").rglob("*.json"))) == 1
    assert (run["Echo[5]"].text, sql(park, "PRAGMA journal_mode")) == (large, [("wal",)])


def test_a_missing_payload_file_is_named(park):
    with Run() as run:
        Echo("large " * 100_000)
    next((park.memories / "payloads").rglob("*.json")).unlink()
    with pytest.raises(StoreError, match="missing from the store"):
        run["Echo"]


def test_a_step_records_its_times_inputs_and_settings():
    with Run() as run:
        Echo("in", prefix=">")
    record = run["Echo"].record
    assert (record.inputs(), record.settings(), record.attempts) == ([Message.of("in")], {"prefix": ">"}, 1)
    assert run.record.created <= record.started <= record.ended <= run.record.ended


def test_a_runs_own_nodes_are_listed_past_many_inner_steps():
    with Run() as run:
        Map(range(450), body=Echo, name="m")
        names = [Echo("x", name=name).name for name in ("m", "m.x", "m0", "a")]
    assert list(run) == ["m", *names]


def test_a_newer_store_is_refused_untouched(park):
    sql(park, "PRAGMA user_version=999")
    before = stored_bytes()
    with pytest.raises(StoreError, match="newer AgentPark"):
        Echo("a")
    assert stored_bytes() == before


def test_a_file_that_is_no_database_is_explained(park):
    (park.memories / "agentpark.db").write_text("not a database " * 20)
    with pytest.raises(StoreError, match="move it away"):
        Echo("a")


def test_a_migration_keeps_the_data_and_is_all_or_nothing(park, monkeypatch):
    with Run("old", id="1"):
        Echo("kept")
    Store.of(park).close()
    change = "ALTER TABLE runs ADD COLUMN note TEXT DEFAULT 'a;b'"
    monkeypatch.setattr(sqlite, "MIGRATIONS", (*MIGRATIONS, f"{change}; nonsense"))
    with pytest.raises(StoreError):
        Store.of(park)
    monkeypatch.setattr(sqlite, "MIGRATIONS", (*MIGRATIONS, change))
    assert Run("old", id="1")["Echo"].text == "kept"
    assert (sql(park, "SELECT note FROM runs"), sql(park, "PRAGMA user_version")) == (
        [("a;b",)],
        [(len(MIGRATIONS) + 1,)],
    )


def test_several_processes_share_one_new_store(park):
    code = "until_file.function('ready')\nfor n in range(15):\n    Map(range(5), body=Echo)"
    with ExitStack() as stack:
        processes = [stack.enter_context(python(code)) for _ in range(4)]
        wait_until(lambda: len(marks()) == 4)
        touch("go")
        assert [process.wait(60) for process in processes] == [0] * 4
    assert sql(park, "SELECT status, count(*) FROM steps GROUP BY 1") == [("done", 4 * 15 * 6)]


def test_secrets_never_reach_the_store(park):
    (park.root / ".env").write_text(f"SERVICE='{SECRET}'\n")

    @node
    def leak(text: str, ctx: Context):
        for letter in text:
            ctx.stream(letter)
        ctx.notice(text)
        ctx.remember(seen=text)
        raise ValueError(text)

    with pytest.raises(NodeFailed), Run() as run:
        leak(Echo({"large": SECRET * 20_000, "key": SECRET}).data["key"])
        plain = Echo("a", prefix=SECRET)
    waiting = graph_of("t = Trigger('')", "a = Approval(t, question=t)", "b = counted(a)").run(SECRET)
    waiting.answer(True, comment=SECRET).wait()
    assert b"not-a-real" not in stored_bytes()
    assert "not-a-real" not in str([run.to_json(), *run.events(), waiting.to_json()])
    assert (plain.text, run["plain"].text, marks()) == (SECRET + "a", SECRET + "a", [SECRET])


def test_typed_text_cannot_pose_as_a_secrets_placeholder(monkeypatch):
    monkeypatch.setenv("DEMO_TOKEN", SECRET)
    typed = "‹secret DEMO_TOKEN›"
    run = graph_of("t = Trigger('')", "a = Approval(t)", "b = counted(a)").run(typed).answer(True).wait()
    assert (run.status, marks()) == ("done", [typed])


leaves = st.sampled_from(
    [None, 1.5, 12345678, -912345678, SECRET, "resource", "‹secret A›", "‹number 1›", "#", "\ud800"]
)
texts = st.text() | st.lists(leaves.map(str)).map("".join)
values = st.recursive(leaves | texts, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8)


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(value=values)
def test_any_value_reads_back_whole_and_stays_readable_when_masked(park, value):
    for name, secret in {"A": SECRET, "PIN": "12345678", "WORD": "resource"}.items():
        park.secrets.declare(name, secret)
    payloads = Store.of(park).payloads
    message = Message(*Message.of([value]).parts, *Message.of(park.root).parts)
    ref = payloads.put_message(message)
    assert payloads.get_message(ref, reveal=True).data == [value]
    masked = payloads.get_message(ref)
    assert "12345678" not in masked.text and "not-a-real" not in masked.text and masked.files == message.files
