"""All that an agent's settings give it: tools from every source, and a word on its skills."""

from __future__ import annotations

import asyncio
import os
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from agentpark.capabilities.switches import disabled_in
from agentpark.capabilities.tools import Tool, find_tools, tools_in
from agentpark.core.errors import UsageError
from agentpark.core.files import read_text
from agentpark.core.park import Park

_ON_SKILLS = "You have these skills. When one fits the task, first load it with read_skill, then follow it."


@dataclass
class Toolbox:
    tools: dict[str, Tool]
    instructions: str = ""
    servers: list[Any] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def changes_things(self) -> bool:
        """Only a running server says which of its tools are harmless."""
        return bool(self.servers) or any(tool.effect == "external" for tool in self.tools.values())


def describe_toolbox(settings: Any, park: Park) -> Toolbox:
    """Without the tools of MCP servers, so that none is started."""
    box, wanted = Toolbox({}), list(settings.tools)
    if settings.skills or settings.plugins or settings.mcp_servers:
        from agentpark.capabilities.sources import choose

        chosen = choose(settings, park)
        box.servers, box.left_out = chosen.servers, chosen.left_out
        for plugin in chosen.plugins:
            offered, broken = tools_in([plugin.folder / "functions"])
            if broken:
                raise UsageError(f"Plugin '{plugin.name}' has a broken file: {broken[0]}")
            wanted += [member for _, member, _ in offered]
        if chosen.skills:
            box.instructions = "\n".join([_ON_SKILLS, *(f"- {s.name}: {s.description}" for s in chosen.skills)])
            wanted += ["read_skill", *(["run_skill_script"] if any(s.scripts() for s in chosen.skills) else [])]
    _add(box, list(find_tools(wanted, park).values()), park)
    return box


async def open_toolbox(settings: Any, park: Park) -> Toolbox:
    if (settings.tools or settings.plugins) and any(
        map(os.path.exists, (park.root / "mcp.json", park.root / "plugins"))
    ):
        from agentpark.capabilities.sources import all_servers

        for server in all_servers(park):  # a tool may read that file
            server.mask_keys(park)
    if not (settings.skills or settings.plugins or settings.mcp_servers):
        return describe_toolbox(settings, park)
    box = await asyncio.to_thread(describe_toolbox, settings, park)
    if box.servers:
        from agentpark.capabilities.mcp.tools import tools_of

        for offered in await asyncio.gather(*(tools_of(server, park) for server in box.servers)):
            _add(box, offered, park)
    return box


def code_of_skills(given: dict[str, Any], park: Park) -> list[str]:
    """The text of the skills and plugin tools that these settings name, so that editing one makes an agent stale."""
    names: dict[str, Any] = {
        k: given[k] if isinstance(given.get(k), list | tuple) else [] for k in ("skills", "plugins")
    }
    if not any(names.values()) or not all(isinstance(name, str) for each in names.values() for name in each):
        return []
    from agentpark.capabilities.sources import choose

    try:
        chosen = choose(SimpleNamespace(**names), park)
        code = [read_text(file) for plugin in chosen.plugins for file in sorted(plugin.folder.glob("functions/*.py"))]
    except UsageError:
        return []  # running it will say what is wrong
    return [*(f"{skill.description}\n{skill.instructions}" for skill in chosen.skills), *code]


def _add(box: Toolbox, tools: list[Tool], park: Park) -> None:
    disabled = disabled_in(park) if tools else set()
    for tool in tools:
        if ("tool", tool.name) in disabled:
            box.left_out.append(f"tool {tool.name}")
        elif box.tools.setdefault(tool.name, tool) is not tool:
            raise UsageError(f"Two tools are named {tool.name}. Rename one.")
