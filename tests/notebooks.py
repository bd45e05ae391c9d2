"""Writes notebooks for tests, in the format that marimo saves."""

import textwrap

from marimo._ast.cell import CellConfig
from marimo._ast.codegen import generate_filecontents

from agentpark import Graph, Park
from agentpark.nodes._registry import BUILT_IN


def notebook_source(*cells, setup=""):
    """Each string is one cell. The setup cell imports `mo`, `node` and the node types that the cells name."""
    cells = [textwrap.dedent(cell).strip() for cell in cells]
    setup = textwrap.dedent(setup).strip()
    used = [name for name in BUILT_IN if any(f"{name}(" in code for code in (*cells, setup))]
    codes = [f"import marimo as mo\nfrom agentpark import {', '.join([*used, 'node'])}\n{setup}".strip(), *cells]
    return generate_filecontents(codes, ["setup", *["_"] * len(cells)], [CellConfig() for _ in codes])


def write_graph(*cells, setup="", name="flow"):
    """Write workspaces/NAME.py in the test's park, and load it."""
    (Park.find().workspaces / f"{name}.py").write_text(notebook_source(*cells, setup=setup), encoding="utf-8")
    return Graph.load(name)
