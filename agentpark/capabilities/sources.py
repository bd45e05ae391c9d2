"""Where skills and MCP servers come from, and which of them an agent's settings ask for. Nothing is started."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from agentpark.capabilities.mcp.config import Server, servers_in
from agentpark.capabilities.plugins import Plugin, find_plugins, plugin_folders
from agentpark.capabilities.skills.folders import Skill, skills_in
from agentpark.capabilities.switches import disabled_in
from agentpark.core.errors import UsageError, not_found
from agentpark.core.park import Park

T = TypeVar("T", bound=Skill | Server | Plugin)
_PACKAGE = Path(__file__).parents[1]
SHIPPED_SKILLS = (_PACKAGE / "_assets" if (_PACKAGE / "_assets").is_dir() else _PACKAGE.parent) / "skills"


def all_skills(park: Park) -> list[Skill]:
    """The park's, its plugins', and those that ship with AgentPark unless the park has its own copy."""
    found = [skill for folder in (park.skills, *plugin_folders(park, "skills")) for skill in skills_in(folder)]
    names = {skill.name for skill in found}
    return [*_without_namesakes(found), *(skill for skill in skills_in(SHIPPED_SKILLS) if skill.name not in names)]


def all_servers(park: Park) -> list[Server]:
    found = [server for folder in (park.root, *plugin_folders(park, "")) for server in servers_in(folder)]
    return list(_without_namesakes(found))


def _without_namesakes(found: list[T]) -> Iterator[T]:
    first: dict[str, T] = {}
    for item in found:
        if (other := first.setdefault(item.name, item)) is item or item.error:
            yield item
        else:
            yield replace(item, error=f"Both {other.file} and {item.file} use the name {item.name}. Rename one.")


def named(kind: str, name: str, found: Sequence[T]) -> T:
    """By its name, else by that or its folder's in any letter case."""
    matches = [item for item in found if item.name == name] or [
        item
        for item in found
        if name.casefold() in (item.name.casefold(), not isinstance(item, Server) and item.file.parent.name.casefold())
    ]
    if not matches:
        hint = " ".join(f"This one is broken: {item.error}" for item in found if item.error)
        raise not_found(kind, name, [item.name for item in found], hint or "`agentpark capabilities list` shows all.")
    return matches[0]


@dataclass(frozen=True)
class Chosen:
    plugins: list[Plugin]
    skills: list[Skill]
    servers: list[Server]
    left_out: list[str]  # those that are disabled


def choose(settings: Any, park: Park) -> Chosen:
    """What `skills`, `mcp_servers` and `plugins` name, and all that those plugins bring."""
    disabled = disabled_in(park)
    left_out: list[str] = []
    plugins: list[Plugin] = []

    def usable(kind: str, names: list[str], find: Callable[[Park], Sequence[T]]) -> list[T]:
        found = find(park) if names or plugins else []
        wanted: list[T] = [named({"mcp": "MCP server"}.get(kind, kind), name, found) for name in names]
        wanted += [item for item in found if any(item.file.is_relative_to(plugin.folder) for plugin in plugins)]
        kept: dict[str, T] = {}
        for item in wanted:
            if (kind, item.name) in disabled or (isinstance(item, Server) and item.is_disabled):
                left_out.append(f"{kind} {item.name}")
            elif item.error:
                raise UsageError(item.error)
            else:
                kept[item.name] = item
        return list(kept.values())

    plugins += usable("plugin", settings.plugins, find_plugins)
    servers = usable("mcp", getattr(settings, "mcp_servers", []), all_servers)
    return Chosen(plugins, usable("skill", settings.skills, all_skills), servers, left_out)
