"""The sidecar, as a real process on loopback."""

import asyncio
import statistics
import time

from tests.bench.harness import Probe, Row

PACKAGES = ("fastapi", "uvicorn", "playwright")
CHAIN = ["n0 = Trigger('x')", *(f"n{n} = Echo(n{n - 1})" for n in range(1, 10))]


def _median_ms(job, times):
    taken = []
    for _ in range(times + 5):
        began = time.perf_counter()
        job()
        taken.append(time.perf_counter() - began)
    return 1000 * statistics.median(taken[5:])


def _setting(*cells, **options):
    from tests.notebooks import write_graph
    from tests.sidecar.server import serving

    graph = write_graph(*cells, **options)
    return graph, serving(graph.park)


def emit(times):
    graph, serving = _setting(*CHAIN)
    inside = _median_ms(lambda: graph.run("hi").to_json(), times)
    with serving as server:

        def over_http():
            reply = server.post("/api/graphs/flow/emit", {"from_id": "n0", "payload": "hi", "wait": 60})
            assert reply["run"]["nodes"]["n9"]["text"] == "hi"

        return {"added_ms": _median_ms(over_http, times) - inside}


def listeners(count):
    import httpx

    from agentpark import Park
    from tests.sidecar.server import events_in, waits_for

    flag = Park.find().root / "flag"
    _, serving = _setting("n0 = slow('x')", *CHAIN[1:], setup=waits_for(flag))

    async def listen(server, path):
        options = {"headers": server.api.headers, "limits": httpx.Limits(max_connections=None), "trust_env": False}
        async with httpx.AsyncClient(base_url=server.url, timeout=60, **options) as client:
            opened = [await client.send(client.build_request("GET", path), stream=True) for _ in range(count)]
            flag.touch()
            return [list(events_in((await response.aread()).decode().split("\n"))) for response in opened]

    with serving as server:
        path = f"/api/runs/{server.post('/api/graphs/flow/runs', {})['id']}/events"
        heard = asyncio.run(listen(server, path))
        with server.stream(path) as events:
            whole = list(events)
    assert len(whole) > 10 and whole[-1][1]["status"] == "done"
    return {"lost": sum(event not in events for events in heard for event in whole)}


def idle(graphs, seconds):
    import psutil

    from agentpark.service.triggers import start_graph

    for number in range(graphs):
        graph, serving = _setting("tick = Clock('t', hours=1)", "echo = Echo(tick)", name=f"g{number}")
        start_graph(graph.park, graph.id)
    with serving as server:
        assert sum(graph["started"] for graph in server.get("/api/graphs")["graphs"]) == graphs
        time.sleep(4)
        family = [process := psutil.Process(server.process.pid), *process.children(recursive=True)]
        before = sum(sum(member.cpu_times()[:2]) for member in family)
        time.sleep(seconds)
        used = sum(sum(member.cpu_times()[:2]) for member in family) - before
        return {"cpu": 100 * used / seconds, "mb": sum(member.memory_info().rss for member in family) / 1e6}


def lists(count):
    graph, serving = _setting(*CHAIN)
    runs = graph.run().store.runs

    def fill():
        for number in range(count):
            runs.release(runs.create(f"g{number % 100}", "main", "script").key, "done", ended=1.0)

    graph.run().store.write(fill)
    for _ in range(20):
        graph.run()
    paths = ["/api/runs", "/api/runs?graph=g7", "/api/runs?conversation=nobody", "/api/graphs", "/api/requests"]
    paths += ["/api/graphs/flow/nodes", "/api/graphs/flow/cards"]
    with serving as server:
        return {"ms": max(_median_ms(lambda path=path: server.api.get(path).raise_for_status(), 10) for path in paths)}


def first_page():
    """All that a new phone fetches, with headers, until a new park's first page is drawn and its icons are in."""
    import shutil

    from playwright.sync_api import sync_playwright

    from agentpark import Park
    from agentpark.service.parks import init_park
    from tests.pages.visitor import PHONE
    from tests.sidecar.server import serving

    init_park((park := Park.find()).root)
    with serving(park) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, fetched = browser.new_page(**PHONE, service_workers="block"), []
        page.on("requestfinished", lambda request: fetched.append(request))
        page.goto(server.login_link())
        page.get_by_role("link", name="summarise").last.wait_for()
        page.wait_for_timeout(500)
        sizes = [request.sizes() for request in fetched]
    assert len(sizes) > 10
    return {"kb": sum(size["responseBodySize"] + size["responseHeadersSize"] for size in sizes) / 1000}


def rows(quick):
    def probe(function, *args, **options):
        return Probe(f"{__name__}:{function}", args, **options)

    at_rest = probe("idle", 100, 5 if quick else 30, once=True)
    return [
        Row(
            "Emit to result over HTTP, 10 nodes", "ms added", "added_ms", probe("emit", 50 if quick else 300), limit=10
        ),
        Row("200 SSE clients", "events lost", "lost", probe("listeners", 200, once=True), limit=0),
        Row("Idle with 100 started graphs, all processes", "% of a core", "cpu", at_rest, limit=1),
        Row("Idle with 100 started graphs, all processes", "MB", "mb", at_rest, limit=200),
        Row("Slowest list with 100,000 runs", "ms", "ms", probe("lists", 100_000, once=True), limit=50),
        Row(
            "The phone's first page, with its login", "KB transferred", "kb", probe("first_page", once=True), limit=150
        ),
    ]
