"""A notebook's nodes, edges and literal settings, read from its source without executing any of it."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from agentpark.core.contract import FAILED
from agentpark.core.errors import UsageError, not_found
from agentpark.core.failure import MANGLED
from agentpark.engine.arguments import is_plain
from agentpark.nodes._registry import BUILT_IN, built_in
from agentpark.notebook.cells import Cell, Notebook

_READS = ("text", "data", "files", "message", "status", "usage", "error", "name", "comment")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


@dataclass(frozen=True)
class NodeKind:
    name: str
    type_id: str
    is_trigger: bool = False
    is_join: bool = False


@dataclass(eq=False)
class OutlineNode:
    name: str
    kind: NodeKind
    cell: Cell = field(repr=False)
    call: ast.Call = field(repr=False)
    variable: str | None  # the name that it is assigned to

    @property
    def inputs(self) -> list[ast.expr]:
        return self.call.args[1:] if self.kind.name == "OnEvent" else self.call.args

    @property
    def keywords(self) -> list[ast.keyword]:
        """With the key of an OnEvent, which is a setting that may stand where others have an input."""
        key = [ast.keyword("key", self.call.args[0])] if len(self.inputs) < len(self.call.args) else []
        return key + self.call.keywords

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that are literals."""
        return {k.arg: value[0] for k in self.keywords if k.arg and (value := literal_value(k.value))}

    @property
    def expressions(self) -> dict[str, str]:
        """The other settings, as source."""
        return {k.arg or "**": _source(k.value) for k in self.keywords if not (k.arg and literal_value(k.value))}

    def to_json(self) -> dict[str, Any]:
        inputs = [{"value": v[0]} if (v := literal_value(arg)) else {"source": _source(arg)} for arg in self.inputs]
        return {
            "name": self.name,
            "type": self.kind.name,
            "type_id": self.kind.type_id,
            "cell": self.cell.index,
            "line": self.call.lineno,
            "inputs": inputs,
            "settings": self.settings,
            "expressions": self.expressions,
        }


@dataclass(frozen=True)
class Edge:
    source: str
    port: str  # "" for the node's own result
    target: str
    slot: int | str  # an input's position, or a keyword; "" if only the target's cell reads the source
    via: str = ""  # the plain variable in between, if any


class Outline:
    def __init__(self, notebook: Notebook) -> None:
        self.notebook = notebook
        self.nodes: dict[str, OutlineNode] = {}
        self.nodes_of: dict[Cell, list[OutlineNode]] = defaultdict(list)
        # Cells run in any order, so the names of repeats are shared out in advance, in the file's order.
        self.reserved: dict[Cell, dict[str, list[str]]] = defaultdict(dict)
        self.last_holder: dict[str, Cell] = {}
        self.counts: Counter[str] = Counter()
        self._kinds = dict(_node_kinds(notebook))
        for cell in notebook.cells:
            for call in sorted(calls_in(cell.tree), key=lambda call: (call.end_lineno, call.end_col_offset)):
                if kind := self.kind_of(call.func):
                    self._add(cell, call, kind)
        self.failed_ports = {
            name
            for cell in notebook.cells
            for name, port in references(cell.tree)
            if port == FAILED and isinstance(name, str)
        }
        self._edges: list[Edge] | None = None

    def kind_of(self, function: ast.expr) -> NodeKind | None:
        if isinstance(function, ast.Attribute) and isinstance(function.value, ast.Name):
            through_package = f"{function.value.id}." in self._kinds and function.attr in BUILT_IN
            return _built_in_kind(function.attr) if through_package else None
        return self._kinds.get(function.id) if isinstance(function, ast.Name) else None

    def _add(self, cell: Cell, call: ast.Call, kind: NodeKind) -> None:
        site = self.notebook.sites.get((call.end_lineno, call.end_col_offset))
        variable = site.target if site else None
        given = next((k.value for k in call.keywords if k.arg == "name"), None)
        if given and not isinstance(given, ast.Constant):
            return  # named only when it runs
        base = str(given.value) if isinstance(given, ast.Constant) and given.value else variable or kind.name
        name = f"{base}[{self.counts[base]}]" if self.counts[base] else base
        self.counts[base] += 1
        self.last_holder[base] = cell
        self.reserved[cell].setdefault(base, []).append(name)
        self.nodes[name] = OutlineNode(name, kind, cell, call, variable)
        self.nodes_of[cell].append(self.nodes[name])

    @property
    def edges(self) -> list[Edge]:
        if self._edges is None:
            self._edges = list(dict.fromkeys(self._find_edges()))
        return self._edges

    def _find_edges(self) -> Iterator[Edge]:
        # The nodes that each variable's value comes from, and whether it is the node itself.
        behind: dict[object, tuple[list[str], bool]] = {}
        for cell in self.notebook.order:
            here = self.nodes_of[cell]
            read = list(dict.fromkeys(source for name in cell.parents for source in behind.get(name, ([], 0))[0]))
            local: dict[object, tuple[list[str], bool]] = {}
            for node in here:
                slots: list[tuple[int | str, ast.expr]] = [*enumerate(node.call.args)]
                slots += [(keyword.arg or "**", keyword.value) for keyword in node.call.keywords]
                for slot, value in slots:
                    for name, port in references(value, stop_at=local):
                        sources, direct = local.get(name) or behind.get(name) or ([], True)
                        for source in sources:
                            yield Edge(source, port if direct else "", node.name, slot, "" if direct else str(name))
                local[node.call] = ([node.name], True)
                if node.variable:
                    key = f"_cell_c{cell.index}{node.variable}" if node.variable.startswith("_") else node.variable
                    local[key] = ([*local.get(key, ([], 0))[0], node.name], True)
            for name in cell.defs:
                behind[name] = local.get(name) or ([*read, *(node.name for node in here)], False)

    @cached_property
    def _triggers(self) -> list[OutlineNode]:
        return [node for node in self.nodes.values() if node.kind.is_trigger]

    def start_at(self, node: str | None, *, has_input: bool = False) -> str | None:
        """The node at which a run starts: the named one, the one `Trigger`, the only trigger, or None for all."""
        triggers = self._triggers
        by_hand = [trigger for trigger in triggers if trigger.kind.name == "Trigger"]
        if node is not None:
            if node not in self.nodes and node not in self.notebook.definers:
                raise not_found(f"node in {self.notebook.path.name}", node, self.nodes)
            return node
        if len(by_hand) == 1 or len(triggers) == 1:
            return (by_hand or triggers)[0].name
        if triggers or has_input:
            reason = "has several triggers" if triggers else "has no Trigger to take the input"
            choices = ", ".join(candidate.name for candidate in triggers or self.nodes.values())
            raise UsageError(f"{self.notebook.path.name} {reason}. Name the node to start at (--node): {choices}.")
        return None

    def last_of(self, finished: Iterable[str]) -> str | None:
        """Of the nodes that finished, in the order they were made, the one that gives the graph's result."""
        feeding = {edge.source for edge in self.edges if edge.slot != "after" and edge.port != FAILED}
        place = {name: number for number, name in enumerate(self.nodes)}
        ends = [name for name in finished if name not in feeding]
        return max(reversed(ends), key=lambda name: place.get(name, -1), default=None)

    def to_json(self) -> dict[str, Any]:
        return {
            "nodes": [node.to_json() for node in self.nodes.values()],
            "edges": [asdict(edge) for edge in self.edges],
            "cells": [
                {
                    "line": cell.line,
                    "code": cell.text.code,
                    "defs": sorted(cell.defs),
                    "refs": sorted(filter(None, cell.parents)),
                }
                for cell in self.notebook.cells
            ],
        }


