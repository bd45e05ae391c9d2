"""The sidecar under steady use: its memory, threads and file handles stay flat."""

import gc
import itertools
import statistics
import time
from contextlib import suppress

import psutil

from agentpark.service.triggers import start_graph
from tests.faults.campaign import IS_LONG, chance_for, either, expect_no_process, size
from tests.faults.client import Client
from tests.faults.graphs import RandomGraph
from tests.notebooks import write_graph
from tests.sidecar.server import checked, serving
from tests.system import wait_until

ROUND_SECONDS = 0.5
PAGES = ("/health", "/api/graphs", "/api/runs", "/api/requests", "/api/usage")
SLACK = {"MB": 15, "threads": 8, "handles": 12}  # from the second quarter's median to the last one's


def sample(pid):
    """Of the sidecar, and summed over its workers."""
    sidecar, found = psutil.Process(pid), {}
    for process in (sidecar, *sidecar.children()):
        with suppress(psutil.Error):
            if process is sidecar or "agentpark.service.worker" in process.cmdline():
                amounts = process.memory_info().rss / 1e6, process.num_threads(), process.num_fds()
                for unit, amount in zip(SLACK, amounts, strict=True):
                    name = ("sidecar" if process is sidecar else "workers", unit)
                    found[name] = found.get(name, 0) + amount
    return found


def use(served, client, graph, token):
    """One round of what a phone, a script and a webhook's sender do."""
    if len(client.open) < 8:
        client.submit(served, graph)
    client.attend(served)
    for page in PAGES:
        served.get(page)
    with served.stream(f"/api/runs/{[*client.graphs][-1]}/events") as events, served.stream("/api/events") as overview:
        next(events), next(overview)  # and then the listener walks away
    with served.client() as sender:
        checked(sender.post(f"/hooks/timed/hook/{token}", json={"n": 1}))
        assert sender.get("/api/runs").status_code == 401


def graph_with_every_kind_of_step():
    kinds = ("Agent", "Approval", "ConsoleCommand", "Loop", "Map", "spawn") if IS_LONG else ("Agent",)
    graphs = (RandomGraph("mixed", chance_for("soak", number), either(1, 5)) for number in itertools.count())
    return next(graph for graph in graphs if all(kind in str(graph.cells) for kind in kinds) and _is_small(graph))


def _is_small(graph):
    return str(graph.cells).count("body=") <= 3


def test_soak(park, model, figures):
    client, graph, samples = Client(park), graph_with_every_kind_of_step(), []
    graph.write()
    write_graph("tick = Clock('now', seconds=1)", "hook = Webhook()", "a = MultiInput(tick, hook)", name="timed")
    start_graph(park, "timed")
    token = client.store.triggers.of("timed")["hook"].token
    with serving(park) as served:
        end = time.monotonic() + size(1, 600)
        while (began := time.monotonic()) < end or len(samples) < 4:
            use(served, client, graph, token)
            samples.append(sample(served.process.pid))
            model.requests.clear()
            time.sleep(max(0, began + ROUND_SECONDS - time.monotonic()))
        client.finish(served)
        assert "Traceback" not in served.output
    expect_no_process(park)
    figures.update(client.witness.check(client.graphs), rounds=len(samples))
    figures["triggered runs"] = len(client.store.runs.newest(graph="timed", limit=-1))
    quarter, grown = len(samples) // 4, []
    for name in samples[-1]:
        early, late = (
            round(statistics.median(each.get(name, 0) for each in part))
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        figures.update({f"{' '.join(name)} early": early, f"{' '.join(name)} late": late})
        grown += [name] * (late > early + SLACK[name[1]])
    assert size(1, 600) < 300 or not grown, str(figures)  # a shorter run ends before the processes have warmed up


def test_an_agents_tool_does_not_keep_its_runs_globals(scripted):
    scripted()
    setup = "class Witnessed: pass\nkept = Witnessed()\ndef plain(): pass\n@node\ndef typed(): pass"
    graph = write_graph("a = Agent('hi', tools=[plain, typed])", setup=setup)
    assert {graph.run().status for _ in range(10)} == {"done"}

    def count():
        gc.collect()
        return sum(type(each).__name__ == "Witnessed" for each in gc.get_objects())

    wait_until(lambda: count() <= 2)  # idle threads hold their last job
