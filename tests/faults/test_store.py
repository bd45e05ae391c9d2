"""A full disk, a locked or read-only store, and several processes on one park."""

import os
import resource
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import psutil
import pytest

from agentpark import Graph, StoreError, open_run
from agentpark.store import Store, close_all, sqlite
from tests.faults import campaign
from tests.faults.campaign import (
    chance_for,
    connect,
    either,
    expect_sound_store,
    finish,
    forked,
    size,
    wait_for_a_random_point,
)
from tests.faults.client import Client
from tests.faults.graphs import RandomGraph, Witness
from tests.flows import graph_of, marks
from tests.service.hosting import configure
from tests.sidecar.server import serving

pytestmark = pytest.mark.usefixtures("model")
UNLIMITED = resource.RLIM_INFINITY
SMALL_FILES = (40_000, UNLIMITED)  # room for the marks, and not for the store


def mount(*words):
    return subprocess.run(["mount", *words], capture_output=True).returncode == 0


@pytest.fixture
def own_disk(park):
    """Whether memories/ could be given a small disk of its own."""
    is_mounted = mount("-t", "tmpfs", "-o", "size=64m", "tmpfs", park.memories)
    yield is_mounted
    if is_mounted:
        close_all()
        subprocess.run(["umount", "--lazy", park.memories], check=True)


@contextmanager
def full(park, own_disk, pid):
    """Without a disk to fill, the process and its children may write no large file."""
    filler = park.memories / "filler"

    def limit(limits):
        with suppress(psutil.Error):
            for process in (parent := psutil.Process(pid), *parent.children()):
                with suppress(psutil.Error):
                    process.rlimit(resource.RLIMIT_FSIZE, limits)

    if own_disk:
        with connect(park) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # or the log's old pages would be room enough
        with suppress(OSError), filler.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 20))
    else:
        limit(SMALL_FILES)
    try:
        yield
    finally:
        filler.unlink() if own_disk else limit((UNLIMITED, UNLIMITED))


@contextmanager
def locked(park, *_):
    with connect(park) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


def impatiently(function, *args):
    sqlite.BUSY_SECONDS = 0.2
    return function(*args)


def carry_to_its_end(store, witness, graph, id):
    while not ((record := store.runs.find(id)) and record.ended):
        code, output = finish(*witness.next_command(graph, id))
        assert code in (0, 3), output


@pytest.mark.parametrize("fault", [full, locked])
def test_a_command_says_why_it_halts_and_loses_nothing(park, own_disk, fault, figures):
    store = Store.of(park)
    for number in range(size(2, 50)):
        chance, id, witness = chance_for(fault.__name__, number), f"r{number}", Witness(store)
        graph = RandomGraph(f"g{number}", chance, 4)
        graph.write()
        (park.root / "marks").write_text("")
        campaign.forget_output()
        with forked(impatiently, *witness.next_command(graph, id)) as process:
            wait_for_a_random_point(park, chance, process.is_alive)
            with fault(park, own_disk and number % 2 == 0, process.pid):
                process.join(campaign.PATIENCE)
        said = campaign.output()
        assert process.exitcode in (0, 1, 3) and "Traceback" not in said, said
        if process.exitcode == 1:
            assert ("close that program" if fault is locked else "space") in said.splitlines()[-1], said
        figures.update(faults=1, halted=process.exitcode == 1)
        witness.look(id)
        carry_to_its_end(store, witness, graph, id)
        figures.update(witness.check({id: graph}))
        campaign.expect_no_process(park)
    expect_sound_store(park)


def _retry_in_the_same_process():
    def fails(function):
        resource.setrlimit(resource.RLIMIT_FSIZE, (1, UNLIMITED))
        with pytest.raises(StoreError):
            function()
        resource.setrlimit(resource.RLIMIT_FSIZE, (UNLIMITED, UNLIMITED))

    graph = Graph.load("flow")
    run = graph.run(id="1")
    run.stop()
    fails(run.resume)
    assert run.resume().wait().answer("approve").wait().status == "done"
    fails(graph.start)
    subprocess.run([sys.executable, "-m", "agentpark", "run", "flow", "--id", "2"])  # takes the key that was lost
    assert open_run("2").answer("approve").wait(10).status == "done"


