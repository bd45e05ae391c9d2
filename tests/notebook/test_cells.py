import itertools

import pytest

from agentpark import Graph, UsageError
from tests.flows import as_notebook, graph_of, marks, results, touch
from tests.notebooks import write_graph

HEAD = "import marimo\n\napp = marimo.App()\n\nwith app.setup:\n    from agentpark import Echo, node\n\n"


def load(park, cells, **saved_as):
    (park.workspaces / "raw.py").write_text(HEAD + cells, **{"encoding": "utf-8", **saved_as})
    return Graph.load("raw")


def test_async_cells_await_or_read_nodes():
    run = as_notebook("a = await Echo('a')", "await asyncio.sleep(0)\nb = counted(counted(a).text + 'b')")
    assert (run.result.text, marks()) == ("ab", ["a", "ab"])


def test_a_node_made_before_its_cell_stops_keeps_its_result():
    run = as_notebook("import marimo\na = await counted('a')\nmarimo.stop(True)", "b = Echo(a)")
    assert results(run) == {"a": "a", "b": "skipped"}


@pytest.mark.parametrize("stop", ["mo.stop(True)", "Switch('a', cases={'b': 'b'}, name='s')['b'].text"])
def test_a_stopped_cell_skips_its_descendants_but_not_a_join(stop):
    run = as_notebook(
        f"{stop}\nword = 'w'",
        "a = Echo(word)",
        "mark('ran')\nb = Echo(a)",
        "c = Echo('c')",
        "j = MultiInput(a, b.failed, word, c)",
        "k = Echo(j.text)",
    )
    assert (run.status, [results(run)[name] for name in "abk"], marks()) == ("done", ["skipped", "skipped", "c"], [])


def test_a_cell_that_fails_stops_only_its_descendants_and_can_be_mended():
    cells = ["a = counted('a')", "b = Echo(str(n))", "j = MultiInput(a, b)"]
    run = as_notebook("n = 1 / 0", *cells)
    assert (run.status, [results(run)[name] for name in "abj"]) == ("failed", ["a", "skipped", "skipped"])
    graph_of("n = 1", *cells)
    assert run.resume().wait().status == "failed"
    assert (results(run.resume(source=True).wait()), marks()) == ({"a": "a", "b": "1", "j": "a1"}, ["a"])


def test_each_run_has_its_own_globals():
    graph = graph_of("seen = []", "t = Trigger('')", "a = until_file(t)", "seen.append(a.text)\nb = Echo(seen)")
    runs = [graph.start(text) for text in "12"]
    touch("go")
    assert [run.wait()["b"].data for run in runs] == [["1"], ["2"]]


def test_models_with_forward_references_and_the_notebooks_folder(park):
    models = (
        "from pydantic import BaseModel\nclass Tree(BaseModel):\n    leaf: 'Leaf'\nclass Leaf(BaseModel):\n    n: int"
    )
    run = as_notebook(models, "a = Echo(Tree(leaf={'n': 1}))", "b = Echo(f'{a.data.leaf.n} {mo.notebook_dir()}')")
    assert run["b"].text == f"1 {park.workspaces}"


def test_a_disabled_cell_and_its_descendants_do_not_run(park):
    cells = "@app.cell(disabled=True)\ndef _():\n    a = Echo('a')\n\n@app.cell\ndef _(a):\n    b = Echo(a)\n"
    assert results(load(park, cells).run()) == {"a": "skipped", "b": "skipped"}


