"""`Run`: the script driver, and the handle on any run."""

from __future__ import annotations

import asyncio
import concurrent.futures
import sys
import time
from collections.abc import Generator, Iterator, MutableMapping
from contextvars import Token
from types import TracebackType
from typing import Any, Self

from agentpark.core.budget import checked
from agentpark.core.contract import OWNER, RunState
from agentpark.core.errors import Conflict, UsageError, not_found
from agentpark.core.failure import Failure
from agentpark.core.park import Park, PathLike
from agentpark.core.usage import Usage
from agentpark.engine.execution import Execution
from agentpark.engine.feed import POLL_SECONDS, EventFeed
from agentpark.engine.loop import block_on, engine
from agentpark.engine.results import NodeResult, step_to_json
from agentpark.engine.scope import Scope, current_scope
from agentpark.engine.site import Site
from agentpark.store import Store
from agentpark.store.requests import Request
from agentpark.store.runs import RunKind, RunRecord

STOP_SECONDS = 10
LONGEST_ID = 200


def open_record(store: Store, graph: str, id: str | None, **fields: Any) -> tuple[RunRecord, bool]:
    """Create a run or find the one with this id, and say if it is new. An id that another graph has is prefixed."""
    if id is not None and not (isinstance(id, str) and 0 < len(id) <= LONGEST_ID and id.isprintable()):
        raise UsageError(f"{id!r} cannot be a run's id. Use one line of text of at most {LONGEST_ID} characters.")
    if (scope := current_scope.get()) and scope.execution.replay:
        raise UsageError("A replay cannot start another run, which would be real. Use a Subgraph, or a @node.")
    while True:
        if record := store.runs.create(graph, id=id, **fields):
            return record, True
        if id is not None:
            if (record := store.runs.get(id)).graph == graph:
                return record, False
            id = f"{graph}:{id}"


