"""Each limit is reached and then passed, under a cap on memory and time. The job is done, or refused by name."""

import json
import re
import time
from contextlib import contextmanager, suppress
from threading import Event, Thread

import psutil
import pytest

from agentpark import AgentParkError, Echo, StoreError
from agentpark.service.triggers import start_graph
from agentpark.store import Store
from tests.faults import campaign
from tests.faults.campaign import IS_LONG, connect, forked
from tests.faults.limits import LIMITS, MIB, file_of
from tests.notebooks import write_graph
from tests.sidecar.server import serving

MOST_MB = 1500
MOST_CPU_SECONDS = 60


def past(most):
    return most + most // 20 + 1


@contextmanager
def capped(pid, figures, name):
    """Kills the process if it passes a cap. An address-space limit would count each thread's untouched stack."""
    process, over, used = psutil.Process(pid), Event(), {"MB": 0, "CPU s": 0}
    began = sum(process.cpu_times()[:2])

    def watch():
        with suppress(psutil.Error):
            while not over.wait(0.01):
                used["MB"] = max(used["MB"], round(process.memory_info().rss / 1e6))
                used["CPU s"] = round(sum(process.cpu_times()[:2]) - began, 1)
                if used["MB"] > MOST_MB or used["CPU s"] > MOST_CPU_SECONDS:
                    process.kill()

    (watcher := Thread(target=watch)).start()
    try:
        yield
    finally:
        over.set()
        watcher.join()
        assert used["MB"] <= MOST_MB and used["CPU s"] <= MOST_CPU_SECONDS, (name, used)
    figures.update({f"{name} {unit}": amount for unit, amount in used.items()})


def _reach(name):
    LIMITS[name].job(LIMITS[name].most)


def _pass(name):
    with pytest.raises(AgentParkError, match=LIMITS[name].refusal):
        LIMITS[name].job(past(LIMITS[name].most))


@pytest.mark.parametrize(
    ("name", "attempt"),
    [(name, _reach) for name, limit in LIMITS.items() if IS_LONG or not limit.is_heavy]
    + [(name, _pass) for name, limit in LIMITS.items() if IS_LONG or not limit.is_heavy_past],
)
def test_limit(park, name, attempt, figures):
    try:
        with forked(attempt, name) as process, capped(process.pid, figures, "used"):
            process.join(2 * campaign.PATIENCE)
        assert process.exitcode == 0, campaign.output()
    finally:
        for file in park.root.parent.rglob("*"):
            if file.is_file() and file.stat().st_size > MIB:
                file.unlink()


def test_the_sidecars_limits(park, figures):
    write_graph("hook = Webhook()")
    start_graph(park, "flow")
    hook = f"/hooks/flow/hook/{Store.of(park).triggers.of('flow')['hook'].token}"
    as_json, as_mcp = {"content-type": "application/json"}, {"accept": "application/json, text/event-stream"}

    def padded(value, n):
        return json.dumps(value).encode().ljust(n)

    def upload(*sizes):
        with file_of("upload.bin", sizes[0]).open("rb") as file:
            return api.post("/api/files/upload", files=[("files", file)] * len(sizes))

    def read(n):
        return api.get("/api/files/read", params={"path": file_of("a.txt", n).name})

    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    jobs = {
        "text": (5 * MIB, "5 MiB", read),
        "wait": (300, "300", lambda n: api.get(f"/api/runs/{run}", params={"wait": n})),
        "steps": (1000, "1000", lambda n: api.get(f"/api/runs/{run}/steps", params={"limit": n})),
        "days": (366, "366", lambda n: api.get("/api/trends", params={"days": n})),
        "fields": (1000, "1,?000", lambda n: api.post(hook, data={f"f{number}": "x" for number in range(n)})),
        "webhook": (32 * MIB, "33,554,432", lambda n: api.post(hook, content=b"x" * n)),
        "MCP": (16 * MIB, "large", lambda n: api.post("/mcp", content=padded(ping, n), headers=as_json | as_mcp)),
    }
    if IS_LONG:
        write = {"path": "b.txt", "content": ""}
        jobs |= {
            "body": (
                128 * MIB,
                "134,217,728",
                lambda n: api.post("/api/files/write", content=padded(write, n), headers=as_json),
            ),
            "file": (256 * MIB, "256 MiB", upload),
            "upload": (2**30, "1,073,741,824", lambda n: upload(*[n // 8 - 1000] * 8)),
        }
    with serving(park) as served:
        api = served.api
        run = served.rest(served.post(hook)["id"])["id"]
        for name, (most, refusal, job) in jobs.items():
            with capped(served.process.pid, figures, name):
                reached, passed = job(most), job(past(most))
            assert reached.status_code == 200, (name, reached.text[:500])
            assert passed.status_code in (400, 413) and re.search(refusal, passed.text), (name, passed.text[:500])
        (folder := park.root / "many").mkdir()
        for number in range(5010):
            (folder / str(number)).touch()
        listed = served.get("/api/files", path="many")
        assert (len(listed["files"]), listed["more"]) == (5000, 10)


if IS_LONG:

    def test_a_locked_store_is_waited_for(park, figures):
        Store.of(park)
        with connect(park) as database, pytest.raises(StoreError, match="keeps it locked"):
            database.execute("BEGIN IMMEDIATE")
            began = time.monotonic()
            Echo("a")
        figures["seconds"] = round(time.monotonic() - began)
