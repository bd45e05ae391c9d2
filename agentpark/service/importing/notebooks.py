"""Writes wired steps as a notebook: one node a cell, under the names that the nodes had."""

from __future__ import annotations

import builtins
import keyword
import re
import textwrap
import unicodedata
from collections.abc import Iterator

from agentpark.nodes._registry import BUILT_IN
from agentpark.notebook.edits.source import literal
from agentpark.notebook.marimo_internals import notebook_text
from agentpark.notebook.starters import free_variable
from agentpark.service.importing.source import OldNode
from agentpark.service.importing.wiring import AGAIN, UNKNOWN, Feed, Step

_WIDTH = 96
_RESERVED = {*BUILT_IN, UNKNOWN, "Context", "Skipped", "app", "marimo", "message", "mo", "node", "setup"}
_STAND_IN = f'''@node(effect="pure")
def {UNKNOWN}(ctx: Context, message: str = "") -> str:
    """Stands for a node whose type has no counterpart. Put a node of your own in its place."""
    ctx.notice("This node's type was not imported, so it and all that it feeds are skipped.")
    raise Skipped'''


class NotebookWriter:
    def __init__(self, title: str, steps: list[Step]) -> None:
        self._title, self._steps = title, steps
        self._all = list(_with_bodies(steps))
        self._taken = set(_RESERVED)
        self._names: dict[Step, str] = {}
        self._variables: dict[Step, str] = {}
        used: set[str] = set()
        for step in sorted(self._all, key=lambda step: (step.old is None, not _is_variable(step.name))):
            variable = step.name if _is_variable(step.name) and step.name not in self._taken else None
            self._variables[step] = variable = variable or self._free(step.name)
            is_fit = step.old and step.name.isprintable() and "/" not in step.name and step.name not in used
            self._names[step] = step.name if is_fit else variable
            self._taken.add(variable)
            used.add(self._names[step])

    def _free(self, wanted: str) -> str:
        variable = free_variable(unicodedata.normalize("NFKC", wanted), self._taken)
        self._taken.add(variable)
        return variable

    def memory_names(self, steps: list[Step] | None = None, prefix: str = "") -> Iterator[tuple[OldNode, str]]:
        """Each original node, with the name under which it remembers here."""
        for step in self._steps if steps is None else steps:
            if step.old:
                yield step.old, prefix + self._names[step]
            yield from self.memory_names(step.body or [], f"{prefix}{self._names[step]}/")

    def text(self) -> str:
        kinds = {step.kind for step in self._all}
        cells = [f"mo.md({literal('# ' + _as_prose(self._title))})", *[_STAND_IN] * (UNKNOWN in kinds)]
        cells += ["\n".join([*self._lines(step), self._variables[step]]) for step in self._steps]
        names = sorted(kinds - {UNKNOWN} | ({"Context", "Skipped", "node"} if UNKNOWN in kinds else set()))
        imports = f"from agentpark import {', '.join(names)}"
        if len(imports) > _WIDTH:
            imports = "\n".join(["from agentpark import (", *(f"    {name}," for name in names), ")"])
        return notebook_text(cells, setup="import marimo as mo" + (f"\n\n{imports}" if names else ""))

    def _lines(self, step: Step) -> Iterator[str]:
        old, variable = step.old, self._variables[step]
        remarks = [*([old.label] if old and old.label != old.id else []), *step.remarks]
        if old and step.kind == UNKNOWN and (given := [key for key, value in old.settings.items() if value]):
            remarks.append(f"Its settings were: {', '.join(given)}.")
        for remark in remarks:
            yield from (f"# {line}" for line in textwrap.wrap(_printable(remark), _WIDTH))
        settings, arguments = dict(step.settings), [self._feed(feed) for feed in step.feeds]
        if step.kind == "InputOutputTest":
            slots = range(max(step.inputs, default=-1) + 1)
            arguments = [self._feed(step.inputs[slot][0]) if slot in step.inputs else '""' for slot in slots]
        elif step.is_trigger and (first := "key" if step.kind == "OnEvent" else "text") in settings:
            arguments = [_value(settings.pop(first))]
        if step.body is not None:
            function = self._free(f"{variable} pass")
            yield f"def {function}({self._message(step)}):"
            yield from (f"    {line}" for inner in step.body for line in self._lines(inner))
            yield from (f"    return {self._feed((step.result or [Feed(step, AGAIN)])[0])}", "", "")
            arguments.append(f"body={function}")
        arguments += [f"{key}={_value(value)}" for key, value in settings.items()]
        if self._names[step] != variable:
            arguments.append(f"name={literal(self._names[step])}")
        line = f"{variable} = {step.kind}({', '.join(arguments)})"
        if len(line) <= _WIDTH and "\n" not in line:
            yield line
        else:
            yield f"{variable} = {step.kind}("
            yield from (f"    {line}" for argument in arguments for line in f"{argument},".split("\n"))
            yield ")"

    def _message(self, loop: Step) -> str:
        """The parameter of a loop's body. One that holds another loop needs a name of its own."""
        return "message" if loop.depth == 1 else f"_{self._variables[loop]}_message".lstrip("_")

    def _feed(self, feed: Feed) -> str:
        step, variable = feed.step, self._variables[feed.step]
        if step.kind == "Loop":
            return self._message(step) if feed.port == AGAIN else variable
        if step.kind == "ConsoleCommand":
            return f"{variable}.{('stdout', 'stderr', 'returncode')[feed.port]}"
        return f"{variable}[{feed.port}]" if step.kind == "InputOutputTest" else variable


def _with_bodies(steps: list[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from _with_bodies(step.body or [])


def _is_variable(name: str) -> bool:
    is_plain = name.isidentifier() and name == unicodedata.normalize("NFKC", name) and not name.startswith("_")
    return is_plain and not (keyword.iskeyword(name) or hasattr(builtins, name))


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _as_prose(text: str) -> str:
    return re.sub(r'[<&"\\\[`]', lambda found: f"&#{ord(found[0])};", _printable(text).strip())


def _value(value: object) -> str:
    """A long text gets a line of source for each of its own lines."""
    lines = value.splitlines(keepends=True) if isinstance(value, str) and len(value) > _WIDTH // 2 else []
    if len(lines) < 2:
        return literal(value)
    return "\n".join(["(", *(f"    {literal(line)}" for line in lines), ")"])
