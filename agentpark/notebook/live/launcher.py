"""Starts the runs that a notebook's page asks for, and stops those that an edit has overtaken."""

from __future__ import annotations

import copy
import time
from dataclasses import dataclass

from agentpark.core.contract import Effect
from agentpark.engine.execution import Execution
from agentpark.engine.loop import engine
from agentpark.engine.scope import Scope
from agentpark.engine.step import Step
from agentpark.notebook.graph import GraphRun, start_plan
from agentpark.notebook.live.follower import Follower
from agentpark.notebook.live.live_node import LiveNode
from agentpark.notebook.plan import Plan


@dataclass
class OwnRun:
    began: float
    execution: Execution | None
    fingerprint: str | None = None  # of the one node that it runs


class Launcher:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._store = follower.store
        self.own: dict[int, OwnRun] = {}  # by key
        self.alone: dict[str, int] = {}  # for each node, the key of its newest run on its own
        self.passwords: dict[str, str | None] = {}

    def run_graph(self, plan: Plan, *, in_order: bool) -> None:
        """A headless run in this process: it has globals of its own, so it outlives edits and the page."""
        conversation = self._follower.conversation
        self.adopt(start_plan(self._store.park, plan, conversation=conversation if in_order else None))

    def adopt(self, run: GraphRun) -> None:
        self.own[run.key] = OwnRun(time.monotonic(), run._execution)

    def run_alone(self, node: LiveNode, fingerprint: str | None, ceiling: Effect, plan: Plan | None) -> None:
        """Run one node on the kernel's own values. With a plan, another process can finish it."""
        self.stop(node.path)
        store, follower = self._store, self._follower
        record = store.runs.create(
            follower.graph, follower.conversation, "edit", plan=plan.save(store) if plan else None
        )
        assert record  # its id is new
        execution = Execution(store, record, resumed=False, ceiling=ceiling)
        execution.replaces_turns = bool(plan and plan.replaces)
        self.own[record.key] = OwnRun(time.monotonic(), execution, fingerprint)
        self.alone[node.path] = record.key
        was = node.record
        is_retry = was and was.status != "done" and fingerprint and was.fingerprint == fingerprint

        async def drive(root: Scope) -> None:
            twin = copy.copy(node.node)  # the cell's own handle goes on following the journal
            step = twin._outcome = Step(root, node.path, twin, node.arguments, node.origin)
            if is_retry and was and was.state().get("outside"):  # work that is paid for, and not yet collected
                step.record.state_ref = was.state_ref
            step.attach()

        execution.start(drive)

    def is_running_alone(self, name: str) -> bool:
        own = self.own.get(self.alone.get(name, 0))
        return bool(own and own.execution and not own.execution.over.done())

    def stop(self, name: str) -> None:
        """Stop this node wherever this notebook is running it."""
        for key, own in self.own.items():
            if own.execution and own.execution.over.done():
                own.execution = None
            if own.execution:
                alone = key == self.alone.get(name)
                engine.call(own.execution.stop) if alone else engine.call(own.execution.stop_node, name)
        if (key := self.alone.pop(name, 0)) and (run := self._store.runs.by_key(key)).status == "waiting":
            GraphRun.of(self._store, run).stop()
