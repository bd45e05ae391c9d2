"""The tool that runs a command."""

from __future__ import annotations

import asyncio
from typing import Annotated, Any

from pydantic import Field

from agentpark.capabilities.approval import Gate
from agentpark.core.errors import AgentParkError
from agentpark.engine.capture import Capture
from agentpark.engine.child import run_child
from agentpark.engine.context import Context
from agentpark.engine.function import node


@Gate(lambda ctx, arguments: str(arguments.get("command", "")).strip(" "), is_command=True)
@node
async def run_command(
    ctx: Context[Any], command: str, seconds: Annotated[float, Field(gt=0, le=86_400)] = 120
) -> dict[str, Any]:
    """Run a command line in the system's shell, in the working folder, and get its exit code and output.

    Args:
        command: The command line. It gets no input.
        seconds: How long it may take.
    """
    return await run_and_report(ctx, command, seconds)


async def run_and_report(ctx: Context[Any], command: str | list[str], seconds: float) -> dict[str, Any]:
    env, code = ctx.park.secrets.child_environment(), None
    with Capture(ctx, "text") as out, Capture(ctx, "stderr") as err:
        try:
            async with asyncio.timeout(seconds):
                code = await run_child(command, cwd=ctx.working_path, env=env, stdout=out.add, stderr=err.add)
        except TimeoutError:
            pass
    if code is None:
        said = ctx.park.secrets.mask(out.text + err.text)[-2000:]
        raise AgentParkError(f"The command was killed after {seconds:g} s. Raise `seconds` if it needs longer.\n{said}")
    return {"exit_code": code, "stdout": out.text, "stderr": err.text}
