"""What a new graph, a new node and a snippet begin as."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import get_origin

from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.engine.node import Node
from agentpark.nodes._registry import BUILT_IN, built_in, drop_ins
from agentpark.notebook.edits.source import literal
from agentpark.notebook.marimo_internals import notebook_text

_MOST_BLANKS = 20
_NEEDS_ONE_OF = {"Loop": {"count": "3"}, "Clock": {"hours": "1"}}  # where no single setting is required


def new_graph(*, empty: bool = False) -> str:
    if empty:
        return notebook_text([], setup="import marimo as mo")
    cells = [
        'question = Trigger("Name three moons of Jupiter.")\nquestion',
        'answer = Agent(question, system_prompt="Answer briefly.")\nanswer',
    ]
    return notebook_text(cells, setup="import marimo as mo\n\nfrom agentpark import Agent, Trigger")


def module_of(node_type: type[Node]) -> str:
    return "agentpark" if node_type.__name__ in BUILT_IN else "agentpark.nodes"


def free_variable(wanted: str, taken: Container[str]) -> str:
    stem = re.sub(r"\W+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", wanted).lower()).strip("_")
    stem = re.sub(r"_\d+$", "", stem) if stem.isidentifier() else "step"
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if not (name in taken or keyword.iskeyword(name) or hasattr(builtins, name)))


def fewest_inputs(node_type: type[Node], settings: Mapping[str, object] | None = None) -> int:
    for number in range(_MOST_BLANKS):
        with suppress(UsageError):
            node_type.check_call(number, dict(settings or {}))
            return number
    return node_type.inputs[0]


def starter_settings(node_type: type[Node], given: Container[str] = ()) -> dict[str, str]:
    """Source for the settings that a call cannot do without."""
    fields = node_type.settings_model().model_fields
    blanks: dict[object, str] = {Callable: "lambda item: item", dict: "{}", list: "[]", int: "1", float: "1"}
    required = {
        name: blanks.get(get_origin(field.annotation) or field.annotation, '""')
        for name, field in fields.items()
        if field.is_required() and name not in given
    }
    has_own = any(name in given for name in fields.keys() - Node.Settings.model_fields.keys())
    return required | ({} if has_own else _NEEDS_ONE_OF.get(node_type.__name__, {}))


def snippets(park: Park) -> Iterator[tuple[str, str]]:
    """For each node type, its name and a notebook that marimo offers as a snippet."""
    for node_type in (*map(built_in, BUILT_IN), *drop_ins(park)[0].values()):
        name = node_type.__name__
        try:
            about, settings = node_type.describe(), starter_settings(node_type)
        except Exception:  # `agentpark nodes` says what is wrong with this drop-in
            continue
        inputs = ['""'] * max(fewest_inputs(node_type), node_type.inputs[1] != 0)
        arguments = ", ".join([*inputs, *(f"{key}={code}" for key, code in settings.items())])
        variable = free_variable(name, [name])
        fields = about["settings"].get("properties", {})
        page = [
            about["description"],
            f"In the setup cell: `from {module_of(node_type)} import {name}`",
            "\n".join(f"- `{key}` {field.get('description', '')}" for key, field in reversed(fields.items())),
        ]
        prose = [f"mo.md({literal(text)})" for text in (f"# AgentPark: {name}", "\n\n".join(page))]
        yield name, notebook_text(["import marimo as mo", *prose, f"{variable} = {name}({arguments})"])
