"""Decides what each node in a kernel shows, and what may run unasked: the rule that opening never spends."""

from __future__ import annotations

from collections.abc import Callable

from agentpark.core.contract import SETTLED, Effect
from agentpark.core.errors import AgentParkError
from agentpark.engine.fingerprint import Fingerprint
from agentpark.engine.results import status_in
from agentpark.engine.step import broken, lacking
from agentpark.notebook.live.follower import Follower
from agentpark.notebook.live.launcher import Launcher
from agentpark.notebook.live.live_node import PENDING, LiveNode
from agentpark.notebook.plan import Plan
from agentpark.store.steps import StepRecord


class Judge:
    def __init__(self, follower: Follower, launcher: Launcher, plan_for: Callable[[LiveNode], Plan]) -> None:
        self._follower = follower
        self._launcher = launcher
        self._plan_for = plan_for
        self.picked: int | None = None  # the key of the past run that fills the cells
        self.touched: dict[str, float] = {}  # when a person last caused each cell to run

    def judge(self, node: LiveNode) -> None:
        """Call with the nodes upstream of it judged."""
        node.is_outdated = any(source.is_outdated for source in node.upstream)
        node.newest_run = max((source.newest_run for source in node.upstream), default=0)
        if chosen := self.picked or self._follower.pins.get(node.path):
            self._show(node, self._follower.store.steps.get(chosen, node.path))
            node.is_outdated = node.was_edited = False
        else:
            self._judge_against_journal(node)
        if node.record and not (node.record.origin or chosen):
            node.newest_run = max(node.newest_run, node.record.run)

    def _judge_against_journal(self, node: LiveNode) -> None:
        record, launcher = self._follower.latest(node.path), self._launcher
        alone = launcher.alone.get(node.path, 0)
        if alone > (record.run if record else 0) and launcher.is_running_alone(node.path):
            if not self._is_overtaken(node, alone):
                return node.show("queued")  # it has not reached the journal yet
        elif record and self._is_under_way(record) and not self._is_overtaken(node, record.run, record):
            node.was_edited = False
            return self._show(node, record)
        if any(port._outcome.status in PENDING for port in node.ports):
            return node.show("queued")
        self._judge_settled(node, record)
        if node.status == "done" and node.is_outdated and (node.node.effect != "pure" or node.node.is_container):
            node.status = "stale"  # its inputs are the same so far, but what they come from is about to change
        node.was_edited = False

    def _is_under_way(self, record: StepRecord) -> bool:
        return record.status not in SETTLED and self._follower.run(record.run).status != "interrupted"

    def _is_overtaken(self, node: LiveNode, run: int, record: StepRecord | None = None) -> bool:
        """Whether work in progress no longer matches the cell. If so, it is stopped."""
        own = self._launcher.own.get(run)
        if own is None or self._still_holds(node, run):
            return False
        if own.fingerprint is None:  # a run of the graph goes on from its own source, unless this very cell changed
            overtaken = node.was_edited and (record is None or record.status != "queued")
        else:
            overtaken = own.fingerprint != self.fingerprint(node)
        if overtaken:
            self._launcher.stop(node.path)
        return overtaken

    def _still_holds(self, node: LiveNode, run: int) -> bool:
        """Whether this notebook began that run, and nobody has changed the node's cell or inputs since.

        Such a result stands even if the fingerprints differ, as they do when a prompt holds the time of day.
        """
        own = self._launcher.own.get(run)
        return own is not None and own.began > self.touched.get(node.cell, 0) and node.newest_run <= run

    def fingerprint(self, node: LiveNode) -> str | None:
        """None if its settings cannot be worked out."""
        arguments = node.arguments
        try:
            settings = arguments.resolve_settings()
            return Fingerprint(self._follower.store.payloads, arguments, arguments.resolve_inputs(), settings).value()
        except (LookupError, ValueError):
            return None

    def _judge_settled(self, node: LiveNode, record: StepRecord | None) -> None:
        fingerprint = self.fingerprint(node)
        if record and record.started and record.status in SETTLED:
            is_current = record.fingerprint == fingerprint or self._still_holds(node, record.run)
            if is_current and not (node.was_edited and record.status != "done"):
                return self._show(node, record)
        elif record and record.status not in SETTLED and not node.was_edited:
            if self._follower.run(record.run).status == "interrupted" and record.started:
                return self._show(node, record)
        elif record and node.node.is_trigger and record.status == "skipped" and not node.was_edited:
            return self._show(node, record)  # the last run began at another trigger
        if self._show_if_unfed(node):
            return None
        last = self._follower.last_result(node.path)
        if last and last.fingerprint == fingerprint:
            return self._show(node, last)
        if self._is_about_to_run(node):
            return node.show("queued")
        if (ceiling := self._may_run(node, fingerprint)) is not None:
            self._launcher.run_alone(node, fingerprint, ceiling, None if ceiling == "pure" else self._plan_for(node))
            return node.show("queued")
        node.is_outdated = last is not None
        return self._show(node, last, stale=True)

    def _show_if_unfed(self, node: LiveNode) -> bool:
        if any(port._outcome.status == "idle" for port in node.ports):
            node.show("idle")
        elif unfired := lacking(node.arguments):
            node.show("cancelled" if any(port._outcome.status == "cancelled" for port in unfired) else "skipped")
            node.cause = next(filter(None, (broken(port._outcome) for port in unfired)), None)
        else:
            return False
        return True

    def _is_about_to_run(self, node: LiveNode) -> bool:
        """Whether a run of the graph is under way that has yet to reach this node."""
        latest = self._follower.latest(node.path)
        return not node.was_edited and any(
            run.kind != "edit" and run.status in ("queued", "running") and run.key > (latest.run if latest else 0)
            for run in self._follower.unfinished
        )

    def _may_run(self, node: LiveNode, fingerprint: str | None) -> Effect | None:
        """The strongest effect that the node may have if it runs now; None if it has to wait for a click."""
        node_type, tried = type(node.node), self._launcher.own.get(self._launcher.alone.get(node.path, 0))
        if tried and tried.fingerprint == fingerprint and not node.was_edited:
            return None  # it turned out to hold a node that spends
        try:
            effect = node_type.effect_with(node.arguments.resolve_settings())
        except (AgentParkError, LookupError):
            return "pure"  # which only reports what is wrong with its settings
        if effect == "external" or (node_type.is_trigger and node_type.type_id != "basic_trigger_node"):
            return None
        if node.was_edited:
            return "paid"
        # A loop may be long, so merely opening the notebook does not start one.
        is_opening = not self.touched
        return "pure" if effect == "pure" and not (node_type.is_container and is_opening) else None

    def _show(self, node: LiveNode, record: StepRecord | None, *, stale: bool = False) -> None:
        if record is None:
            return node.show("idle")
        run = self._follower.run(record.run)
        status = "stale" if stale else status_in(run, record)
        if record != node.record and record.status in SETTLED:
            node.spent = self._follower.store.steps.usage(record.origin or record.run, record.path)
        return node.show("idle" if status == "queued" and run.status == "interrupted" else status, record)
