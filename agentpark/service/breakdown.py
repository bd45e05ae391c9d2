"""Has a model split a goal into coding tasks, and writes them as a notebook to review."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Self, get_args

from pydantic import BaseModel, Field, model_validator

from agentpark.coding.git import Git, find_repository
from agentpark.coding.tasks import wait_for
from agentpark.core.errors import Conflict, NodeFailed, UsageError, not_found
from agentpark.core.park import Park
from agentpark.engine.run import Run
from agentpark.nodes._agent import Agent
from agentpark.nodes._coding.settings import AgentName
from agentpark.notebook.edits.source import literal
from agentpark.notebook.marimo_internals import notebook_text
from agentpark.notebook.starters import free_variable
from agentpark.providers import choose_provider
from agentpark.providers.local import STARTER
from agentpark.service.editing import GraphFile, create_graph

MOST_TASKS = 30
_INSTRUCTIONS = (
    "Split the goal into as few tasks for coding agents as do it well. Each agent works alone on a branch that holds "
    "only the work of the tasks that it depends on. Tasks that do not depend on each other run at once, so they "
    "should change different files. Write each prompt so that it can be followed without the others."
)

_STARTER_INSTRUCTIONS = "List the steps that a programmer takes to reach the goal, in order. Write each as an order."
_STARTER_NOTICE = (
    "The small starter model is planning. It only lists steps that run one after another, "
    "and often gets them wrong. For a better plan, set an API key, or name a provider with --provider."
)


class PlannedTask(BaseModel):
    name: str = Field(min_length=1, max_length=60, description="Short, in snake_case.")
    prompt: str = Field(min_length=1, description="What the agent is to do.")
    depends_on: list[str] = Field(description="The names of the tasks whose work it needs.")


class Breakdown(BaseModel):
    tasks: list[PlannedTask] = Field(min_length=1, max_length=MOST_TASKS)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        names = {task.name for task in self.tasks}
        if len(names) < len(self.tasks):
            raise ValueError("Two tasks have the same name")
        if unknown := {name for task in self.tasks for name in task.depends_on} - names:
            raise ValueError(f"depends_on names tasks that do not exist: {', '.join(sorted(unknown))}")
        try:
            self.in_order()
        except CycleError as cycle:
            raise ValueError(f"Tasks depend on each other in a circle: {', '.join(cycle.args[1])}") from None
        return self

    def in_order(self) -> list[PlannedTask]:
        by_name = {task.name: task for task in self.tasks}
        order = TopologicalSorter({task.name: task.depends_on for task in self.tasks}).static_order()
        return [by_name[name] for name in order]


class Steps(BaseModel):
    """What the starter model can write: it names dependencies that do not exist, however often it is told."""

    steps: list[Annotated[str, Field(min_length=1, max_length=300)]] = Field(min_length=1, max_length=5)

    def as_breakdown(self) -> Breakdown:
        tasks: list[PlannedTask] = []
        for number, step in enumerate(dict.fromkeys(self.steps), 1):
            tasks.append(PlannedTask(name=f"step_{number}", prompt=step, depends_on=[one.name for one in tasks[-1:]]))
        return Breakdown(tasks=tasks)


def plan_pipeline(
    park: Park,
    goal: str,
    repo: Path,
    *,
    name: str | None = None,
    agent: str = "claude",
    check: str | None = None,
    provider: str | None = None,
    notice: Callable[[str], object] = lambda _: None,
) -> GraphFile:
    """The model sees the goal and the repository's file names. No task is run."""
    if not goal.strip():
        raise UsageError("The goal is empty. Say what is to be built.")
    if agent not in get_args(AgentName):
        raise not_found("coding agent", agent, get_args(AgentName))
    taken = [id.casefold() for id in park.graph_ids()]
    if name and name.casefold() in taken:
        raise Conflict(f"There is a graph named {name} already. Choose another name.")
    repo = repo.expanduser().resolve()
    breakdown = _ask_for_plan(park, goal, wait_for(_files_of(repo)), provider, notice)
    name = name or free_variable("_".join(re.findall("[a-z]+", goal.lower())[:4])[:40] or "pipeline", taken)
    return create_graph(park, name, source=notebook_of(breakdown, goal, repo, agent, check))


def _ask_for_plan(
    park: Park, goal: str, files: list[str], provider: str | None, notice: Callable[[str], object]
) -> Breakdown:
    planner = choose_provider(park, provider).provider
    if is_starter := planner.config.type == "local" and (planner.config.model or STARTER) == STARTER:
        notice(_STARTER_NOTICE)
    instructions, shape, most = (_STARTER_INSTRUCTIONS, Steps, 20) if is_starter else (_INSTRUCTIONS, Breakdown, 300)
    listing = "\n".join(sorted(files, key=lambda file: file.count("/"))[:most])
    question = f"Goal:\n{goal}\n\nFiles in the repository ({len(files)} in all):\n{listing}"
    try:
        with Run("plan", park=park):
            answer = Agent(question, system_prompt=instructions, output=shape, provider=planner.id, history=0)
    except NodeFailed as failed:
        cause = failed.error.message.removeprefix("The answer does not fit `output`. ").partition(" Simplify it")[0]
        raise UsageError(
            f"Provider '{planner.id}' gave no usable plan, so no graph was written. {cause} "
            "Try again, or name another with --provider."
        ) from None
    return answer.data.as_breakdown() if is_starter else answer.data  # type: ignore[no-any-return]


async def _files_of(repo: Path) -> list[str]:
    await find_repository(repo)
    git = Git(repo)
    return (await git("ls-tree", "-r", "--name-only", await git.commit_of("HEAD"))).splitlines()


def notebook_of(breakdown: Breakdown, goal: str, repo: Path, agent: str, check: str | None) -> str:
    """What the model wrote enters only as string literals and as plain ASCII names."""
    variables: dict[str, str] = {}
    cells = [f"goal = Trigger({literal(goal)})\ngoal"]
    for task in breakdown.in_order():
        wanted = re.sub(r"[^a-z0-9]+", "_", task.name.lower()).strip("_")
        taken = {"goal", "approval", "merged", "app", "marimo", *keyword.softkwlist, *variables.values()}
        variable = variables[task.name] = free_variable(wanted, taken)
        inputs = ["goal", *(variables[name] for name in dict.fromkeys(task.depends_on))]
        settings = {
            "agent": agent,
            "prompt": task.prompt,
            "repo": None if task.depends_on else str(repo),
            "check": check,
        }
        lines = [", ".join(inputs), *(f"{key}={literal(value)}" for key, value in settings.items() if value)]
        arguments = "".join(f"    {line},\n" for line in lines)
        cells.append(f"{variable} = CodingTask(\n{arguments})\n{variable}")
    everything = ", ".join(variables.values())
    cells.append(
        f'approval = Approval(MultiInput({everything}, separator="\\n\\n"), question="Merge this work?")\napproval'
    )
    cells.append("merged = MergeBranch(approval.approved)\nmerged")
    return notebook_text(cells, setup="from agentpark import Approval, CodingTask, MergeBranch, MultiInput, Trigger")