def _built_in_kind(name: str) -> NodeKind:
    node_type = built_in(name)
    return NodeKind(name, node_type.type_id, node_type.is_trigger, node_type.is_join)


def _node_kinds(notebook: Notebook) -> Iterator[tuple[str, NodeKind]]:
    """The names that stand for node types. A name for the package itself ends in a dot."""
    statements = [statement for cell in notebook.cells for statement in cell.tree.body]
    markers = {"node", "Node"}
    for statement in statements:
        if isinstance(statement, ast.Import):
            for alias in statement.names:
                if alias.name == "agentpark":
                    yield f"{alias.asname or alias.name}.", NodeKind("", "")
        elif isinstance(statement, ast.ImportFrom) and statement.module in ("agentpark", "agentpark.nodes"):
            for alias in statement.names:
                if alias.name in BUILT_IN:
                    yield alias.asname or alias.name, _built_in_kind(alias.name)
                elif statement.module == "agentpark.nodes":
                    yield alias.asname or alias.name, NodeKind(alias.name, alias.name)
                elif alias.name in markers and alias.asname:
                    markers.add(alias.asname)
        match statement:  # a drop-in, as an exported app names it
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(ast.Name("carried"), "node"))):
                yield name, NodeKind(name, name)
    for statement in statements:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            marks = [*statement.decorator_list, *getattr(statement, "bases", [])]
            if any(
                _source(mark.func if isinstance(mark, ast.Call) else mark).rpartition(".")[2] in markers
                for mark in marks
            ):
                name = MANGLED.sub("", statement.name)
                yield statement.name, NodeKind(name, name)


def calls_in(tree: ast.AST) -> Iterator[ast.Call]:
    """The calls that a cell makes itself, not those in the functions that it defines."""
    stack = [tree]
    while stack:
        current = stack.pop()
        if isinstance(current, ast.Call):
            yield current
        stack += [child for child in ast.iter_child_nodes(current) if not isinstance(child, _DEFINITIONS)]


def references(tree: ast.AST, stop_at: Iterable[object] = ()) -> Iterator[tuple[object, str]]:
    """Each variable, or call in `stop_at`, that an expression uses, with the port that it takes of it."""
    stack = [(tree, "")]
    while stack:
        current, port = stack.pop()
        match current:
            case ast.Name(id=name):
                yield name, port
            case ast.Call() if current in stop_at:
                yield current, port
            case ast.Attribute(value=value, attr=attribute):
                stack.append((value, "" if attribute in _READS else attribute))
            case ast.Subscript(value=value, slice=ast.Constant(value=key)):
                stack.append((value, str(key)))
            case _:
                stack += [(child, "") for child in reversed(list(ast.iter_child_nodes(current)))]


def literal_value(expression: ast.expr) -> tuple[Any] | None:
    try:
        value = ast.literal_eval(expression)
    except (ValueError, TypeError):
        return None
    return (value,) if is_plain(value) else None


def _source(expression: ast.AST) -> str:
    return MANGLED.sub("", ast.unparse(expression))
