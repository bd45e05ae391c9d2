"""The run inspector's requests, on a store of many runs of which one is very long."""

import statistics
import time

from tests.bench.harness import Probe, Row

PACKAGES = ("fastapi",)


def fill(store, passes, runs):
    """A Map of agents, each with one turn, and small runs of ten steps over the last 30 days."""
    from agentpark.core.message import Message
    from agentpark.core.usage import Usage
    from agentpark.store.steps import StepRecord

    def add(run, paths, began):
        steps, events, spending = [], [], []
        for number, (path, type) in enumerate(paths, 1):
            start = began + number / 1000
            steps.append(StepRecord(store.payloads, run, path, number, type, "done", False, 1, False, start, start + 1))
            steps[-1].set_outputs({"": Message.of(f"Result {number}")})
            events += [(run, 2 * number, start, "step", path, "running", "", 0)]
            events += [(run, 2 * number + 1, start + 1, "step", path, "done", "", 0)]
            spending += [(run, path, start, "demo", f"model{run % 3}", Usage(1, 500, 50, 0.001))] * (type == "turn")
        store.steps.save(steps)
        store.events.add(events)
        store.steps.add_spending(spending)
        store.runs.release(run, "failed" if run % 20 == 0 else "done", ended=start + 1)
        store._database.execute("UPDATE runs SET created = ? WHERE key = ?", (began, run))

    def agents(names):
        return [step for name in names for step in ((name, "agent_node"), (f"{name}/turn", "turn"))]

    def record():
        for number in range(runs):
            run = store.runs.create(f"graph{number % 20}", "main", "script").key
            add(run, agents("abcde"), time.time() - 30 * 86400 * (1 - number / runs))
        for id in ("long", "other"):
            paths = [("all", "map_node"), *agents(f"all/{number}/Agent" for number in range(passes))]
            add(store.runs.create("wide", "main", "script", id=id).key, paths, time.time() - 7200)

    store.write(record)


def requests(passes, runs):
    from agentpark import Park
    from agentpark.store import Store
    from tests.sidecar.server import serving

    fill(Store.of(Park.find()), passes, runs)
    long, both = "/api/runs/long", "a=long&b=other"
    groups = {
        "list": [f"/api/runs?brief=1&limit=51&{q}" for q in ("", "status=failed", "status=waiting", "until=1")],
        "run": [f"{long}/{what}" for what in ("overview", "steps", "steps?parent=all", "steps?status=failed", "board")]
        + [f"{long}/step?path=all", f"{long}/step?path=all/7/Agent", f"/api/compare/nodes?{both}&parent=all"],
        "trends": ["/api/trends"],
    }
    with serving(Park.find()) as server:

        def ms(path):
            began = time.perf_counter()
            server.api.get(path).raise_for_status()
            return 1000 * (time.perf_counter() - began)

        ms("/api/run-graphs")
        figures = {"first_trends": ms("/api/trends")}
        each = {path: statistics.median(ms(path) for _ in range(5)) for paths in groups.values() for path in paths}
    return figures | each | {name: max(each[path] for path in paths) for name, paths in groups.items()}


def rows(quick):
    steps, store = ("10,000", "100,000") if quick else ("100,000", "1,000,000")
    probe = Probe(f"{__name__}:requests", (5_000, 8_000) if quick else (50_000, 80_000), once=True)
    return [
        Row(f"Slowest filtered list of runs, {store} steps in the store", "ms", "list", probe, limit=200),
        Row(f"Slowest inspector request for a run of {steps} steps", "ms", "run", probe, limit=500),
        Row(f"Charts of 30 days, {store} steps, first time", "ms", "first_trends", probe, limit=2000),
        Row(f"Charts of 30 days, {store} steps, again", "ms", "trends", probe, limit=500),
    ]
