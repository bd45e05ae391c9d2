"""Writes the manual's node and command references from the code: all that follows MARK on each page."""

import inspect
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

from agentpark import Node
from agentpark.cli import _app
from agentpark.nodes._registry import BUILT_IN, built_in

COMMAND = "python -m tests.manual.reference"
MARK = f"<!-- The rest of this page is written from the code by: {COMMAND} -->"
DOCS = Path(__file__).parents[2] / "docs"
# Where the manual says more about the node types of a module.
GUIDES = {
    "_agent": "[Agents](agents.md)",
    "_channels": "[Chat channels](channels.md)",
    "_coding": "[Coding pipelines](coding.md)",
    "_console": "[Building graphs](graphs.md#consolecommand)",
    "_generation": "[Images, video and 3D models](media.md)",
    "_gui": "[The desktop](desktop.md)",
    "_people": "[Building graphs](graphs.md#approval-and-ask)",
    "_repeat": "[Building graphs](graphs.md#loop-and-map)",
    "_routing": "[Building graphs](graphs.md#switch-and-multiinput)",
    "_save_file": "[Building graphs](graphs.md#savefile)",
    "_triggers": "[Triggers](triggers.md)",
    "event": "[Triggers](triggers.md#event-and-onevent)",
    "subgraph": "[Building graphs](graphs.md#subgraph)",
}
KINDS = {"string": "text", "boolean": "bool", "integer": "int", "number": "number", "array": "list", "object": "dict"}
FORMATS = {"path": "path", "python": "code", "duration": "duration", "date-time": "datetime", "date": "date"}
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def index(names):
    return " · ".join(f"[{name}](#{name.lower()})" for name in names)


def values(schema):
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(values(choice) for choice in choices if choice.get("type") != "null"))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if schema.get("format") in FORMATS:
        return FORMATS[schema["format"]]
    if (items := schema.get("items", {})).keys() & {"enum", "const"}:
        return f"list of {values(items)}"
    bounds = ", ".join(f"{sign} {schema[key]:,.15g}" for key, sign in BOUNDS.items() if key in schema)
    return f"{KINDS.get(schema.get('type'), '')} {bounds}".strip()


def default(field):
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, "", [], {}) or "if unset" in (field.description or "") else f"`{value}`"


def settings_rows(node_type, common=()):
    schemas = node_type.describe()["settings"]["properties"]
    fields = node_type.settings_model().model_fields
    rows = (
        [f"`{key}`", values(schemas[key]), default(field), field.description or ""] for key, field in fields.items()
    )
    return [row for row in rows if row not in common]


def inputs(node_type):
    least, most = node_type.inputs
    if most is None:
        return f"{least} or more" if least else "any number"
    count = f"{least} to {most}" if least != most else str(most or "none")
    return f"{count}, also as `{node_type.input_name}=`" if node_type.input_name else count


def nodes():
    header = ["Setting", "Values", "Default", "Meaning"]
    common = settings_rows(Node)
    yield from (table(header, common), "## Types", index(sorted(BUILT_IN)))
    for name, module in sorted(BUILT_IN.items()):
        node_type, guide = built_in(name), GUIDES.get(module.rpartition(".")[2])
        facts = [f"Effect: `{node_type.effect}`.", f"Inputs: {inputs(node_type)}."]
        facts += [f"Ports: {', '.join(f'`{port}`' for port in node_type.ports)}."] * bool(node_type.ports)
        facts += [f"Type id: `{node_type.type_id}`.", *([f"More in {guide}."] if guide else [])]
        yield from (f"### {name}", inspect.cleandoc(node_type.__doc__), " ".join(facts))
        yield table(header, settings_rows(node_type, common))


def spelling(parameter):
    if parameter.param_type_name == "argument":
        return (parameter.metavar or parameter.name.upper()).replace("[", "").replace("]", "").removesuffix("...")
    flags = ", ".join(parameter.opts)
    if parameter.is_flag:
        return flags
    annotation = parameter.type_descriptor.annotation
    choices = "|".join(get_args(annotation)) if get_origin(annotation) is Literal else ""
    word = {int: "N", float: "N", datetime: "YYYY-MM-DD"}.get(annotation, parameter.opts[0][2:].upper())
    return f"{flags} {parameter.metavar or choices or word}"


def usage(words, command):
    parts = ["agentpark", *words]
    for argument in (each for each in command.params if each.param_type_name == "argument"):
        word = spelling(argument) + "..." * (argument.nargs == -1)
        parts.append(word if argument.required else f"[{word}]")
    options = [each for each in command.params if each.param_type_name == "option"]
    parts += [spelling(each) for each in options if each.required]
    parts += ["[OPTIONS]"] * any(not each.required and each.opts != ["--json"] for each in options)
    return " ".join(parts + ["[--json]"] * any(each.opts == ["--json"] for each in options))


def meaning(parameter):
    has_default = parameter.default not in (None, False, "") and not parameter.required
    return f"{parameter.help or ''} {f'Default: `{parameter.default}`.' if has_default else ''}".strip()


def describe(words, command):
    inner = getattr(command, "commands", {})
    about = " ".join(command.help.split())
    yield about if inner and not command.invoke_without_command else f"`{usage(words, command)}`: {about}"
    listed = [each for each in command.params if each.opts != ["--json"]]
    rows = [[f"`{spelling(each)}`", meaning(each)] for each in listed if meaning(each) or each.opts[0].startswith("-")]
    yield table(["Parameter", "Meaning"], rows)
    for name, each in inner.items():
        yield from describe([*words, name], each)


def commands():
    found = dict(sorted(typer.main.get_command(_app()).commands.items()))
    yield index(found)
    for name, command in found.items():
        yield from (f"### {name}", *describe([name], command))


PAGES = {DOCS / "nodes.md": nodes, DOCS / "cli.md": commands}


def render(page):
    opening = page.read_text("utf-8").partition(MARK)[0].rstrip()
    return "\n\n".join(filter(None, [opening, MARK, *PAGES[page]()])) + "\n"


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(render(page), encoding="utf-8", newline="\n")
