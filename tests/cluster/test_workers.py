"""Real workers on real servers. Each test is a long story, since a worker takes seconds to start."""

import asyncio
import signal
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from temporalio.client import WorkflowExecutionStatus

from agentpark.notebook.graph import run_of
from agentpark.service.cluster.status import cluster_status
from agentpark.service.cluster.temporal import connect, workflow_id
from agentpark.service.submit import queue_answer, queue_resume, submit
from agentpark.service.triggers import start_graph
from agentpark.store import Store
from tests.cluster import servers
from tests.flows import TOOLS, marks, touch
from tests.notebooks import write_graph
from tests.system import is_gone, wait_until

pytestmark = pytest.mark.timeout(300)
PATIENCE = 90
STEPS = f"""{TOOLS}
def step(name, text, gate=""):
    mark(f"{{name}} {{text}} {{os.getpid()}}")
    while gate and not os.path.exists(in_park(gate)):
        time.sleep(0.05)
    return text

@node(effect="paid")
def paid(text: str, label: str, gate: str = "") -> str:
    return step(label, text, gate)

@node
def external(text: str, label: str, gate: str = "") -> str:
    return step(label, text, gate)
"""


def pids(label, text=None):
    """The process of each start of a step."""
    return [int(pid) for name, its, pid in map(str.split, marks()) if name == label and text in (None, its)]


def until_status(status, *runs):
    wait_until(lambda: time.sleep(0.05) or all(run.status == status for run in runs), PATIENCE)


def in_temporal(run, action):
    async def act():
        return await action((await connect(run.store)).get_workflow_handle(workflow_id(run.store, run.id)))

    return asyncio.run(act())


def workflow_of(run):
    return in_temporal(run, lambda handle: handle.describe())


def until_closed(*runs):
    for run in runs:
        wait_until(lambda: workflow_of(run).status != WorkflowExecutionStatus.RUNNING, PATIENCE)  # noqa: B023


def test_runs_finish_by_the_same_rules_when_one_worker_is_killed_and_another_frozen(park, database, temporal):
    servers.join(park.root, database, temporal=temporal, heartbeat_seconds=5)
    write_graph(
        "t = Trigger('')",
        "first = paid(t, label='first')",
        "think = paid(first, label='think', gate='go')",
        "act = external(first, label='act', gate='go')",
        "last = paid(think, label='last', after=act)",
        setup=STEPS,
    )
    with servers.host(park.root), servers.workers(park.root, 3, "--runs", "2") as (killed, frozen, survivor):
        runs = {f"r{number}": submit(park, "flow", f"r{number}") for number in range(6)}
        wait_until(lambda: len(pids("think")) == len(pids("act")) == 6, PATIENCE)
        lost = [name for name in runs if not survivor.has(pids("act", name)[0])]
        zombies = [pid for pid in pids("act") if frozen.has(pid)]
        assert (len(lost), len(zombies)) == (4, 2)
        killed.signal(signal.SIGKILL)
        frozen.signal(signal.SIGSTOP)
        touch("go")

        until_status("done", *(run for name, run in runs.items() if name not in lost))
        until_status("waiting", *(runs[name] for name in lost))
        for name in lost:
            assert [(request.kind, request.path) for request in runs[name].requests] == [("unknown", "act")]
            assert (runs[name]["think"].status, len(pids("act", name))) == ("done", 1)

        # The frozen worker wakes with its steps about to finish, and can neither record them nor start the next.
        before = [(run.to_json(), list(run.events())) for run in runs.values()], marks()
        frozen.signal(signal.SIGCONT)
        wait_until(lambda: all(map(is_gone, zombies)), PATIENCE)
        assert ([(run.to_json(), list(run.events())) for run in runs.values()], marks()) == before

        survivor.process.terminate()
        assert survivor.process.wait(PATIENCE) == 0
        for name in lost:
            queue_answer(park, runs[name].id, "retry")
        until_status("done", *runs.values())
        assert all(frozen.has(pids("last", name)[0]) for name in lost)
        until_closed(*runs.values())

    for name, run in runs.items():
        starts = {label: len(pids(label, name)) for label in ("first", "think", "act", "last")}
        again = name in lost
        assert (starts, run["last"].text) == ({"first": 1, "think": 1 + again, "act": 1 + again, "last": 1}, name)
    assert Store.of(park).cluster.handovers.active() == []


