"""A notebook that is being edited: its nodes, where they stand in its source, and what their types allow."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agentpark.core.contract import Settings, refuse_unknown_settings
from agentpark.core.errors import NotFound, UsageError, not_found
from agentpark.core.park import Park
from agentpark.engine.node import Node
from agentpark.nodes._registry import node_type
from agentpark.notebook.cells import Notebook
from agentpark.notebook.edits.blocks import Block, blocks_of, with_signatures
from agentpark.notebook.edits.source import Source, Splice, plain_text
from agentpark.notebook.outline import OutlineNode, calls_in, literal_value


class Draft:
    def __init__(self, text: str, path: Path, park: Park) -> None:
        self.park = park
        self.notebook = Notebook.of(path, plain_text(text))
        self.outline = self.notebook.outline
        self.text = text

    @cached_property
    def source(self) -> Source:
        return Source(self.text)

    @cached_property
    def blocks(self) -> list[Block]:
        return blocks_of(self.source)

    def after(self, splices: Iterable[Splice]) -> Draft:
        return self.with_text(self.source.spliced(splices))

    def with_text(self, text: str) -> Draft:
        """Refused if it is no longer a notebook that can run."""
        return Draft(with_signatures(text), self.notebook.path, self.park)

    def node(self, name: str) -> OutlineNode:
        if name not in self.outline.nodes:
            raise not_found(f"node in {self.notebook.path.name}", name, self.outline.nodes)
        return self.outline.nodes[name]

    def call(self, node: OutlineNode) -> ast.Call:
        """The node's call in the file's own tree, whose columns count the cell's indent."""
        in_file = calls_in(ast.Module(self.blocks[node.cell.index].body, []))
        return next(call for call, own in zip(in_file, calls_in(node.cell.tree), strict=True) if own is node.call)

    def statement(self, node: OutlineNode) -> ast.Assign | ast.AnnAssign | ast.Expr | None:
        """The statement that does nothing but make the node, if there is one."""
        call = self.call(node)
        for statement in self.blocks[node.cell.index].body:
            match statement:
                case ast.Assign([ast.Name()], value) | ast.AnnAssign(ast.Name(), _, value) | ast.Expr(value):
                    if value is call:
                        return statement
        return None

    @cached_property
    def names(self) -> set[str]:
        """Every name that a new variable could collide with."""
        used = {name for cell in self.notebook.cells for name in cell.refs}
        return {*used, *self.notebook.definers, *self.outline.nodes, "app", "marimo"}

    def type_of(self, node: OutlineNode) -> type[Node] | None:
        return type_of(node, self.notebook, self.park)

    def check_settings(self, name: str, changed: Collection[str]) -> None:
        """Refuse what the node's type would, as far as literals tell. Faults in other settings are let be."""
        node = self.node(name)
        found = self.type_of(node)
        if found is None:
            _check_own_type(node, self.notebook, changed)
            return
        given: dict[str, Any] = node.settings | dict.fromkeys(node.expressions, _unknown)
        count = len(node.inputs)
        if not count and found.input_name in given:
            count = 1
            del given[found.input_name]
        given = {k: v for k, v in given.items() if k not in ("name", "after") or found.takes_keyword(k, count)}
        is_open = given.pop("**", None) or any(isinstance(value, ast.Starred) for value in node.call.args)
        if not is_open:
            found.check_call(count, given)
        _validate(found.__name__, found.settings_model(), given, {*changed, *(f"{key}_" for key in changed)})


def type_of(node: OutlineNode, notebook: Notebook, park: Park) -> type[Node] | None:
    """None for a type that the notebook defines, which only executing it would give."""
    if definition_of(node, notebook):
        return None
    try:
        return node_type(node.kind.name, park)
    except NotFound:
        return None


def is_literal(value: ast.expr) -> bool:
    return literal_value(value) is not None


def _unknown() -> None:
    """Stands for an expression's value."""


def definition_of(node: OutlineNode, notebook: Notebook) -> ast.stmt | None:
    name = getattr(node.call.func, "id", "")
    cell = notebook.definers.get(name, node.cell)
    return next((statement for statement in cell.tree.body if getattr(statement, "name", None) == name), None)


def _check_own_type(node: OutlineNode, notebook: Notebook, changed: Collection[str]) -> None:
    definition, parameters = definition_of(node, notebook), []
    if isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef):
        parameters = [p.arg for p in (*definition.args.args[len(node.call.args) :], *definition.args.kwonlyargs)]
        for key in set(changed) - {*parameters, *Settings.model_fields, "name", "after"}:
            raise not_found(f"{node.kind.name} setting", key, [*parameters, *Settings.model_fields])
    common = {k: v for k, v in node.settings.items() if k in Settings.model_fields and k not in parameters}
    _validate(node.kind.name, Settings, common, changed)


def _validate(type_name: str, model: type[Settings], given: dict[str, Any], changed: Collection[str]) -> None:
    refuse_unknown_settings(type_name, model, {key: None for key in given if key in changed})
    try:
        model.model_validate(given)
    except ValidationError as error:
        for problem in error.errors():
            key = str(problem["loc"][0]) if problem["loc"] else ""
            if not key or (key in changed and given.get(key) is not _unknown):
                said = problem["msg"].removeprefix("Value error, ").rstrip(".")
                raise UsageError(f"{type_name} has a wrong setting. {key}{key and ': '}{said}.") from None