def test_a_process_can_go_on_once_there_is_room_again():
    graph_of("a = Approval('a')")
    code, output = finish(_retry_in_the_same_process)
    assert code == 0, output


def test_the_sidecar_refuses_clearly_and_recovers_by_itself(park, own_disk, figures):
    configure(park, idle_seconds=3600)  # a busy worker is never replaced, so that must not be what mends things
    chance, client = chance_for("sidecar's store"), Client(park)
    graph = RandomGraph("flow", chance, 3)
    graph.write()
    with serving(park) as served:
        for number in range(size(2, 20)):
            for _ in range(3):
                client.submit(served, graph)
            wait_for_a_random_point(park, chance, lambda: client.attend(served))
            fault, id = locked if number % 10 == 9 else full, f"during{number}"
            with fault(park, own_disk and number % 2 == 0, served.process.pid):
                body = {"input": f"@{id}", "trace_id": id}
                reply = served.api.post("/api/graphs/flow/runs", json=body, timeout=600)
                time.sleep(chance.uniform(0.2, either(1, 3) / 2))
            if reply.status_code == 200:
                client.expect(id, graph)
            else:
                assert reply.status_code == 503 and "try again" in reply.text, reply.text
            figures.update({fault.__name__: 1, "refused": reply.status_code == 503})
            client.finish(served)
    figures.update(client.witness.check(client.graphs))
    expect_sound_store(park)


def test_a_read_only_store_is_named_and_left_as_it_was(park, own_disk):
    if not own_disk and os.getuid() == 0:
        pytest.skip("root may write anywhere, and may not mount a disk here")
    graph_of("a = counted('a')", "b = Approval(a)", "c = counted(b.approved)")
    assert finish(campaign.command, "run", "flow", "--id", "1")[0] == 3

    def allow_writes(allowed):
        if own_disk:
            assert mount("-o", f"remount,{'rw' if allowed else 'ro'}", park.memories)
        else:
            subprocess.run(["chmod", "-R", "u+w" if allowed else "u-w", park.memories], check=True)

    allow_writes(False)
    for words in (["run", "flow"], ["answer", "1", "approve"], ["resume", "1"], ["stop", "1"]):
        code, output = finish(campaign.command, *words)
        assert code == 1 and str(park.memories) in output and "permissions" in output, output
        assert "Traceback" not in output
    allow_writes(True)
    assert (finish(campaign.command, "answer", "1", "approve")[0], marks()) == (0, ["a", "a"])


def test_processes_that_race_for_the_same_runs_do_each_step_once(park, figures):
    store = Store.of(park)
    witness, graphs = Witness(store), {}
    with ExitStack() as sidecars:
        for _ in range(either(0, 2)):
            sidecars.enter_context(serving(park))
        for number in range(size(1, 30)):
            graph = RandomGraph(f"g{number}", chance_for("race", number), 3)
            graph.write()
            graphs |= (pair := {f"r{number}{letter}": graph for letter in "ab"})
            while ids := [id for id in pair if not ((record := store.runs.find(id)) and record.ended)]:
                campaign.forget_output()
                calls = [witness.next_command(graph, id) for id in ids] * 3
                with ExitStack() as stack:
                    for process in [stack.enter_context(forked(*call)) for call in calls]:
                        process.join(campaign.PATIENCE)
                        assert process.exitcode is not None, campaign.output()
                errors = [line for line in campaign.output().splitlines() if "Error" in line]
                assert all("already running" in line or "waits for" in line for line in errors), campaign.output()
                figures["processes"] += len(calls)
    figures.update(witness.check(graphs))
    assert len(marks()) == len(set(marks())) and not figures["retries_asked"]
    expect_sound_store(park)
