"""New runs made from an earlier one: a retry from one of its nodes, or a fork with another input."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import networkx

from agentpark.core.contract import OWNER, SETTLED
from agentpark.core.errors import Conflict, UsageError
from agentpark.core.message import Message, Text
from agentpark.core.park import Park
from agentpark.notebook.cells import Notebook
from agentpark.notebook.elements import split_off_passwords
from agentpark.notebook.graph import GraphRun, may_run_here, start_plan
from agentpark.notebook.plan import Plan
from agentpark.notebook.queueing import enqueue
from agentpark.service.graphs import effect_of
from agentpark.service.submit import refuse_passwords
from agentpark.service.timeline import Timeline
from agentpark.service.wakeups import wake
from agentpark.store import Store
from agentpark.store.queue import Cause
from agentpark.store.runs import RunRecord
from agentpark.store.steps import StepRecord


@dataclass(frozen=True)
class Branch:
    """A run that has yet to begin. The one that it is made from never changes."""

    store: Store
    base: RunRecord
    plan: Plan

    def start(self) -> GraphRun:
        """In this process, unless its graph asks for a queue."""
        self.plan.require_passwords()
        if not may_run_here(self.store, self.plan):
            return self.queue()
        park, conversation = self.store.park, self._conversation()
        return self.store.write(lambda: self._inherit(start_plan(park, self.plan, conversation=conversation)))

    def queue(self, id: str | None = None) -> GraphRun:
        """For the service's workers. An `id` sent twice makes one run."""
        refuse_passwords(self.plan.passwords)

        def record() -> GraphRun:
            run, is_new = enqueue(self.store, self.plan, id=id, conversation=self._conversation())
            return self._inherit(run) if is_new else run

        run = self.store.write(record, sync=True)
        wake(self.store.park)
        return run

    def reach(self) -> list[dict[str, str]]:
        """The nodes that may run, as far as the source shows, and the effect of each."""
        outline, start = self.plan.notebook.outline, self.plan.start
        if start in outline.nodes and (self.plan.only or not outline.nodes[start].kind.is_trigger):
            graph = networkx.DiGraph((edge.source, edge.target) for edge in outline.edges)
            names = {start, *(networkx.descendants(graph, start) if start in graph and not self.plan.only else ())}
        else:
            names = set(outline.nodes)
        nodes = [node for name, node in outline.nodes.items() if name in names]
        return [{"name": node.name, "effect": effect_of(self.store.park, outline, node)} for node in nodes]

    def _conversation(self) -> str | None:
        return None if self.base.conversation == OWNER else self.base.conversation

    def _inherit(self, run: GraphRun) -> GraphRun:
        self.store.spending.set_run_budget(run.key, self.store.spending.run_budget(self.base.key))
        if self.store.queue.cause(self.base.key).no_history:
            self.store.queue.set_cause(run.key, Cause(no_history=True))
        return run


def retry_from(park: Park, id: str, node: str, *, edited: bool = False, set: Mapping[str, Any] | None = None) -> Branch:
    """Run `node` and its descendants again. The other nodes give what they gave in that run."""
    branch, step = _branch(park, id, node, edited, set)
    if step and step.status == "skipped" and not step.started:
        raise UsageError(f"{node} was skipped, so it has no input. Retry from a node before it, or fork with an input.")
    if step and step.status not in SETTLED and branch.base.status in ("queued", "running", "waiting"):
        raise Conflict(f"{node} has yet to finish in run {id}, and would run twice. Wait for it, or stop that run.")
    branch.plan.replaces = True
    return branch


def fork(
    park: Park,
    id: str,
    input: Message | str | None = None,
    *,
    node: str | None = None,
    edited: bool = False,
    set: Mapping[str, Any] | None = None,
) -> Branch:
    """Give `node`, or the run's start, another input. A str replaces only the text, so attached files stay."""
    branch, step = _branch(park, id, node, edited, set)
    plan = branch.plan
    if input is not None:
        plan.start = plan.start or plan.notebook.outline.start_at(None, has_input=True)
        files = [file for message in step.inputs() for file in message.files] if step else []
        plan.input = Message(Text(input), *files) if isinstance(input, str) else input
    return branch


def _branch(
    park: Park, id: str, node: str | None, edited: bool, set: Mapping[str, Any] | None
) -> tuple[Branch, StepRecord | None]:
    timeline = Timeline(park, id)
    store, base = timeline.store, timeline.run
    if base.kind != "notebook" or not base.plan:
        raise UsageError(f"Run {id} is not a run of a whole notebook. Run its script or its graph again.")
    before = Plan.load(store, base.plan)
    plan = replace(before, base=base.key, replaces=False)
    if edited:
        plan.notebook = Notebook.load(plan.notebook.path)
    step = timeline.find(node) if node else store.steps.get(base.key, plan.start or "")
    if node and "/" in node:
        raise UsageError(
            f"{node} is inside a node. Name {node.partition('/')[0]} to run all of that again, "
            "or resume the run, which repeats only what failed."
        )
    if node and node != plan.start and step:
        if step.type == "cell":
            raise UsageError(f"The {node} is plain Python, not a node. Mend it, and resume the run with --edited.")
        given = step.inputs(reveal=True) if step.origin else []  # it ran elsewhere, perhaps on a chat's message
        plan.start, plan.input, plan.only = node, given[0] if len(given) == 1 else None, False
    if plan.start:
        plan.notebook.outline.start_at(plan.start)
    values, passwords = split_off_passwords(plan.notebook, dict(set or {}))
    plan.settings, plan.passwords = plan.settings | values, plan.passwords | passwords
    return Branch(store, base, plan), step
