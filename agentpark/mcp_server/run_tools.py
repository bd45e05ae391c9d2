"""Tools that start, follow and steer runs, and answer what they ask."""

from __future__ import annotations

import os
from typing import Annotated

from pydantic import Field, JsonValue

from agentpark.core.contract import MCP_PREFIX
from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.mcp_server.replies import (
    DEFAULT_WAIT,
    PAGE,
    Awaited,
    Json,
    Wait,
    cut,
    output_of,
    request_json,
    without_empty,
)
from agentpark.service import graphs, runs
from agentpark.service.mcp_access import require
from agentpark.service.nodes import send_message
from agentpark.service.submit import queue_answer, queue_resume

Count = Annotated[int, Field(ge=0, le=2**53)]
_PERMIT_NOTHING = ("question", "pause", "limit", "login")  # every other kind of request counts as an approval


def run_graph(
    park: Park,
    graph: str,
    input: str | None = None,
    node: str | None = None,
    set: dict[str, JsonValue] | None = None,
    wait: Wait = DEFAULT_WAIT,
) -> Awaited:
    """Run a graph. The reply has its result, or says what it waits for. The run goes on if the wait ends first.

    Args:
        input: The text that its trigger gives; the trigger's own if unset.
        node: The trigger to start at, if it has several.
        set: Values of its `mo.ui` elements, by variable. The owner has to have switched this on.
    """
    loaded = graphs.open_graph(park, graph)
    # Either could pass by an approval, or put a command where the graph's author expected their own.
    if node is not None and not graphs.node_in(loaded, node).kind.is_trigger:
        require(park, "Starting at a node that is no trigger", "write_graphs", "answer_approvals")
    if set:
        require(park, "Setting a graph's `mo.ui` values", "write_graphs", "answer_approvals")
    message, id = None if input is None else {"text": input}, MCP_PREFIX + os.urandom(6).hex()
    return Awaited(send_message(park, graph, node, message, id=id, set=set), wait)


def list_runs(park: Park, graph: str | None = None, limit: Annotated[int, Field(ge=1, le=200)] = 20) -> Json:
    """List runs, newest first."""
    found = runs.list_runs(park, graph=graph and graphs.known_id(park, graph), limit=limit)
    names = ("id", "graph", "status", "created", "ended")
    return {"runs": [{name: getattr(record, name) for name in names} for record in (run.record for run in found)]}


def get_run(park: Park, run: str, wait: Wait = 0) -> Awaited:
    """Get a run's status, result, requests and cost, and the start of each node's text."""
    return Awaited(runs.get_run(park, run), wait)


def get_output(park: Park, run: str, node: str, offset: Count = 0) -> Json:
    """Get a node's whole result, a page at a time.

    Args:
        node: Its name, or the path of a step inside it, as get_logs gives it.
        offset: The `next_offset` of the page before.
    """
    return output_of(runs.get_run(park, run), node, offset)


def get_logs(park: Park, run: str, node: str | None = None, after: Count = 0) -> Json:
    """Get a run's events in order: changes of state, notices, and the text that steps streamed.

    Args:
        node: Only this node's.
        after: The `after` of the reply before. A reply whose `more` is false has reached the present.
    """
    feed, lines, size = runs.get_run(park, run).events(after), list[Json](), 0
    while size < PAGE and (events := feed.poll()):
        for event in events:
            after = event.seq
            if node not in (None, event.node):
                continue
            line = {name: getattr(event, name) for name in ("kind", "path", "status", "channel", "text")}
            if event.kind == "text" and event.offset and lines and lines[-1] | {"text": event.text} == line:
                lines[-1]["text"] += event.text
            else:
                lines.append(line)
                size += 60
            size += len(event.text)
            if size >= PAGE and event.kind != "text":  # a step's last text has no number of its own
                break
    shown = [without_empty(line | {"text": cut(line["text"])}) for line in lines]
    return {"events": shown, "after": after, "more": size >= PAGE}


def pause_run(park: Park, run: str) -> Awaited:
    """Start no new step until continue_run. Running steps finish."""
    return Awaited(runs.pause_run(park, run), 0)


def continue_run(park: Park, run: str, wait: Wait = DEFAULT_WAIT) -> Awaited:
    """End a pause."""
    pauses = [request for request in runs.get_run(park, run).requests if request.kind == "pause"]
    if not pauses:
        raise UsageError(f"Run {run} is not paused. get_run shows what it is doing.")
    return Awaited(queue_answer(park, pauses[0].id, "continue"), wait)


def stop_run(park: Park, run: str) -> Awaited:
    """Stop a run, with all that it started."""
    return Awaited(runs.stop_run(park, run), 0)


def retry_run(park: Park, run: str, edited: bool = False, wait: Wait = DEFAULT_WAIT) -> Awaited:
    """Carry a failed, stopped or interrupted run on. Finished steps are not repeated.

    Args:
        edited: Go on from the graph's file as it is now, not from the source that the run began with.
    """
    return Awaited(queue_resume(park, run, edited=edited), wait)


def get_context(park: Park, run: str) -> Json:
    """Get the keys and values that a run's cells and coding tasks share."""
    return {"context": runs.get_context(park, run)}


def set_context(park: Park, run: str, key: str, value: JsonValue) -> Json:
    """Set a key in a run's shared context. Cells and coding tasks that start later see it."""
    runs.set_context(park, run, key, value)
    return {"set": key}


def list_requests(park: Park, run: str | None = None, limit: Annotated[int, Field(ge=1, le=200)] = 50) -> Json:
    """List the questions and approvals that wait for an answer, oldest first."""
    pending = runs.pending_requests(park, limit + 1) if run is None else runs.get_run(park, run).requests
    more = {"more": True} if len(pending) > limit else {}
    return {"requests": [request_json(request) for request in pending[:limit]], **more}


def answer_request(
    park: Park, request: str, reply: str | bool, text: str | None = None, comment: str = "", wait: Wait = DEFAULT_WAIT
) -> Awaited:
    """Answer a request, and get its run. Approvals are the owner's, unless they have switched answering them on.

    Args:
        request: Its id.
        reply: One of its `choices`, or the answer to its question.
        text: Edited text, to pass on in place of what is approved.
    """
    found = runs.find_request(park, request)
    if found.kind not in _PERMIT_NOTHING:
        require(park, "Answering approvals", "answer_approvals")
    return Awaited(queue_answer(park, found.id, reply, text=text, comment=comment), wait)


READING = (list_runs, get_run, get_output, get_logs, get_context, list_requests)
ACTING = (run_graph, pause_run, continue_run, stop_run, retry_run, set_context, answer_request)
