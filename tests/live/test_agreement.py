"""The live driver gives what a script gives, and the work that it does grows with the graph and no faster."""

import json
import random
import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.engine.test_same_results import random_cells
from tests.flows import as_script
from tests.notebooks import write_graph


@pytest.mark.parametrize("seed", range(3))
def test_cells_in_a_kernel_see_what_a_script_sees(seed, open_notebook):
    cells = random_cells(random.Random(seed))
    script = as_script(*cells)
    names = [name for name in script if re.fullmatch(r"(n|saved)\d+", name)]
    expected = {name: [script[name].status, script[name].text if script[name] else None] for name in names}
    report = ", ".join(f"{name!r}: [{name}.status, {name}.text if {name}.status == 'done' else None]" for name in names)
    graph = write_graph(*cells, f"mo.plain_text(json.dumps({{{report}}}))", setup="import asyncio, json, os")
    notebook = open_notebook(graph, "run")
    notebook.press("run")
    notebook.expect_run(script.status)
    expect(notebook.page.locator(".output pre").last).to_have_text(json.dumps(expected))


def test_a_run_executes_each_cell_a_few_times_at_most(park, open_notebook):
    log, size = park.root / "log", 12
    step = "@node(effect='paid')\nasync def step(text: str):\n    await asyncio.sleep(0.03)\n    return text[::-1]"
    cells = [f"note()\nn{n + 1} = step(n{n}.text)" for n in range(size)]
    setup = f"import asyncio\ndef note():\n    with open({str(log)!r}, 'a') as log:\n        log.write('.')"
    notebook = open_notebook(write_graph(step, "n0 = Trigger('ab')", *cells, setup=setup), "run")
    for text in ("cd", "ef"):  # the second time, every cell has an old value to go on
        log.write_text("")
        notebook.send("n0", text)
        notebook.expect(f"n{size}", "done", text)
        assert size <= len(log.read_text()) <= 4 * size


def test_an_export_shows_the_last_results_and_spends_nothing(park, model):
    graph = write_graph(
        "topic = Trigger('x')", "draft = Agent(topic)", "mo.plain_text(draft.text.upper())", "more = Agent('y')"
    )
    graph.run("sails", node="draft")
    page = park.root / "page.html"
    subprocess.run([sys.executable, "-m", "marimo", "export", "html", graph.path, "-o", page], check=True)
    assert "REPLY(SAILS)" in page.read_text(encoding="utf-8")
    assert len(model.requests) == 1
