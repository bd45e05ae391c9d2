"""What the drivers assume of marimo's private names. These fail first when a new marimo changes one."""

import ast
import subprocess
import sys
from contextvars import copy_context

import marimo as mo
import pytest
from marimo._ast.app import InternalApp
from marimo._ast.load import load_app

from agentpark.core.failure import MANGLED
from agentpark.notebook import marimo_internals as internals
from tests.flows import graph_of
from tests.notebooks import notebook_source


def test_cells_and_their_names_are_those_that_marimo_sees():
    graph = graph_of("a = Echo('a')\n_b = [x for x in 'ab']", "def f():\n    return a", "import json as j\nc = f()")
    theirs = InternalApp(load_app(graph.path)).graph.cells.values()
    assert [(c.text.code.strip(), c.defs) for c in graph.notebook.cells] == [(c.code.strip(), c.defs) for c in theirs]
    assert [cell.text.is_setup for cell in graph.notebook.cells] == [True, False, False, False]


def test_private_names_are_mangled_in_place():
    tree = ast.parse("_x = y\nz = _x")
    defs, refs = internals.scope_cell(tree, "c1")
    assert (defs, "y" in refs, ast.unparse(tree)) == ({"z"}, True, "_cell_c1_x = y\nz = _cell_c1_x")
    assert MANGLED.sub("", "_cell_c1_x") == "_x"


def test_stop_raises_what_no_except_exception_catches():
    with pytest.raises(internals.MarimoStopError) as caught:
        mo.stop(True)
    assert not isinstance(caught.value, Exception)


def test_the_notebooks_file_is_set_for_one_context(tmp_path):
    context = copy_context()
    context.run(internals.set_notebook_file, str(tmp_path / "a.py"))
    assert context.run(mo.notebook_dir) == tmp_path != mo.notebook_dir()


def test_an_element_takes_the_pages_value_without_calling_back():
    changes = []
    slider = mo.ui.slider(steps=[1, 10], on_change=changes.append)
    internals.set_frontend_value(slider, 1)
    assert (slider.value, internals.frontend_value(slider), internals.slider_steps(slider)) == (10, 1, [1, 10])
    assert (changes, internals.element_arguments(mo.ui.text(kind="password"))["kind"]) == ([], "password")


def test_a_notebook_knows_when_python_runs_it(tmp_path):
    file = tmp_path / "direct.py"
    cell = "from agentpark.notebook.marimo_internals import notebook_run_as_script\nprint(notebook_run_as_script())"
    file.write_text(notebook_source(cell))
    assert subprocess.check_output([sys.executable, file], text=True).strip() == str(file)
    assert internals.notebook_run_as_script() is None