def test_queues_answers_stops_order_and_schedules_with_two_hosts(park, database, temporal):
    servers.join(park.root, database, temporal=temporal, heartbeat_seconds=5, queues={"gui": "desktop"})
    (park.root / "agentpark.toml").write_text("[service]\nstop_seconds = 1\n")
    write_graph(
        "t = Trigger('')",
        "tick = Clock('tick', seconds=1, count=3, overlap='allow', missed='all')",
        "ticked = paid(tick, label='tick')",
        "work = paid(t, label='work', gate='open')",
        "asked = Approval(work)",
        "after = paid(asked.approved, label='after')",
        setup=STEPS,
    )
    write_graph("t = Trigger('')", "a = Approval(t)", "b = paid(a.approved, label='gui')", setup=STEPS, name="gui")
    store = Store.of(park)
    with ExitStack() as stack:
        leader, plain = stack.enter_context(servers.host(park.root)), stack.enter_context(servers.worker(park.root))
        leader.wait_for("Hosting")
        stack.enter_context(servers.host(park.root)).wait_for("Hosting")
        gui = submit(park, "gui", "click")

        # A chat's messages go in order, and a waiting run holds no worker.
        chat = [submit(park, "flow", text, node="t", conversation="chat") for text in ("one", "two", "three")]
        wait_until(lambda: pids("work"), PATIENCE)
        assert [run.status for run in chat] == ["running", "queued", "queued"]
        touch("open")
        until_status("waiting", *chat)
        assert [line.split()[1] for line in marks()] == ["one", "two", "three"]
        wait_until(lambda: not any(workflow_of(run).raw_description.pending_activities for run in chat), PATIENCE)
        assert [run.record.owner for run in chat] == [None] * 3

        # They go on by an answer, or end by a stop here or in Temporal.
        queue_answer(park, chat[0].id, "approve")
        chat[1].stop()
        in_temporal(chat[2], lambda handle: handle.cancel())
        until_closed(*chat)
        assert [run.status for run in chat] == ["done", "cancelled", "cancelled"]
        queue_resume(park, chat[1].id)
        until_status("waiting", chat[1])

        # A graph that asks for a queue runs only there, even when it is answered from elsewhere.
        queues = {queue["queue"]: queue for queue in asyncio.run(cluster_status(park))["queues"]}
        assert [len(queues[name]["workers"]) for name in ("default", "desktop")] == [1, 0]
        assert (gui.status, queues["desktop"]["queued"]) == ("queued", 1)
        desktop = stack.enter_context(servers.worker(park.root, "--queue", "desktop"))
        until_status("waiting", gui)
        gui.answer(True)
        until_status("done", gui)
        assert desktop.has(*pids("gui"))

        # Each time fires once, though the leading host freezes midway and comes back.
        start_graph(park, "flow")
        wait_until(lambda: pids("tick"), PATIENCE)
        leader.signal(signal.SIGSTOP)
        wait_until(lambda: len(pids("tick")) == 3, PATIENCE)
        leader.signal(signal.SIGCONT)

        # A stop gets through though the run's worker is frozen.
        (park.root / "open").unlink()
        stuck = submit(park, "flow", "stuck", node="t")
        wait_until(lambda: pids("work", "stuck"), PATIENCE)
        plain.signal(signal.SIGSTOP)
        store.runs.ask_to_stop(stuck.key)
        until_status("cancelled", stuck)
        until_closed(stuck)

    ticks = [run_of(store, record) for record in store.runs.newest(graph="flow") if record.id.startswith("tick")]
    assert [run.status for run in ticks] == ["done"] * 3
    assert Counter(line.split()[0] for line in marks()) == {"work": 4, "after": 1, "gui": 1, "tick": 3}
