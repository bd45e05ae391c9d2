"""Checks a park. It calls no model and runs no graph, and one broken file stops no other check."""

from __future__ import annotations

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any, Literal

from agentpark.capabilities.registry import capabilities_of
from agentpark.capabilities.switches import disabled_in
from agentpark.coding.options import Options
from agentpark.core.budget import park_budgets
from agentpark.core.errors import AgentParkError, UsageError, not_found
from agentpark.core.files import read_text
from agentpark.core.limits import Limits
from agentpark.core.park import Park
from agentpark.core.safety import Safety
from agentpark.nodes._registry import drop_ins
from agentpark.providers import choose_provider, provider_files
from agentpark.service.capabilities import server_tools
from agentpark.service.channels import channel_problems
from agentpark.service.companion import check_companion
from agentpark.service.editing import hidden_module
from agentpark.service.mcp_access import Access
from agentpark.service.telemetry import Telemetry
from agentpark.service.validation import problems_in
from agentpark.store import Store


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "warning", "error"]
    detail: str


Checker = Callable[[Park], Iterator[Check]]
_TABLE_READERS: dict[str, Callable[[Park], object]] = {
    "budget": park_budgets,
    "capabilities": disabled_in,
    "coding": Options.of,
    "mcp_server": Access.of,
    "safety": Safety,
    "service": Limits.of,
    "telemetry": Telemetry.of,
}
_OTHER_SETTINGS = ("allowed_hosts", "channels", "companion", "default_provider", "fetch_allow", "notify")


def diagnose(park: Park) -> dict[str, Any]:
    """`ok`, and the `checks` of the installation and of all the park's files."""
    return _report(park, _installation, _store, _default_provider, _channels, *_FILES)


def validate(park: Park, graph: str | None = None, node: str | None = None) -> dict[str, Any]:
    """The same for the park's files alone, or for one graph or node."""
    if graph is not None:
        park.graph_path(graph)  # a wrong name is the caller's mistake, not the graph's
        return _as_json(list(_graph(park, graph, node)))
    if node is not None:
        raise UsageError("A node needs its graph. Add --graph NAME.")
    return _report(park, *_FILES)


def check_tools(park: Park) -> dict[str, Any]:
    """Load every tool and, unlike the other checks, start or reach every MCP server."""
    checks = []
    for each in (*capabilities_of(park, "tool"), *capabilities_of(park, "mcp")):
        why, detail = " ".join(each.diagnostics), each.source
        if each.kind == "mcp" and each.status == "ready":
            try:
                detail = f"{len(server_tools(park, each.name))} tools"
            except AgentParkError as error:
                why = str(error)
        if each.status != "disabled":
            checks.append(Check(f"{each.kind} {each.name}", "error" if why else "ok", why or detail))
    return _as_json(checks)


def _report(park: Park, *checkers: Checker) -> dict[str, Any]:
    checks: list[Check] = []
    for checker in checkers:
        try:
            checks.extend(checker(park))
        except Exception as error:
            said = str(error) if isinstance(error, AgentParkError) else repr(error)
            checks.append(Check(checker.__name__.strip("_").replace("_", " "), "error", park.secrets.mask(said)))
    return _as_json(checks)


def _as_json(checks: list[Check]) -> dict[str, Any]:
    return {"ok": all(check.status != "error" for check in checks), "checks": [asdict(check) for check in checks]}


def _installation(park: Park) -> Iterator[Check]:
    versions = [f"{name} {version(name)}" for name in ("agentpark", "marimo", "mcp")]
    yield Check("installation", "ok", ", ".join([*versions, f"Python {platform.python_version()}"]))
    if not park.workspaces.is_dir():
        yield Check("park", "warning", f"{park.root} has no workspaces/. `agentpark init DIR` makes a park.")
    elif not os.access(park.root, os.W_OK):
        yield Check("park", "error", f"{park.root} cannot be written to. Check its permissions.")
    else:
        yield Check("park", "ok", str(park.root))
    found = shutil.which("git")
    yield Check("git", "ok" if found else "warning", found or "It is not installed, so agents cannot use it.")


def _store(park: Park) -> Iterator[Check]:
    has_runs = any(park.memories.glob("[!.]*")) and Store.of(park).runs.newest(limit=1)
    yield Check("store", "ok", "It can be read." if has_runs else "It holds no runs yet.")


def _default_provider(park: Park) -> Iterator[Check]:
    yield Check("default provider", "ok", choose_provider(park).reason)


def _settings(park: Park) -> Iterator[Check]:
    file, problems = park.root / "agentpark.toml", []
    for name in park.settings:
        try:
            if name in _TABLE_READERS:
                _TABLE_READERS[name](park)
            elif name not in _OTHER_SETTINGS:
                raise not_found("setting or table", name, [*_TABLE_READERS, *_OTHER_SETTINGS], f"Mend {file}.")
        except AgentParkError as error:
            problems.append(Check(f"settings {name}", "error", park.secrets.mask(str(error))))
    fine = str(file) if file.exists() else "There is no agentpark.toml, so defaults apply."
    yield from problems or [Check("settings", "ok", fine)]


def _companion(park: Park) -> Iterator[Check]:
    check_companion(park)
    yield Check("companion", "ok", "Its settings are valid.")


def _providers(park: Park) -> Iterator[Check]:
    files = provider_files(park)
    yield from (Check(f"provider {name}", "error", why) for name, why in files.items() if isinstance(why, str))
    yield Check("providers", "ok", f"{sum(not isinstance(config, str) for config in files.values())} valid files")


def _capabilities(park: Park) -> Iterator[Check]:
    found = capabilities_of(park)
    for each in found:
        if each.status == "broken":
            yield Check(f"{each.kind} {each.name}", "error", " ".join(each.diagnostics))
    yield Check("capabilities", "ok", f"{sum(each.status == 'ready' for each in found)} ready")


def _channels(park: Park) -> Iterator[Check]:
    yield from (Check(f"channel {name}", "error", why) for name, why in channel_problems(park).items())


def _nodes(park: Park) -> Iterator[Check]:
    found, broken = drop_ins(park)
    yield from (Check("nodes", "error", park.secrets.mask(str(failure))) for failure in broken)
    yield Check("nodes", "ok", f"{len(found)} drop-in types")


def _graphs(park: Park) -> Iterator[Check]:
    for graph in park.graph_ids():
        yield from _graph(park, graph)
        if problem := hidden_module(graph):
            yield Check(f"graph {graph}", "warning", problem)


def _graph(park: Park, graph: str, node: str | None = None) -> Iterator[Check]:
    path = park.graph_path(graph)
    try:
        problems = problems_in(park, path, read_text(path), node)
    except UsageError as error:
        problems = [str(error)]
    yield from (Check(f"graph {graph}", "error", problem) for problem in problems)
    if not problems:
        yield Check(f"graph {graph}", "ok", str(path))


_FILES: tuple[Checker, ...] = (_settings, _companion, _providers, _capabilities, _nodes, _graphs)
