"""The canvas in Chromium, against a real sidecar. Each time ends when the browser has painted."""

import shutil
import statistics
import time
from contextlib import contextmanager

from tests.bench.harness import Probe, Row

PACKAGES = ("marimo", "networkx", "playwright")
_TIMED = """async ([act, boxes]) => {
  const began = performance.now();
  act.hash ? (location.hash = act.hash) : act.click && document.querySelector(act.click).click();
  do await new Promise(requestAnimationFrame); while (document.querySelectorAll(".box").length !== boxes);
  await new Promise((painted) => setTimeout(painted));
  return performance.now() - began;
}"""


def _cells(count):
    """A tree in which every tenth node also joins two branches."""
    cells = ["n0 = Trigger('x')"]
    for n in range(1, count):
        cells.append(f"n{n} = MultiInput(n{n - 1}, n{n - 2})" if n % 10 == 0 else f"n{n} = Echo(n{(n - 1) // 2})")
    return cells


@contextmanager
def _page(count):
    """With a small graph's Nodes tab shown, as on the way to any canvas. The large one has never been read."""
    from playwright.sync_api import sync_playwright

    from tests.notebooks import write_graph
    from tests.sidecar.server import serving

    write_graph("a = Trigger('x')", name="small")
    graph = write_graph(*_cells(count))
    with serving(graph.park) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(server.login_link())
        page.locator('.side a[title="small"]').click()
        page.locator("agentpark-card").wait_for()
        yield page, page.evaluate(_TIMED, [{"hash": "#/graphs/flow/canvas"}, count]), graph.path


def drawing(count):
    with _page(count) as (page, taken, _):
        assert page.locator(".wire").count() >= count - 1
        return {"ms": taken}


def editing(count, times):
    edits, saves = [], []
    with _page(count) as (page, _, path):
        page.locator('.box[data-id="n7"]').click()
        page.wait_for_timeout(3000)  # the time it takes to decide on an edit
        original = path.read_text()
        for n in range(1, times + 1):
            edits.append(page.evaluate(_TIMED, [{"click": '[aria-label="Duplicate"]'}, count + n]))
            assert path.read_text().count(" = Echo(n3)") == original.count(" = Echo(n3)") + n
            page.wait_for_timeout(300)
        for n in range(times):
            more = "".join(f"@app.cell\ndef _():\n    more{k} = Echo()\n\n\n" for k in range(n))
            began = time.perf_counter()
            path.write_text(original.replace("if __name__", f"{more}if __name__"))
            page.evaluate(_TIMED, [{}, count + n])
            saves.append(1000 * (time.perf_counter() - began))
            page.wait_for_timeout(137)  # out of step with the server's looks at the file
    return {"edit_ms": statistics.median(edits), "outside_ms": max(saves)}


def rows(quick):
    edits = Probe(f"{__name__}:editing", (100, 5 if quick else 15), once=True)
    return [
        Row("Open the canvas of 500 nodes", "ms", "ms", Probe(f"{__name__}:drawing", (500,)), limit=1000),
        Row("An edit saved and redrawn, 100 nodes", "ms", "edit_ms", edits, limit=200),
        Row("A text editor's save shown, 100 nodes, slowest", "ms", "outside_ms", edits, limit=1000),
    ]
