"""Renaming a node, and finding where its variable is used."""

from __future__ import annotations

import ast
import keyword
import re
import unicodedata
from collections.abc import Container, Iterator
from contextlib import suppress

from agentpark.core.errors import UsageError
from agentpark.notebook.edits.draft import Draft
from agentpark.notebook.edits.source import Items, Source, Splice, literal
from agentpark.notebook.outline import OutlineNode

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)


def check_variable(name: str, taken: Container[str]) -> str:
    is_stable = unicodedata.normalize("NFKC", name) == name  # Python reads names in this form
    if not (name.isidentifier() and is_stable) or keyword.iskeyword(name) or name.startswith("_"):
        raise UsageError(f"{name!r} cannot be a node's name. Use letters, digits and _, starting with a letter.")
    if name in taken:
        raise UsageError(f"This notebook already uses the name {name}. Choose another.")
    return name


def rename_node(draft: Draft, node: str, name: str) -> Draft:
    """Its variable and every use of it; or its `name=`, if it has one or has no variable."""
    renamed, source = draft.node(node), draft.source
    if name == node:
        return draft
    call = draft.call(renamed)
    given = next((keyword.value for keyword in call.keywords if keyword.arg == "name"), None)
    if given or not renamed.variable:
        code = literal(check_variable(name, draft.outline.nodes))
        return draft.after([source.replace(given, code)] if given else Items(source, call).insert(f"name={code}"))
    uses, blocks = set(uses_of(draft, renamed)), _statements_using(draft, renamed)
    inner = [inside for statement in blocks for inside in ast.walk(statement)]
    check_variable(name, draft.names)
    texts = [n for n in inner if isinstance(n, ast.JoinedStr) and uses.intersection(ast.walk(n))]
    in_texts = {inside for text in texts for inside in ast.walk(text) if inside is not text}
    splices = [source.replace(use, name) for use in uses - in_texts]
    for text in (text for text in texts if text not in in_texts):
        splices += _rename_in_text(source, text, uses, renamed.variable, name)
    edited = draft.after(splices)
    now = [*edited.outline.nodes.values()][[*draft.outline.nodes].index(node)]
    if sum(1 for _ in uses_of(edited, now)) != len(uses):
        raise UsageError(f"Code that reads {node} has a {name} of its own. Choose another name.")
    if any(renamed.variable in cell.refs | cell.defs for cell in edited.notebook.cells):
        raise UsageError(f"{node} is used in a way that cannot be followed. Rename it in the editor.")
    return edited


def _rename_in_text(source: Source, text: ast.JoinedStr, uses: set[ast.Name], old: str, new: str) -> Iterator[Splice]:
    """Python 3.11 misplaces the names inside an f-string, so each candidate is tried."""
    start, code = source.span(text)[0], source.of(text)
    names = [node for node in ast.walk(text) if isinstance(node, ast.Name)]
    for found in re.finditer(rf"\b{old}\b", code):
        with suppress(SyntaxError):
            tried = ast.parse(f"({code[: found.start()]}{new}{code[found.end() :]})")
            after = [node for node in ast.walk(tried) if isinstance(node, ast.Name)]
            if any(was in uses and now.id == new for was, now in zip(names, after, strict=False)):
                yield Splice(start + found.start(), start + found.end(), new)


def _statements_using(draft: Draft, node: OutlineNode) -> list[ast.stmt]:
    cells = [cell for cell in draft.notebook.cells if cell is node.cell or node.variable in cell.parents]
    return [statement for cell in cells for statement in draft.blocks[cell.index].body]


def uses_of(draft: Draft, node: OutlineNode) -> Iterator[ast.Name]:
    """Where its variable is written or read, apart from scopes that have their own of that name."""
    stack: list[ast.AST] = [*reversed(_statements_using(draft, node))] if node.variable else []
    while stack:
        current = stack.pop()
        if isinstance(current, ast.Name) and current.id == node.variable:
            yield current
        elif isinstance(current, _FUNCTIONS) and node.variable in _locals(current):
            stack += [*current.args.defaults, *filter(None, current.args.kw_defaults)]
        elif isinstance(current, ast.ClassDef) and node.variable in _locals(current):
            stack += [member for member in current.body if isinstance(member, _FUNCTIONS)]
        elif isinstance(current, _COMPREHENSIONS) and any(
            node.variable in _locals(g.target) for g in current.generators
        ):
            stack.append(current.generators[0].iter)
        else:
            stack += ast.iter_child_nodes(current)


def _locals(scope: ast.AST) -> Iterator[str | None]:
    stack = [scope]
    while stack:
        current = stack.pop()
        if isinstance(current, ast.arg):
            yield current.arg
        elif isinstance(current, ast.Name) and isinstance(current.ctx, ast.Store):
            yield current.id
        stack += [c for c in ast.iter_child_nodes(current) if not isinstance(c, _SCOPES)]
