"""The node that runs another notebook. It is here, above the other nodes, because it needs the driver."""

from __future__ import annotations

from contextvars import ContextVar
from pathlib import Path

from pydantic import Field

from agentpark.core import contract
from agentpark.core.contract import RESULT
from agentpark.core.errors import Skipped, UsageError, not_found
from agentpark.core.message import Message
from agentpark.engine.context import Context
from agentpark.engine.node import Node
from agentpark.engine.threads import in_thread

DEEPEST = 10
_depth: ContextVar[int] = ContextVar("agentpark_subgraph_depth", default=0)


class Subgraph(Node):
    """Runs another notebook as one node. Its input goes to that graph's trigger."""

    effect = "pure"  # the nodes inside have their own
    is_container = True

    class Settings(contract.Settings):
        graph: str | Path = Field(description="A name in workspaces/, or a notebook's path.")
        output: str | None = Field(
            None, description="The node that gives the result; the last to feed no other if unset."
        )

    async def run(self, ctx: Context[Settings]) -> Message:
        from agentpark.notebook.cells import Notebook
        from agentpark.notebook.headless import Driver
        from agentpark.notebook.plan import Plan

        graph, output = ctx.settings.graph, ctx.settings.output
        if _depth.get() >= DEEPEST:
            raise UsageError(f"Sub-graphs are nested more than {DEEPEST} deep at '{graph}'. Does it include itself?")
        if "plan" in ctx.state and not ctx.step.is_retry:
            plan = await in_thread(Plan.load, ctx.store, ctx.state["plan"])
        else:
            beside = ctx.working_path / graph
            path = ctx.park.graph_path(beside if beside.is_file() else graph)
            notebook = await in_thread(Notebook.load, path)
            has_trigger = any(node.kind.is_trigger for node in notebook.outline.nodes.values())
            if ctx.inputs and not has_trigger:
                raise UsageError(f"'{graph}' has no Trigger to take the input. Add one, or pass this node as `after=`.")
            plan = Plan(notebook, notebook.outline.start_at(None), ctx.input if ctx.inputs else None)
            ctx.remember(plan=plan.save(ctx.store))
        outline, driver = plan.notebook.outline, Driver(plan, ctx)
        if output and output not in outline.nodes and output not in plan.notebook.definers:
            raise not_found(f"node in '{graph}'", output, outline.nodes)
        token = _depth.set(_depth.get() + 1)
        try:
            await driver.run()
        finally:
            _depth.reset(token)
        finished = driver.finished_steps()
        last = finished.get(output or outline.last_of(finished) or "")
        if last is None or RESULT not in last.outputs:
            raise Skipped
        return last.outputs[RESULT]
