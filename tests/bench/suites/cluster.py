"""Workers on PostgreSQL and Temporal's development server, all on this machine."""

import time

from tests.bench.harness import Probe, Row

PACKAGES = ("temporalio", "psycopg")
RUNS_AT_ONCE = 4
SETUP = """
import asyncio

@node(effect="paid")
async def wait(text: str) -> str:
    await asyncio.sleep(0.25)
    return text
"""


def _cpu_seconds():
    import psutil

    used = dict.fromkeys(("postgres", "temporal", "python"), 0.0)
    for process in psutil.Process().children(recursive=True):
        used[process.name() if process.name() in used else "python"] += sum(process.cpu_times()[:2])
    return used


def waiting_bound(workers, seconds):
    from agentpark import Park
    from agentpark.service.submit import submit
    from agentpark.store import Store
    from tests.cluster import servers
    from tests.notebooks import write_graph

    park, slots = Park.find(), workers * RUNS_AT_ONCE

    def finish(count):
        runs = store.write(lambda: [submit(park, "flow", str(number)) for number in range(count)])
        began = time.time()
        while store.runs.activity():
            time.sleep(0.25)
        assert [run["n4"].text for run in runs] == [str(number) for number in range(count)]
        return max(run.record.ended for run in runs) - began

    with servers.postgres(fsync=True) as database, servers.temporal() as temporal:
        servers.join(park.root, database, temporal=temporal, files=str(park.memories))
        (park.root / "agentpark.toml").write_text("[service]\nmax_runs_per_graph = 256\n")
        write_graph("n0 = Trigger('')", *(f"n{n} = wait(n{n - 1})" for n in range(1, 5)), setup=SETUP)
        store = Store.of(park)
        with servers.host(park.root), servers.workers(park.root, workers, "--runs", str(RUNS_AT_ONCE)):
            finish(2 * slots)
            count, before = slots * seconds, _cpu_seconds()
            taken = finish(count)
            used = {name: 1000 * (now - before[name]) / count for name, now in _cpu_seconds().items()}
        store.close()
    return {"rate": count / taken, **used}


def chain(count):
    """Each node of a chain is one commit, so this also times the park's one writer."""
    from agentpark import Echo, Park, Run
    from agentpark.store import Store
    from tests.cluster import servers

    park = Park.find()
    with servers.postgres(fsync=True) as database:
        servers.join(park.root, database, files=str(park.memories))
        Echo("warm")
        began = time.perf_counter()
        with Run():
            last = Echo("x")
            for _ in range(count - 1):
                last = Echo(last)
        taken = time.perf_counter() - began
        assert last.text == "x"
        Store.of(park).close()
    return {"ms": 1000 * taken / count}


def rows(quick):
    def probe(workers):
        return Probe(f"{__name__}:waiting_bound", (workers, 5 if quick else 20), once=True)

    def rate(workers):
        case = f"{workers} worker{'s' * (workers > 1)} of {RUNS_AT_ONCE} places, runs that wait 1 s"
        return Row(case, "runs/s", "rate", probe(workers), higher_is_better=True)

    parts = {"python": "host and workers", "temporal": "Temporal", "postgres": "PostgreSQL"}
    return [
        *map(rate, (1, 2, 4)),
        *(Row(f"CPU with 4 workers: {label}", "ms a run", part, probe(4)) for part, label in parts.items()),
        Row("Chain of 1,000 on PostgreSQL", "wall ms a node", "ms", Probe(f"{__name__}:chain", (1000,))),
    ]
