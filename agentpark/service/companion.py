"""The companion: an ordinary Agent, in a notebook that is never saved, with tools for the park's graphs."""

from __future__ import annotations

from typing import Any

from agentpark.capabilities.toolbox import describe_toolbox
from agentpark.core.contract import OWNER, check_settings
from agentpark.core.errors import UsageError
from agentpark.core.message import Message
from agentpark.core.park import Park
from agentpark.nodes._agent import Agent
from agentpark.notebook.cells import Notebook
from agentpark.notebook.graph import Graph, GraphRun
from agentpark.service.graph_tools import GRAPH_TOOLS
from agentpark.store import Store
from agentpark.store.memory import MemoryKey

GRAPH = "_companion"  # no graph in workspaces/ can have this id
NODE = "companion"
SKILL = "writing-graphs"
DEFAULT_TOOLS = ["list_capabilities", "manage_capability", "list_files", "read_file", "search_memory"]
_PROMPT = (
    "You are the companion of an AgentPark, a folder of AI workflows called graphs. Help its owner to find, "
    "understand, run and write them. Look things up with your tools instead of guessing, and answer briefly, "
    f"in Markdown. Before you write or change a graph, load the skill {SKILL}."
)
_SOURCE = f"""import marimo

app = marimo.App()

with app.setup:
    from agentpark import Agent, Park
    from agentpark.service.companion import companion_settings


@app.cell
def _():
    {NODE} = Agent("", **companion_settings(Park.find({{root!r}})))
    return
"""


def companion_settings(park: Park) -> dict[str, Any]:
    """The Agent's settings: those of [companion] in agentpark.toml, added to its own."""
    given, file = park.settings.get("companion", {}), park.root / "agentpark.toml"
    if not isinstance(given, dict):
        raise UsageError(f"{file}: `companion` is a section. Write [companion], and its settings below that.")
    try:
        check_settings("Agent", Agent.Settings, given)
    except UsageError as error:
        raise UsageError(f"{file}, under [companion]: {error}") from None
    return given | {
        "system_prompt": f"{_PROMPT}\n\n{given.get('system_prompt', '')}".strip(),
        "tools": [*GRAPH_TOOLS, *given.get("tools", DEFAULT_TOOLS)],
        "skills": [SKILL, *given.get("skills", [])],
    }


def check_companion(park: Park) -> None:
    describe_toolbox(check_settings("Agent", Agent.Settings, companion_settings(park)), park)


def tell_companion(park: Park, message: str | Message, *, conversation: str = OWNER) -> GraphRun:
    """Start a turn, and return at once."""
    companion_settings(park)  # a mistake in them is an error here, and not a failed run
    source = _SOURCE.format(root=str(park.root))
    graph = Graph(Notebook.of(park.workspaces.resolve() / f"{GRAPH}.py", source), park)
    return graph.start(message, node=NODE, conversation=conversation)


def clear_companion(park: Park, *, conversation: str = OWNER) -> int:
    """Forget the conversation, and say how many messages that was."""
    return Store.of(park).recall.clear(MemoryKey(GRAPH, conversation, NODE))
