"""Which results are out of date, judged from the journal and the source alone. None of the graph is executed."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from functools import lru_cache

from agentpark.core.failure import MANGLED
from agentpark.notebook.cells import Cell, Notebook
from agentpark.notebook.outline import Outline
from agentpark.notebook.plan import Plan
from agentpark.store import Store
from agentpark.store.steps import StepRecord


def stale_nodes(store: Store, outline: Outline, results: Mapping[str, StepRecord]) -> dict[str, str]:
    """The reason for each of the finished steps in `results` that would not be made in the same way now."""
    made_in = {name: step.origin or step.run for name, step in results.items()}
    sources = {key: _source_of(store, store.runs.by_key(key).plan) for key in set(made_in.values())}
    now, reasons = _code_by_node(outline.notebook), dict[str, str]()
    for name, key in made_in.items():
        if (then := sources[key]) and _code_by_node(then).get(name) != now[name]:
            reasons[name] = "Its settings or its code have changed"
    for edge in outline.edges:  # in the order in which cells run
        if edge.target in reasons or edge.target not in results or edge.source not in results:
            continue
        if edge.source in reasons:
            reasons[edge.target] = f"It comes from {edge.source}, which is out of date"
        elif made_in[edge.source] > made_in[edge.target]:
            used = store.steps.get(results[edge.target].run, edge.source)
            if used and used.outputs_ref != results[edge.source].outputs_ref:
                reasons[edge.target] = f"It comes from an older result of {edge.source}"
    return reasons


@lru_cache(maxsize=64)
def _source_of(store: Store, plan: str | None) -> Notebook | None:
    return Plan.load(store, plan).notebook if plan else None


@lru_cache(maxsize=64)
def _code_by_node(notebook: Notebook) -> dict[str, int]:
    """A hash of each node's cell, and of the plain code that it reads. Comments, layout and imports do not count."""
    outline, hashes = notebook.outline, dict[Cell, int]()
    # Every cell reads the setup cell, so what it defines counts name by name.
    shared = {name: each for each in (notebook.setup.tree.body if notebook.setup else ()) for name in _defined(each)}
    for cell in notebook.order:
        kept = [each for each in cell.tree.body if not _is_inert(each)]
        for statement in kept:  # it grows meanwhile
            used = (shared.get(part.id) for part in ast.walk(statement) if isinstance(part, ast.Name))
            kept += [each for each in dict.fromkeys(used) if each and each not in kept]
        plain = [parent for parent in cell.parents.values() if not outline.nodes_of.get(parent)]
        read = [hashes[parent] for parent in plain if parent is not notebook.setup and hashes[parent]]
        hashes[cell] = hash((*(MANGLED.sub("", ast.dump(each)) for each in kept), *read)) if kept else 0
    return {name: hashes[node.cell] for name, node in outline.nodes.items()}


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [statement.name]
    return [part.id for part in ast.walk(statement) if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)]


def _is_inert(statement: ast.stmt) -> bool:
    only_shows = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Name)
    return only_shows or isinstance(statement, ast.Import | ast.ImportFrom)
