"""Operations on runs, the same for every surface. None of them waits for a run to finish."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast, get_args

from agentpark.core.contract import RunState
from agentpark.core.errors import NotFound, UsageError, not_found
from agentpark.core.park import Park
from agentpark.engine.run import Run
from agentpark.store import Store
from agentpark.store.requests import Request
from agentpark.store.runs import RunRecord

if TYPE_CHECKING:
    from agentpark.notebook.graph import GraphRun


def list_runs(
    park: Park,
    *,
    graph: str | None = None,
    status: str | None = None,
    since: float | None = None,
    until: float | None = None,
    limit: int = 20,
) -> list[Run]:
    """Newest first, without the editor's runs of single nodes. `graph` is a name or a notebook's path."""
    store = Store.of(park)
    if graph is not None and not store.runs.newest(graph=graph, limit=1):
        graph = park.graph_id(park.graph_path(graph))
    if status is not None and status not in get_args(RunState):
        raise not_found("state", status, get_args(RunState))
    found = store.history.runs(graph=graph, status=status, since=since, until=until, limit=limit)
    return [Run.of(store, record) for record in found]


def summary_of(store: Store, record: RunRecord) -> dict[str, Any]:
    """A run without its nodes, however many it has."""
    names = ("id", "status", "graph", "conversation", "kind", "created", "ended")
    usage, error = store.history.spend(record.key).to_json(), record.error and record.error.message
    return {name: getattr(record, name) for name in names} | {"usage": usage, "error": error}


def get_run(park: Park, id: str) -> Run:
    """A handle to read or stop a run. It does not load the notebook."""
    store = Store.of(park)
    return Run.of(store, store.runs.get(id))


def stop_run(park: Park, id: str) -> Run:
    return get_run(park, id).stop()


def pause_run(park: Park, id: str) -> Run:
    """Start no new step until it is continued. Running steps finish."""
    return get_run(park, id).pause()


def is_paused(park: Park, id: str) -> bool:
    return get_run(park, id).key in Store.of(park).requests.pauses()


def continue_run(park: Park, id: str) -> Run:
    """End a pause. A notebook's run that has no owner goes on in this process."""
    return answer_request(park, pause_of(park, id), "continue")


def pause_of(park: Park, id: str) -> str:
    """The id of the request that ends this run's pause."""
    if pause := Store.of(park).requests.pauses().get(get_run(park, id).key):
        return pause
    raise UsageError(f"Run {id} is not paused. `agentpark runs {id}` shows what it is doing.")


def get_context(park: Park, id: str) -> dict[str, Any]:
    """A run's shared context, with secrets masked."""
    return dict(Store.of(park).context(get_run(park, id).key))


def set_context(park: Park, id: str, key: str, value: object) -> None:
    get_run(park, id).context[key] = value


def resumable(store: Store, id: str) -> RunRecord:
    record = store.runs.get(id)
    if not record.plan:
        raise UsageError(f"Run {id} belongs to a script. Run that script again, with Run(..., id={id!r}).")
    return record


def resume_run(park: Park, id: str, *, edited: bool = False, set: Mapping[str, Any] | None = None) -> GraphRun:
    """Carry a notebook's run on in this process: from the source it began with or, if `edited`, from the file."""
    store = Store.of(park)
    record = resumable(store, id)
    run = cast("GraphRun", _steerable(store, record))
    if pause := store.requests.pauses().get(record.key):
        Run.of(store, record).answer("continue", to=pause)
        if run.record.owner and not (edited or set):
            return run
    return run.resume(set=set, source=edited)


def pending_requests(park: Park, limit: int | None = None) -> list[Request]:
    return Store.of(park).requests.pending(limit=limit or -1)


def find_request(park: Park, id: str) -> Request:
    """The request with this id, or the only one that the run with this id waits for."""
    store = Store.of(park)
    record = store.runs.find(id)
    if record is None:
        return store.requests.get(id)
    pending = store.requests.pending(run=record.key)
    if not pending:
        raise NotFound(f"Run {id} waits for no answer: it is {record.status}. `agentpark answer` lists what waits.")
    if len(pending) > 1:
        choices = ", ".join(f"{request.id} ({request.path})" for request in pending)
        raise UsageError(f"Run {id} waits for several answers. Name the request: {choices}.")
    return pending[0]


def answer_request(park: Park, id: str, reply: str | bool, *, text: str | None = None, comment: str = "") -> Run:
    """Answer a request, named as for `find_request`. A notebook's run that has no owner goes on in this process."""
    store, request = Store.of(park), find_request(park, id)
    return _steerable(store, store.runs.get(request.run)).answer_request(request, reply, text=text, comment=comment)


def answering_step(run: GraphRun) -> str | None:
    """The step whose streamed text will be the run's result, if that can be known beforehand."""
    outline = run.plan.notebook.outline
    name = outline.last_of(outline.nodes)
    if name is None or (node := outline.nodes[name]).kind.name != "Agent":
        return name
    # With these, a turn may turn out to be a remark before a tool call, or an answer that needs repair.
    several_turns = {"tools", "mcp_servers", "skills", "plugins", "output", "**"} & {*node.settings, *node.expressions}
    return None if several_turns else f"{name}/turn"


def _steerable(store: Store, record: RunRecord) -> Run:
    if not record.plan:
        return Run.of(store, record)
    from agentpark.notebook.graph import GraphRun

    return GraphRun.of(store, record)
