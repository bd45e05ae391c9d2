"""Probes of the live notebook, in Chromium."""

import shutil
import statistics
import threading
import time
from contextlib import contextmanager

import psutil
from playwright.sync_api import sync_playwright

from agentpark import Park
from agentpark.testing import Say, ScriptedModel
from tests.marimo_pages import NotebookPage, serve
from tests.notebooks import write_graph

STEP = "@node(effect='paid')\nasync def step(n: int):\n    await asyncio.sleep(WAIT)\n    return n + 1"


@contextmanager
def _page(graph, mode):
    with serve(mode, graph.path) as (server, url), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(viewport={"width": 1200, "height": 900}), url, server


def opening(mode, with_nodes):
    """From asking for the page until the last of 100 cells shows its output, with a new kernel and browser."""
    if with_nodes:
        graph = write_graph(
            "x0 = step(0)",
            *(f"x{n} = step(x{n - 1})" for n in range(1, 100)),
            setup=f"import asyncio\nWAIT = 0\n{STEP}",
        )
        assert graph.run()["x99"].data == 100
    else:
        graph = write_graph("x0 = 1", *(f"x{n} = x{n - 1} + 1\nmo.md(f'value {{x{n}}}')" for n in range(1, 100)))
        graph.path.write_text(graph.path.read_text().replace("from agentpark import node", "pass"))
    last = '[aria-label^="x99 ("]' if with_nodes else "span.paragraph:text-is('value 100')"
    with _page(graph, mode) as (page, url, _):
        began = time.perf_counter()
        page.goto(url, wait_until="commit")
        page.locator(last).wait_for(state="attached", timeout=120_000)
        return {"open_s": time.perf_counter() - began}


def token_delay():
    """From the model's server releasing a token until it is in the page, over ten replies."""
    gates = [threading.Event() for _ in range(10)]
    script = [
        Say(f"begin{n} token{n} " + "x" * 700, chunk_size=7, gate=gate, delay=0.002) for n, gate in enumerate(gates)
    ]
    watch = """(card, word) => new Promise((seen) => new MutationObserver(
        () => card.textContent.includes(word) && seen(window.seenAt ??= Date.now())
    ).observe(card, {subtree: true, childList: true, characterData: true})) && 0"""
    delays = []
    with ScriptedModel(script) as model:
        model.install()
        with _page(write_graph("chat = Agent('hi', history=0)"), "run") as (page, url, _):
            notebook = NotebookPage(page, url)
            for n, gate in enumerate(gates):
                notebook.send("chat", "go")
                notebook.expect("chat", "running", f"begin{n}")
                page.evaluate("window.seenAt = null")
                notebook.card("chat").evaluate(watch, f"token{n}")
                page.wait_for_timeout(300)
                released = time.time()
                gate.set()
                page.wait_for_function("window.seenAt")
                delays.append(page.evaluate("window.seenAt") - 1000 * released)
                notebook.expect("chat", "done")
    return {"ms": statistics.median(delays)}


def long_reply(tokens):
    """The longest that the page is unable to respond while a long reply streams and ends."""
    text = "".join(f"w{n % 100:02} " if n % 60 else "\n\nw0" for n in range(tokens)) + "THE END"
    with ScriptedModel([Say(text, chunk_size=4)]) as model:
        model.install()
        with _page(write_graph("chat = Agent('hi', history=0)"), "run") as (page, url, _):
            notebook = NotebookPage(page, url)
            page.wait_for_timeout(1000)
            page.evaluate("""() => { window.longest = 0; new PerformanceObserver((tasks) => tasks.getEntries().forEach(
                (task) => window.longest = Math.max(window.longest, task.duration))).observe({type: "longtask"}) }""")
            notebook.press("run")
            notebook.expect_run("done")
            page.wait_for_timeout(2000)
            return {"ms": page.evaluate("window.longest")}


def work_of_a_run(size):
    """Cell executions for a chain in which every cell reads the node before it, and threads for as many branches."""
    log = Park.find().root / "log"
    setup = f"import asyncio\nWAIT = 0.02\n{STEP}\n"
    setup += f"def note():\n    with open({str(log)!r}, 'a') as log:\n        log.write('.')"
    chain = [f"note()\nx{n + 1} = step(x{n}.data)" for n in range(size)]
    wide = f"wide = [step(n) for n in range({size})]"
    with _page(write_graph("x0 = Trigger(0)", *chain, wide, setup=setup), "run") as (page, url, server):
        notebook = NotebookPage(page, url)
        page.wait_for_timeout(1000)
        process = psutil.Process(server.pid)
        idle = most = process.num_threads()
        log.write_text("")
        notebook.press("run")
        while not page.locator(f'[aria-label^="x{size} ("][data-state="done"]').count():
            most = max(most, process.num_threads())
        return {"cells": len(log.read_text()) / size, "threads": most - idle}
