"""Finds the mistakes in a notebook without executing any of it."""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import agentpark
from agentpark.capabilities.switches import KINDS
from agentpark.capabilities.toolbox import describe_toolbox
from agentpark.core.contract import FAILED
from agentpark.core.errors import UsageError, not_found
from agentpark.core.failure import MANGLED
from agentpark.core.park import Park
from agentpark.nodes._registry import BUILT_IN, built_in, node_type
from agentpark.notebook.cells import Notebook
from agentpark.notebook.edits.draft import Draft
from agentpark.notebook.outline import OutlineNode
from agentpark.providers.choice import known_providers
from agentpark.service.capabilities import SETTING_OF, names_in, node_in


def problems_in(park: Park, path: Path, source: str, node: str | None = None) -> list[str]:
    """Each with its file and line. Settings that are code are not judged."""
    try:
        notebook = Notebook.of(path, source)
    except UsageError as error:
        return [str(error)]
    draft = Draft(source, path, park)
    nodes = [node_in(notebook.outline, node)] if node else list(notebook.outline.nodes.values())
    found = [] if node else [*_unknown_names(notebook), *_bad_imports(notebook, park)]
    for each in nodes:
        if each.kind.name in BUILT_IN:
            checks = (_check_call, _check_ports, _check_capabilities)
            found += [
                (each.call.lineno, f"{each.name}: {said}") for c in checks for said in _said(partial(c, draft, each))
            ]
    return [park.secrets.mask(f"{path}:{line}: {said}") for line, said in sorted(set(found))]


def _said(check: Callable[[], object]) -> list[str]:
    try:
        check()
    except UsageError as error:
        return [str(error)]
    return []


def _unknown_names(notebook: Notebook) -> Iterator[tuple[int, str]]:
    for cell in notebook.cells:
        if cell.text.is_unparsable:
            yield cell.line, "This cell is not valid Python. Mend it."
        for name in cell.refs - notebook.definers.keys() - vars(builtins).keys():
            if not name.startswith("_"):
                yield cell.line, f"`{MANGLED.sub('', name)}` is not defined. Import it in the setup cell, or define it."


def _bad_imports(notebook: Notebook, park: Park) -> Iterator[tuple[int, str]]:
    for statement in (statement for cell in notebook.cells for statement in cell.tree.body):
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        for alias in statement.names:
            module = (statement.module or "") if isinstance(statement, ast.ImportFrom) else alias.name
            if module == "agentpark" and alias.name not in (module, *agentpark.__all__, *BUILT_IN, "nodes"):
                yield statement.lineno, str(not_found("export of agentpark", alias.name, agentpark.__all__))
            elif module == "agentpark.nodes" and alias.name != module:
                yield from ((statement.lineno, said) for said in _said(partial(node_type, alias.name, park)))
            elif (top := module.partition(".")[0]) and not _can_import(top, notebook.path.parent):
                yield statement.lineno, f"The module `{top}` is not installed. Install it, or do without."


def _can_import(name: str, beside: Path) -> bool:
    return name in sys.modules or (beside / name).exists() or (beside / f"{name}.py").exists() or bool(find_spec(name))


def _check_call(draft: Draft, node: OutlineNode) -> None:
    kind, given = built_in(node.kind.name), {**node.settings, **node.expressions}
    draft.check_settings(node.name, given.keys())
    if "**" in given or kind.is_trigger:
        return
    if missing := [
        key for key, field in kind.Settings.model_fields.items() if field.is_required() and key not in given
    ]:
        raise UsageError(f"{node.kind.name} needs {' and '.join(f'`{key}=`' for key in missing)}.")


def _check_ports(draft: Draft, node: OutlineNode) -> None:
    kind, cases = built_in(node.kind.name), node.settings.get("cases")
    if node.kind.name == "Switch" and not isinstance(cases, dict):
        return
    ports = {"", FAILED, *kind.ports, *(map(str, [*cases, "default"]) if isinstance(cases, dict) else ())}
    for edge in draft.outline.edges:
        if edge.source == node.name and edge.port not in ports and not hasattr(kind, edge.port):
            raise not_found("port", edge.port, ports - {""})


def _check_capabilities(draft: Draft, node: OutlineNode) -> None:
    settings, park = node.settings, draft.park
    describe_toolbox(SimpleNamespace(**{SETTING_OF[kind]: names_in(node, kind) for kind in KINDS}), park)
    provider = settings.get("provider") or settings.get("provider_id")
    if isinstance(provider, str) and provider not in known_providers(park):
        raise not_found("provider", provider, known_providers(park))
    if node.kind.name == "Subgraph" and isinstance(settings.get("graph"), str) and "working_path" not in settings:
        beside = park.root / settings["graph"]
        park.graph_path(beside if beside.is_file() else settings["graph"])