class Run:
    """Nodes made inside `with Run(name):` run concurrently and durably. Entering with the same `id` resumes.

    Leaving the block waits for all of them, and raises the first failure that no `.failed` port handles.
    """

    _kind: RunKind = "script"

    def __init__(
        self,
        name: str = "script",
        *,
        id: str | None = None,
        conversation: str | None = None,
        park: Park | PathLike | None = None,
        budget: float | str | None = None,
    ) -> None:
        self._budget = checked(budget)
        self.name = name
        self.store = Store.of(Park.find(park))
        self._id = id
        self._conversation = conversation
        self._key: int | None = None
        self._execution: Execution | None = None
        self._token: Token[Scope | None] | None = None

    @classmethod
    def of(cls, store: Store, record: RunRecord) -> Self:
        """A handle on a recorded run."""
        run = cls(record.graph, id=record.id, park=store.park)
        run._key = record.key
        return run

    # Reading

    @property
    def key(self) -> int:
        if self._key is None:
            found = self._id and (self.store.runs.find(f"{self.name}:{self._id}") or self.store.runs.find(self._id))
            if not found or found.graph != self.name:
                raise UsageError(f"Run '{self.name}' has not begun. Enter it first, as in `with Run(...) as run:`.")
            self._key, self._id = found.key, found.id
        return self._key

    @property
    def record(self) -> RunRecord:
        return self.store.runs.by_key(self.key)

    @property
    def id(self) -> str:
        return self._id or self.record.id

    @property
    def status(self) -> RunState:
        return self.record.status

    @property
    def is_under_way(self) -> bool:
        """Whether it will go on with no word from a person."""
        return self.status in ("queued", "running")

    @property
    def error(self) -> Failure | None:
        return self.record.error

    @property
    def usage(self) -> Usage:
        return self.store.steps.usage(self.key)

    @property
    def requests(self) -> list[Request]:
        """What it waits for a person to answer."""
        return self.store.requests.pending(run=self.key)

    @property
    def context(self) -> MutableMapping[str, Any]:
        """The JSON values that its cells and coding tasks share."""
        return self.store.context(self.key, reveal=True)

    def __getitem__(self, name: str) -> NodeResult:
        """A node by name, or a step inside one by path, such as "briefs/0/Agent"."""
        if found := self.store.steps.get(self.key, name):
            return NodeResult(self.store, self.record, found)
        raise not_found(f"node in run {self.id}", name, self)

    def __iter__(self) -> Iterator[str]:
        return (step.path for step in self.store.steps.top(self.key))

    def __contains__(self, name: str) -> bool:
        return self.store.steps.get(self.key, name) is not None

    def events(self, after: int = 0) -> EventFeed:
        """Its events from the start, or after the one numbered `after`, as they come, until it ends or waits."""
        return EventFeed(self.store, self.key, after)

    def to_json(self) -> dict[str, Any]:
        record = self.record
        return {
            "id": record.id,
            "status": record.status,
            "nodes": {step.path: step_to_json(record, step) for step in self.store.steps.top(record.key)},
            "usage": self.usage.to_json(),
            "graph": record.graph,
            "conversation": record.conversation,
            "created": record.created,
            "ended": record.ended,
            "error": record.error and str(record.error),
            "requests": [request.to_json() for request in self.requests],
        }

    def __repr__(self) -> str:
        return f"<Run {self.name} {self.id}: {self.status}>" if self._key else f"<Run {self.name}>"

    # Steering

    def wait(self, timeout: float | None = None) -> Self:
        """Return when it has ended or waits for a person, or when `timeout` seconds have passed."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        for over in self._until_at_rest():
            if (left := deadline - time.monotonic()) <= 0:
                break
            concurrent.futures.wait([over], min(left, POLL_SECONDS))
        return self

    def __await__(self) -> Generator[Any, None, Self]:
        for over in self._until_at_rest():
            yield from asyncio.wait([asyncio.wrap_future(over)], timeout=5 * POLL_SECONDS).__await__()
        return self

    def _until_at_rest(self) -> Iterator[concurrent.futures.Future[None]]:
        """Yields a future that ends the wait early: this process's execution of it, if there is one."""
        while True:
            execution = self._execution
            if execution and not execution.over.done() and execution.record.status == "running":
                yield execution.over
            elif self.is_under_way:
                yield execution.over if execution and not execution.over.done() else concurrent.futures.Future()
            else:
                break
        if self._execution and self._execution.frozen and self._execution.error:
            raise self._execution.error

    def stop(self) -> Self:
        """Stop it and all that it started, whichever process owns it, and wait until that is done."""
        runs = self.store.runs
        deadline = time.monotonic() + STOP_SECONDS
        if runs.ask_to_stop(self.key):
            engine.call(Site.of(self.store).look)
        while not engine.is_current and (record := self.record).ended is None:
            if time.monotonic() > deadline:
                raise Conflict(f"Run {self.id} was asked to stop, but its process ({record.owner}) does not respond.")
            if record.owner is None:
                self._close_unowned()
            time.sleep(0.005)
        return self

    def pause(self) -> Self:
        """Start no new step until its request is answered with "continue". Running steps finish."""
        if not self.store.requests.pause(self.key):
            raise Conflict(f"Run {self.id} has ended, so it cannot be paused. It is {self.status}.")
        engine.call(Site.of(self.store).look)
        return self

    def _close_unowned(self) -> None:
        try:
            record = self.store.runs.claim(self.key, only_unfinished=True)
        except Conflict:
            return  # its new owner will see that it is to stop
        Execution(self.store, record, resumed=True).start(lambda _: asyncio.sleep(0))

    def answer(self, reply: str | bool, *, to: str | None = None, text: str | None = None, comment: str = "") -> Self:
        """Answer its one pending request, or the one whose id or node is `to`. `text` replaces what is approved."""
        pending = [request for request in self.requests if to in (None, request.id, request.path)]
        if len(pending) != 1:
            waiting = ", ".join(f"{request.path} ({request.id})" for request in self.requests) or "nothing"
            raise UsageError(f"Say which request to answer: run {self.id} waits for {waiting}.")
        return self.answer_request(pending[0], reply, text=text, comment=comment)

    def answer_request(
        self, request: Request, reply: str | bool, *, text: str | None = None, comment: str = ""
    ) -> Self:
        self.store.requests.answer(request.id, request.read_answer(reply, text, comment))
        engine.call(Site.of(self.store).look)
        return self

    # The script driver

    def _open(self) -> Execution:
        conversation = self._conversation
        record, is_new = open_record(
            self.store,
            self.name,
            self._id,
            conversation=conversation or OWNER,
            kind=self._kind,
            ordered=bool(conversation),
        )
        if record.kind == "notebook":
            raise UsageError(f"Run {record.id} belongs to a notebook. Resume it with `agentpark resume {record.id}`.")
        if not is_new:
            record = self.store.runs.claim(record.key)
        self.store.spending.set_run_budget(record.key, self._budget)
        self._key, self._id = record.key, record.id
        execution = self._execution = Execution(self.store, record, resumed=not is_new)
        execution.on_waiting = _tell_how_to_answer
        left = self._left = concurrent.futures.Future[None]()
        left.set_running_or_notify_cancel()
        execution.start(lambda _: asyncio.wrap_future(left))
        return execution

    def _leave(self, error: BaseException | None) -> Execution:
        execution = self._execution
        assert execution
        if self._token:
            current_scope.reset(self._token)
            self._token = None
        engine.call(execution.leave_script, error)
        self._left.set_result(None)
        return execution

    def __enter__(self) -> Self:
        if engine.is_current:
            raise UsageError("This code is async, so it must not block. Write `async with Run(...)`.")
        execution = self._open()
        if execution.record.ordered:
            _block_unless_interrupted(execution, execution.began)
        self._token = current_scope.set(execution.root)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        execution = self._leave(error)
        _block_unless_interrupted(execution, execution.over)
        if raised := _error_to_raise(execution, error):
            raise raised

    async def __aenter__(self) -> Self:
        execution = self._open()
        if execution.record.ordered:
            await _await_unless_cancelled(execution, execution.began)
        self._token = current_scope.set(execution.root)
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        execution = self._leave(error)
        await _await_unless_cancelled(execution, execution.over)
        if raised := _error_to_raise(execution, error):
            raise raised


def _error_to_raise(execution: Execution, raised_by_script: BaseException | None) -> BaseException | None:
    if execution.frozen and execution.error:
        return execution.error  # the store failed, which is the cause of whatever else went wrong
    if raised_by_script is None and execution.record.status != "done":
        return execution.error or execution.why_closed(execution.root)
    return None


def _block_unless_interrupted(execution: Execution, future: concurrent.futures.Future[None]) -> None:
    try:
        block_on(future)
    except BaseException:
        engine.call(execution.stop)
        block_on(execution.over)
        raise


async def _await_unless_cancelled(execution: Execution, future: concurrent.futures.Future[None]) -> None:
    try:
        await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        engine.call(execution.stop)
        await asyncio.wrap_future(execution.over)
        raise


def _tell_how_to_answer(requests: list[Request]) -> None:
    for request in requests:
        reply = "|".join(request.choices) or "TEXT"
        print(f"{request.path} asks: {request.question}\n  agentpark answer {request.id} {reply}", file=sys.stderr)
