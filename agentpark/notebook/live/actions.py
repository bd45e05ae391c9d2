"""What the buttons on the cards and the run bar do. A page gets only what is offered to it, whatever it sends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agentpark.coding import tasks
from agentpark.core.errors import UsageError
from agentpark.core.message import Message
from agentpark.engine.arguments import is_plain
from agentpark.notebook.elements import split_off_passwords
from agentpark.notebook.graph import GraphRun
from agentpark.notebook.live.bar import offered_for
from agentpark.notebook.live.live_node import PENDING, LiveNode
from agentpark.notebook.marimo_internals import UIElement, frontend_value
from agentpark.notebook.plan import Plan
from agentpark.notebook.uploads import message_from_card
from agentpark.store.coding import Task
from agentpark.store.memory import MemoryKey
from agentpark.store.requests import Request
from agentpark.store.runs import RunRecord

if TYPE_CHECKING:
    from agentpark.notebook.live.session import Session

MOST_RUNS_OF_A_VISITOR = 10  # under way at once


class Actions:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._follower = session.follower
        self._launcher = session.launcher
        self._is_app = session.kernel.is_app

    # What is offered

    def run_in_view(self) -> RunRecord | None:
        """The run that the bar speaks of: the picked one, else the newest."""
        picked = self._session.judge.picked
        return self._follower.run(picked) if picked else next(iter(self._follower.listed), None)

    def offered_on_bar(self) -> list[str]:
        run, nodes = self.run_in_view(), list(self._session.board.nodes())
        offered = offered_for(self._follower, run)
        if "run" in offered and any(node.status == "stale" for node in nodes):
            offered.insert(len(offered) - ("continue" in offered), "run_stale")
        return offered

    def offered_on(self, node: LiveNode) -> list[str]:
        if node.status in PENDING:
            return ["stop"] if node.status != "queued" else []
        can_retry = node.status in ("failed", "cancelled")
        if self._is_app or self._session.judge.picked:
            return ["retry"] if can_retry and "continue" in self.offered_on_bar() else []
        if node.path in self._follower.pins:
            return ["unpin"]
        if node.status == "skipped" and not node.node.is_trigger:
            return []
        on_task = [action for action in self._task_of(node)[1] if action != "follow_up"]
        return ["retry" if can_retry else "run", "run_from_here", *(["pin"] if node.outputs else []), *on_task]

    def _task_of(self, node: LiveNode) -> tuple[Task | None, list[str]]:
        """A CodingTask's task, and what its owner can do with it."""
        store, record = self._session.store, node.record
        if self._is_app or not record or node.node.type_id != "coding_task_node":
            return None, []
        task = next(iter(store.coding.find(run=record.origin or record.run, path=node.path)), None)
        return task, tasks.actions_on(store, task) if task else []

    def compose_for(self, node: LiveNode) -> str | None:
        if "follow_up" in self._task_of(node)[1] and not self._session.judge.picked:
            return "chat"
        if node.node.is_trigger:
            return "trigger"
        # A visitor's message must not get past the nodes that the app's author put in front of an agent.
        is_guarded = self._is_app and any(not source.node.is_trigger for source in node.upstream)
        return "chat" if node.node.type_id == "agent_node" and not is_guarded else None

    def may_answer(self, request: Request) -> bool:
        viewer = self._session.viewer
        return viewer.is_owner or request.audience == viewer.conversation

    # What is done

    def perform(self, message: dict[str, Any]) -> None:
        action, name = message.get("action"), message.get("node")
        node = next((node for node in self._session.board.nodes() if node.path == name), None)
        if action == "answer":
            self._answer(message)
        elif action == "pick":
            self._pick(message.get("run"))
        elif node and action == "send" and self.compose_for(node):
            self._run_graph(node.path, message_from_card(self._session.store.park, message), is_chat=True)
        elif node and action in self.offered_on(node):
            self._on_node(str(action), node)
        elif name is None and action in self.offered_on_bar():
            self._on_bar(str(action))
        else:
            raise UsageError("That cannot be done now. The page may have been out of date; try again.")

    def _on_bar(self, action: str) -> None:
        if action == "stop":
            for run in self._follower.unfinished:
                self._handle(run).stop()
        elif action == "continue":
            self._continue()
        elif action == "run_stale":
            self._run_stale()
        else:
            self._run_graph(self._session.snapshot.as_seen().outline.start_at(None))

    def _on_node(self, action: str, node: LiveNode) -> None:
        record, run = node.record, self.run_in_view()
        if action == "stop" and record:
            self._handle(self._follower.run(record.run)).stop()
        elif action == "merge" and (task := self._task_of(node)[0]):
            tasks.wait_for(tasks.merge_task(self._session.store, task))
        elif action == "discard" and (task := self._task_of(node)[0]):
            tasks.discard_task(self._session.store, task)
        elif action in ("pin", "unpin"):
            key = MemoryKey(self._follower.graph, self._follower.conversation, node.path)
            self._session.store.memory.pin(key, record.run if action == "pin" and record else None)
        elif (
            action == "retry"
            and run
            and "continue" in self.offered_on_bar()
            and (record is None or record.run == run.key)
        ):
            self._continue()
        elif action == "run_from_here":
            self._run_graph(node.path, is_rerun=not node.node.is_trigger)
        elif missing := next(
            (source for source in node.upstream if not source.outputs and source.status == "idle"), None
        ):
            raise UsageError(f"{missing.path} has no result yet. Run that first, or run the whole graph.")
        else:
            self._launcher.run_alone(node, self._session.judge.fingerprint(node), "external", self.plan_for(node))

    def _run_graph(
        self,
        start: str | None,
        input: Message | None = None,
        reuse: dict[str, int] | None = None,
        *,
        is_chat: bool = False,
        is_rerun: bool = False,
    ) -> None:
        if self._is_app and len([run for run in self._follower.unfinished if run.owner]) >= MOST_RUNS_OF_A_VISITOR:
            raise UsageError(f"{MOST_RUNS_OF_A_VISITOR} of your messages are still being worked on. Wait for one.")
        plan = self._plan(start)
        plan.input, plan.replaces = input, is_rerun
        plan.reuse |= reuse or {}
        self._session.judge.picked = None
        self._launcher.run_graph(plan, in_order=self._is_app or is_chat)

    def _run_stale(self) -> None:
        nodes = list(self._session.board.nodes())
        fresh = {
            node.path: node.record.run
            for node in nodes
            if node.record and node.status == "done" and not node.is_outdated
        }
        trigger = next((node for node in nodes if node.node.is_trigger and node.outputs), None)
        start, input = (trigger.path, trigger.node.message) if trigger else (None, None)
        self._run_graph(start, input, fresh, is_rerun=True)

    def _continue(self) -> None:
        record = self.run_in_view()
        assert record
        run = self._handle(record)
        # A run that was only cut off keeps its source. One that failed takes the cells as they have been mended.
        mended = record.status != "interrupted" or bool(self._session.judge.picked)
        run.resume(source=self._session.snapshot.as_seen() if mended and not self._is_app else False)
        self._launcher.adopt(run)

    def _answer(self, message: dict[str, Any]) -> None:
        request = self._session.store.requests.get(str(message.get("request")))
        record = self._session.store.runs.get(request.run)
        if (record.graph, record.conversation) != (
            self._follower.graph,
            self._follower.conversation,
        ) or not self.may_answer(request):
            raise UsageError("That request is not yours to answer.")
        text, run = message.get("text"), self._handle(record)
        run.answer_request(
            request,
            str(message.get("reply")),
            text=None if text is None else str(text),
            comment=str(message.get("comment") or ""),
        )
        if own := self._launcher.own.get(record.key):
            own.execution = run._execution or own.execution

    def _pick(self, id: object) -> None:
        run, follower = self._session.store.runs.find(id) if isinstance(id, str) else None, self._follower
        may_see = (
            run and run.graph == follower.graph and (not self._is_app or run.conversation == follower.conversation)
        )
        self._session.judge.picked = run.key if run and may_see else None

    def _handle(self, record: RunRecord) -> GraphRun:
        run = GraphRun.of(self._session.store, record)
        run._passwords = self._launcher.passwords
        return run

    def plan_for(self, node: LiveNode) -> Plan:
        plan = self._plan(node.path, only=True)
        plan.replaces = self._follower.last_result(node.path) is not None
        return plan

    def _plan(self, start: str | None, *, only: bool = False) -> Plan:
        snapshot, namespace = self._session.snapshot, self._session.kernel.globals
        notebook = snapshot.notebook if only or self._is_app else snapshot.as_seen()
        elements = {name: value for name in notebook.definers if isinstance(value := namespace.get(name), UIElement)}
        values = {
            name: frontend_value(element)
            for name, element in elements.items()
            if frontend_value(element) != element._initial_value_frontend and is_plain(frontend_value(element))
        }
        values, passwords = split_off_passwords(notebook, values)
        self._launcher.passwords = passwords
        return Plan(
            notebook, start, page_values=values, passwords=passwords, reuse=dict(self._follower.pins), only=only
        )
