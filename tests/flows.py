"""Runs the same cells as a script or as a notebook, and runs Python in other processes."""

import linecache
import re
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress

import pytest

import agentpark
from agentpark import NodeFailed, Park, Run
from tests.notebooks import write_graph

WORD = re.compile(r"\w+")
# `mark` leaves a line in a file of the park, so that calls can be counted across processes.
TOOLS = """
import asyncio, os, time
from agentpark import Context

def in_park(name):
    return os.path.join(os.environ["AGENTPARK_HOME"], name)

def mark(text):
    with open(in_park("marks"), "a") as file:
        file.write(f"{text}\\n")
    return text

@node(effect="paid")
def counted(text: str) -> str:
    return mark(text)

@node(effect="paid")
def boom(text: str = "") -> str:
    raise ValueError("no good")

@node(effect="paid")
def until_file(text: str, name: str = "go") -> str:
    mark(text)
    while not os.path.exists(in_park(name)):
        time.sleep(0.005)
    return text
"""


def marks():
    file = Park.find().root / "marks"
    return file.read_text().splitlines() if file.exists() else []


def touch(name):
    (Park.find().root / name).touch()


def graph_of(*cells, name="flow"):
    return write_graph(*cells, setup=TOOLS, name=name)


def as_notebook(*cells, id=None):
    return graph_of(*cells).run(id=id)


def script_source(*cells):
    code = "\n".join(map(textwrap.dedent, [TOOLS, *cells]))
    return f"from agentpark import {', '.join(sorted({*agentpark.__all__} & {*WORD.findall(code)}))}\n{code}"


def as_script(*cells, id=None):
    file = Park.find().root / "script.py"
    file.write_text(script_source(*cells), encoding="utf-8")
    linecache.clearcache()
    with suppress(NodeFailed), Run("script", id=id) as run:
        exec(compile(file.read_text(encoding="utf-8"), str(file), "exec"), {"__name__": "script"})
    return run


both_ways = pytest.mark.parametrize("flow", [as_script, as_notebook])


def results(run):
    """Each node's text if it is done, else its status."""
    nodes = run.to_json()["nodes"]
    return {name: node["text"] if node["status"] == "done" else node["status"] for name, node in nodes.items()}


@contextmanager
def python(code):
    """Another process, in the same park, which is killed on leaving."""
    source = script_source(code)
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(code):
    with python(code) as process:
        output = process.communicate(timeout=60)[0]
        assert process.returncode == 0
        return output.strip()


def stored_bytes():
    """Read by another process, since closing a database's file here would drop this process's locks on it."""
    files = [str(file) for file in Park.find().memories.rglob("*") if file.is_file() and file.stat().st_size]
    code = "import sys; sys.stdout.buffer.writelines(open(file, 'rb').read() for file in sys.argv[1:])"
    return subprocess.check_output([sys.executable, "-S", "-c", code, *files])
