"""A change to a graph that comes from a program: checked first, and put to the owner as a run that asks."""

from __future__ import annotations

from collections.abc import Sequence

from agentpark.core.errors import Conflict, UsageError
from agentpark.core.message import Data, Message
from agentpark.core.park import Park
from agentpark.notebook.cells import Notebook
from agentpark.notebook.edits.kinds import Edit, edit_source
from agentpark.notebook.edits.source import plain_text
from agentpark.notebook.graph import GraphRun
from agentpark.notebook.marimo_internals import notebook_text
from agentpark.notebook.plan import Plan
from agentpark.notebook.queueing import enqueue
from agentpark.service import editing
from agentpark.service.graph_tools import check_source
from agentpark.service.wakeups import wake
from agentpark.store import Store

MOST_EDITS = 1000
_SETUP = "from agentpark import Trigger\nfrom agentpark.service.graph_tools import write_graph"
_CELLS = ["change = Trigger('')", "saved = write_graph(change.data['graph'], change.data['source'])"]


def drafted(park: Park, graph: str, version: str | None, source: str | None, edits: Sequence[Edit]) -> str:
    """The new source of that `version` or, without one, of a new graph. This imports drop-ins: call it `apart`."""
    editing.check_graph_name(graph)
    if len(edits) > MOST_EDITS:
        raise UsageError(f"There are over {MOST_EDITS:,} edits. Send the whole source instead.")
    if version is None and graph.casefold() in map(str.casefold, park.graph_ids()):
        raise Conflict(f"There is a graph named {graph} already. Choose another name, or edit that one.")
    if version is not None:
        if (file := editing.read_graph(park, graph)).version != version:
            raise Conflict(f"{graph} has changed since it was read. Read it, and make the change again.")
        if source is None and not edits:
            raise UsageError("There is nothing to change. Give `edits` or `source`.")
        source = file.source if source is None else source
    source = source or ""
    for edit in edits:
        source = edit_source(source, edit, park.workspaces / f"{graph}.py", park)
    check_source(park, graph, plain_text(source))
    return source


def propose(park: Park, graph: str, source: str) -> GraphRun:
    """Queue a run that shows the owner the source and what it changes, and saves it if they approve."""
    notebook = Notebook.of(park.root / "(proposal)", notebook_text(_CELLS, setup=_SETUP))  # journaled, and in no file
    plan = Plan(notebook, "change", Message(Data.of({"graph": graph, "source": source})))
    run, _ = enqueue(Store.of(park), plan)
    wake(park)
    return run