@pytest.mark.parametrize("saved_as", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}])
@pytest.mark.parametrize(
    "cells",
    [
        "@app.cell\ndef _():\n    x = 1\n    x / 0  # here\n    return\n",
        "@app.cell(\n    hide_code=True,\n)\ndef _(\n    a,\n    b,\n):\n    1 / 0  # here\n    return\n",
        "@app.cell\ndef _(\n" + "".join(f"    a{n},\n" for n in range(30)) + "):\n    1 / 0  # here\n    return\n",
        "@app.cell\ndef _():\n    # one\n\n    # two\n    1 / 0  # here\n    return\n",
        "@app.cell\ndef _():\n\n\n    1 / 0  # here\n    return\n",
        "@app.cell\ndef _():\n    #\n    #\n    #\n    1 / 0  # here\n    return\n",
        "@app.cell\nasync def _():\n    s = '''\n    a\n    '''\n    await Echo(s)\n    1 / 0  # here\n    return\n",
        "@app.cell\ndef _():\n    Echo('a', wrong=1)  # here\n    return\n",
        "@app.function\n# why\n@node\ndef f(\n    x,\n):\n    return 1 / 0  # here\n\n@app.cell\ndef _():\n    f(1)\n",
        "@app.function(hide_code=True)\ndef f():\n    return 1 / 0  # here\n\n@app.cell\ndef _():\n    f()\n",
        "@app.class_definition\nclass A:\n    x = 1 / 0  # here\n",
        "    # still the setup cell\n    1 / 0  # here\n",
    ],
    ids=itertools.count(),
)
def test_an_error_points_at_its_line(park, cells, saved_as):
    graph = load(park, cells, **saved_as)
    error = graph.run().error
    line = (HEAD + cells).partition("# here")[0].count("\n") + 1
    assert (error.file, error.line, "agentpark/engine" in error.trace) == (str(graph.path), line, False)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("@app.cell\ndef _():\n    a = 1\n\n@app.cell\ndef _():\n    a = 2\n", "also defined"),
        ("@app.cell\ndef _(b):\n    a = b\n\n@app.cell\ndef _(a):\n    b = a\n", "depend on each other"),
        ("@app.cell\ndef _():\n    a = = 1\n", r"raw\.py:10"),
        ("@app.cell\ndef _():\n    a = 1\n    from os import *\n", r"raw\.py:11: marimo allows no `import \*`"),
        ("@app.cell\ndef _():\n    a = '\0'\n", r"raw\.py:10: .*null"),
        ('if __name__ == "__main__":\n    app.run()\n\n@app.cell\ndef _():\n    a = 1\n', r"raw\.py:12: .* after `if"),
    ],
)
def test_a_broken_notebook_is_refused_with_its_cause(park, cells, cause):
    with pytest.raises(UsageError, match=cause):
        load(park, cells)


def test_a_path_may_have_an_extension_in_capitals(park, monkeypatch):
    write_graph("a = Echo('a')").path.rename(park.workspaces / "FLOW.PY")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(park.workspaces))
    assert [Graph.load(path).run().result.text for path in ("FLOW.PY", "~/FLOW.PY")] == ["a", "a"]


def test_a_plain_script_is_not_a_notebook(park):
    (park.workspaces / "plain.py").write_text("print(1)\n")
    with pytest.raises(UsageError, match="not a marimo notebook"):
        Graph.load("plain")


def test_the_outline_executes_nothing():
    outline = graph_of(
        "mark('ran')\nt = Trigger('x')",
        "check = Approval(t, question='Go?')",
        "title = t.text.upper()",
        "out = Append(check.approved, text=title)",
        "mine = counted(out)",
    ).outline.to_json()
    assert [(node["name"], node["type_id"], node["settings"]) for node in outline["nodes"]] == [
        ("t", "basic_trigger_node", {}),
        ("check", "approval_node", {"question": "Go?"}),
        ("out", "append_node", {}),
        ("mine", "counted", {}),
    ]
    assert [tuple(edge.values()) for edge in outline["edges"]] == [
        ("t", "", "check", 0, ""),
        ("check", "approved", "out", 0, ""),
        ("t", "", "out", "text", "title"),
        ("out", "", "mine", 0, ""),
    ]
    assert marks() == []


def test_stop_in_a_body_skips_that_item():
    run = as_notebook("def body(n):\n    mo.stop(n == 1)\n    return n", "m = Map([0, 1, 2], body=body)")
    assert run["m"].data == [0, None, 2]


def test_a_body_may_use_a_value_that_holds_itself():
    assert as_notebook("ring = []\nring.append(ring)", "m = Map([1], body=lambda _: len(ring))")["m"].data == [1]


def test_an_array_that_a_node_reads_counts_towards_its_fingerprint():
    def fingerprint(size):
        cells = (f"table = numpy.arange({size})", "@node(effect='pure')\ndef total():\n    return int(table.sum())")
        return write_graph(*cells, "x = total()", setup="import numpy").run()["x"].record.fingerprint

    assert fingerprint(3) == fingerprint(3) != fingerprint(4)
