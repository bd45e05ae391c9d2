"""One description of every tool, MCP server, skill and plugin. Making it starts no server."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from agentpark.capabilities.builtin import MODULES, built_in_tool
from agentpark.capabilities.mcp.config import Server
from agentpark.capabilities.plugins import find_plugins, plugin_folders
from agentpark.capabilities.sources import SHIPPED_SKILLS, all_servers, all_skills
from agentpark.capabilities.switches import KINDS, Kind, disabled_in
from agentpark.capabilities.tools import tool_of, tools_in
from agentpark.core.dropins import load_folder
from agentpark.core.errors import UsageError
from agentpark.core.park import Park


@dataclass(frozen=True)
class Capability:
    kind: Kind
    name: str
    file: str
    description: str = ""
    version: str = ""
    dependencies: tuple[str, ...] = ()
    diagnostics: tuple[str, ...] = ()
    source: str = ""  # "built-in", "park", "plugin NAME" or "package NAME"
    status: Literal["ready", "disabled", "broken"] = "ready"

    def to_json(self) -> dict[str, Any]:
        return {key: list(value) if isinstance(value, tuple) else value for key, value in asdict(self).items()}


def capabilities_of(park: Park, kind: Kind | None = None) -> list[Capability]:
    try:
        disabled = disabled_in(park)
    except UsageError:
        disabled = set()  # `doctor` and `config validate` say what is wrong with the settings
    plugins, mask = find_plugins(park), park.secrets.mask

    def finished(found: Capability) -> Capability:
        plugin = next((plugin for plugin in plugins if Path(found.file).is_relative_to(plugin.folder)), None)
        is_off = found.status == "disabled" or (found.kind, found.name) in disabled
        diagnostics = tuple(mask(text) for text in found.diagnostics if text)
        return replace(
            found,
            description=mask(found.description),
            diagnostics=diagnostics,
            source=found.source or (f"plugin {plugin.name}" if plugin else "park"),
            version=found.version or (plugin.version if plugin else ""),
            status="disabled" if is_off else "broken" if diagnostics else "ready",
        )

    return [finished(found) for each in ([kind] if kind else KINDS) for found in _FINDERS[each](park)]


def _tools(park: Park) -> Iterator[Capability]:
    offered, broken = tools_in([park.functions, *plugin_folders(park, "functions")])
    built_in = MODULES.keys() - {name for name, _, file in offered if file.parent == park.functions}
    counts = Counter([*built_in, *(name for name, _, _ in offered)])
    for name in sorted(built_in):
        tool = built_in_tool(name)
        yield replace(_tool(name, tool, inspect.getfile(tool.function)), source="built-in")
    for name, member, file in offered:
        found = _tool(name, member, str(file))
        yield found if counts[name] == 1 else replace(found, diagnostics=("Another tool has this name. Rename one.",))
    for failure in broken:
        yield Capability("tool", Path(failure.file).name, failure.file, diagnostics=(str(failure),))


def _tool(name: str, source: Any, file: str) -> Capability:
    try:
        return Capability("tool", name, file, tool_of(source).description)
    except Exception as error:  # an annotation can raise anything
        return Capability("tool", name, file, diagnostics=(str(error),))


def _servers(park: Park) -> Iterator[Capability]:
    for server in all_servers(park):
        found = Capability("mcp", server.name, str(server.file), diagnostics=(_why_unusable(server, park),))
        if settings := server.settings:
            # Arguments, paths and queries may hold keys, so they are not shown.
            host = urlsplit(settings.url.replace("[", "").replace("]", "")).netloc.rpartition("@")[2]
            needs = settings.command.partition(" ")[0] or host
            found = replace(
                found, description=settings.description or f"{settings.type}: {needs}", dependencies=(needs,)
            )
        yield replace(found, status="disabled") if server.is_disabled else found


def _why_unusable(server: Server, park: Park) -> str:
    try:
        server.resolved(park)
    except UsageError as error:
        return str(error)
    return server.error


def _skills(park: Park) -> Iterator[Capability]:
    for skill in all_skills(park):
        files = skill.files() if skill.listed_scripts else []
        missing = [
            f"{skill.file} lists {name}, which is missing." for name in skill.listed_scripts or () if name not in files
        ]
        needs = (skill.compatibility,) if skill.compatibility else ()
        is_shipped = skill.file.is_relative_to(SHIPPED_SKILLS) and park.skills != SHIPPED_SKILLS
        about = (skill.description, skill.version, needs, (skill.error, *missing), "built-in" if is_shipped else "")
        yield Capability("skill", skill.name, str(skill.file), *about)


def _plugins(park: Park) -> Iterator[Capability]:
    working = plugin_folders(park, "")
    for plugin in find_plugins(park):
        folders = [plugin.folder / part for part in ("functions", "nodes") if plugin.folder in working]
        broken = [str(file.error) for folder in folders for file in load_folder(folder) if file.error]
        about = (plugin.description, plugin.version, plugin.requires, (plugin.error, *broken), plugin.source)
        yield Capability("plugin", plugin.name, str(plugin.file), *about)


_FINDERS: dict[Kind, Callable[[Park], Iterator[Capability]]] = {
    "tool": _tools,
    "mcp": _servers,
    "skill": _skills,
    "plugin": _plugins,
}
