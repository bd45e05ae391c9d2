"""Tools that load a skill, read its files and run its scripts."""

from __future__ import annotations

import asyncio
import shlex
import sys
from typing import Annotated, Any

from pydantic import Field

from agentpark.capabilities.approval import Gate
from agentpark.capabilities.builtin.command import run_and_report
from agentpark.capabilities.skills.folders import Skill, read_resource
from agentpark.capabilities.sources import all_skills, choose, named
from agentpark.capabilities.switches import disabled_in
from agentpark.core.errors import not_found
from agentpark.core.message import Resource
from agentpark.engine.context import Context
from agentpark.engine.function import node

_INTERPRETERS = {".py": sys.executable, ".sh": "bash", ".js": "node", ".mjs": "node", ".ps1": "pwsh", ".rb": "ruby"}


def _skill(agent: Any, name: str) -> Skill:
    """One of the agent's own. An agent that was given only the tool, and no skills, has all the park's."""
    if agent.settings.skills or agent.settings.plugins:
        return named("skill", name, choose(agent.settings, agent.park).skills)
    disabled = disabled_in(agent.park)
    return named("skill", name, [s for s in all_skills(agent.park) if not (s.error or ("skill", s.name) in disabled)])


def _agent_of(ctx: Context[Any]) -> Context[Any]:
    return ctx.parent if isinstance(ctx.parent, Context) else ctx


@node(effect="pure")
def read_skill(ctx: Context[Any], skill: str, file: str = "") -> str | Resource:
    """Load a skill's instructions, or read one of its files.

    Args:
        skill: The skill's name.
        file: A path inside the skill. Leave it out to get the instructions.
    """
    found = _skill(_agent_of(ctx), skill)
    if file:
        resource = Resource.of(found.resource(file))
        is_media = resource.kind in ("image", "audio", "video") or resource.mime == "application/pdf"
        return resource if is_media and "xml" not in resource.mime else read_resource(resource.path)
    lists = {"Files, for read_skill": found.files(), "Scripts, for run_skill_script": found.scripts()}
    return "\n\n".join([found.instructions, *(f"{what}: {', '.join(names)}" for what, names in lists.items() if names)])


def _command(agent: Context[Any], skill: str, script: str) -> list[str]:
    found = _skill(agent, skill)
    if (script := script.replace("\\", "/").removeprefix("./")) not in found.scripts():
        raise not_found(f"script in skill {found.name}", script, found.scripts())
    path = found.resource(script)
    return [*filter(None, [_INTERPRETERS.get(path.suffix.lower())]), str(path)]


def _subject(agent: Context[Any], arguments: dict[str, Any]) -> str:
    skill, script, args = str(arguments.get("skill", "")), str(arguments.get("script", "")), arguments.get("args")
    _command(agent, skill, script)  # nobody is asked about a call that cannot run
    return shlex.join([skill, script, *map(str, args if isinstance(args, list) else [])])


@Gate(_subject, is_command=True)
@node
async def run_skill_script(
    ctx: Context[Any],
    skill: str,
    script: str,
    args: tuple[str, ...] = (),
    seconds: Annotated[float, Field(gt=0, le=86_400)] = 120,
) -> dict[str, Any]:
    """Run one of a skill's scripts in the working folder, and get its exit code and output.

    Args:
        skill: The skill's name.
        script: Its path inside the skill, such as scripts/check.py
        args: Its arguments, one word each. No shell reads them.
        seconds: How long it may take.
    """
    command = await asyncio.to_thread(_command, _agent_of(ctx), skill, script)
    return await run_and_report(ctx, [*command, *args], seconds)
