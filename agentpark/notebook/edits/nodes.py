"""Edits that add, copy and delete nodes."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence

from agentpark.core.contract import FAILED
from agentpark.core.errors import UsageError
from agentpark.nodes._registry import node_type
from agentpark.notebook.edits.arguments import connect, cut_wires, keyword_for
from agentpark.notebook.edits.blocks import add_import, drop_import, end_of, new_cell
from agentpark.notebook.edits.draft import Draft
from agentpark.notebook.edits.names import check_variable, uses_of
from agentpark.notebook.edits.source import Source, Splice, literal
from agentpark.notebook.outline import Outline, OutlineNode
from agentpark.notebook.starters import fewest_inputs, free_variable, module_of, starter_settings

_LONGEST_LINE = 100


def add_node(
    draft: Draft,
    type: str,
    name: str | None = None,
    inputs: Sequence[object] = (),
    settings: Mapping[str, object] | None = None,
    source: str | None = None,
    port: str = "",
) -> Draft:
    """In a new last cell. What the type cannot do without is filled in with blanks."""
    found, settings = node_type(type, draft.park), settings or {}
    if settings.keys() & {"name", "after"}:
        raise UsageError("`name` and `after` are not given as settings. Name the node, and connect it afterwards.")
    called, taken = found.__name__, {*draft.names, found.__name__}
    variable = check_variable(name, taken) if name is not None else free_variable(called, taken)
    blanks = ['""'] * (0 if found.input_name in settings else fewest_inputs(found, settings) - len(inputs))
    keywords = starter_settings(found, settings) | {keyword_for(key): literal(v) for key, v in settings.items()}
    arguments = [*map(literal, inputs), *blanks, *(f"{key}={code}" for key, code in keywords.items())]
    code = f"    {variable} = {called}({', '.join(arguments)})"
    if len(code) > _LONGEST_LINE:
        code = "\n".join([f"    {variable} = {called}(", *(f"        {argument}," for argument in arguments), "    )"])
    imports = [] if called in draft.notebook.definers else add_import(draft.source, module_of(found), called)
    edited = draft.after([*imports, new_cell(draft.source, f"{code}\n    {variable}")])
    if variable not in edited.outline.nodes:
        raise UsageError(f"This notebook uses the name {called} for something else. Rename that first.")
    edited.check_settings(variable, settings.keys())
    return edited if source is None else connect(edited, source, variable, port)


def duplicate_node(draft: Draft, node: str, name: str | None = None) -> Draft:
    """In a new cell below, with the same inputs and settings."""
    original = draft.node(node)
    call, block, source = draft.call(original), draft.blocks[original.cell.index], draft.source
    private = [n.id for n in ast.walk(original.call) if isinstance(n, ast.Name) and n.id.startswith("_cell_")]
    if private or not draft.statement(original):
        raise UsageError(f"{node} is part of its cell's code. Copy it in the editor (line {call.lineno}).")
    variable = check_variable(name, draft.names) if name is not None else free_variable(node, draft.names)
    (start, end), indent = source.span(call), source.indent_of(block.body[0])
    code = source.text[start:end]
    for given in (keyword.value for keyword in call.keywords if keyword.arg == "name"):
        code = source.text[start : source.span(given)[0]] + literal(variable) + source.text[source.span(given)[1] : end]
    return draft.after([new_cell(source, f"{indent}{variable} = {code}\n{indent}{variable}", block)])


def delete_node(draft: Draft, node: str, ungate: bool = False) -> Draft:
    """The nodes that it feeds are disconnected and stay. If code reads it, nothing is deleted."""
    _require_own_statement(draft, draft.node(node))
    if not ungate and (held := _held_back_by(draft.outline, node)):
        raise UsageError(
            f"{node} decides whether to run {', '.join(held)}. Without it, every run would do so unasked. "
            f"First delete what it holds back, or disconnect that from {node}."
        )
    draft = cut_wires(draft, lambda edge: edge.source == node)
    doomed = draft.node(node)
    block, source, statement = draft.blocks[doomed.cell.index], draft.source, draft.statement(doomed)
    shown = [s for s in block.body if isinstance(s, ast.Expr) and getattr(s.value, "id", 0) == doomed.variable]
    own = [s for s in block.body if s is statement or s in shown]
    within = {inner for s in own for inner in ast.walk(s)}
    if readers := [use for use in uses_of(draft, doomed) if use not in within]:
        raise UsageError(f"Code at line {readers[0].lineno} reads {node}. Change that in the editor first.")
    if len(own) < len(block.body):
        splices = [source.remove(*source.span(s)) for s in own]
    else:
        start = source.line_start(block.first_line)
        blank = len(before := source.text[:start]) - len(before.rstrip()) - len(source.line_after(len(before.rstrip())))
        splices = [Splice(start - blank, end_of(source, block))]
    left = Source(source.spliced(splices))
    return draft.with_text(left.spliced(drop_import(left, getattr(doomed.call.func, "id", ""))))


def _held_back_by(outline: Outline, node: str) -> list[str]:
    """The nodes that run only after an answer, on one branch, or on a failure of this one."""
    kind = outline.nodes[node].kind.name
    gates = (e for e in outline.edges if kind == "Approval" or e.port == FAILED or (kind == "Switch" and e.port))
    return list(dict.fromkeys(edge.target for edge in gates if edge.source == node))


def _require_own_statement(draft: Draft, node: OutlineNode) -> None:
    if draft.statement(node) is None:
        raise UsageError(f"{node.name} is part of its cell's code. Delete it in the editor (line {node.call.lineno}).")
