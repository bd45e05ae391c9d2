"""Starting, stopping and reloading graphs. These work on the store, so from any process and with no host running."""

from __future__ import annotations

import os
import secrets
import time
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

from agentpark.core.errors import Conflict, NotFound, UsageError, not_found
from agentpark.core.files import read_text
from agentpark.core.park import Park, PathLike
from agentpark.nodes._triggers import OnEvent, Trigger
from agentpark.notebook.cells import Notebook
from agentpark.notebook.graph import Graph
from agentpark.notebook.plan import Plan
from agentpark.notebook.queueing import last_good
from agentpark.service.apart import apart
from agentpark.service.arming import armed_nodes, error_at, trigger_settings
from agentpark.service.schedule import TIMED, local_time, wind
from agentpark.service.wakeups import wake
from agentpark.store import Store
from agentpark.store.triggers import ArmedTrigger, StartedGraph


def start_graph(park: Park, graph: PathLike, *, now: float | None = None) -> dict[str, Any]:
    """Arm a graph's triggers and give its status. If it is started already, unchanged triggers keep their state."""
    _arm(park, Notebook.load(park.graph_path(graph)), now)
    return graph_status(park, graph, now=now)


def stop_graph(park: Park, graph: PathLike) -> dict[str, Any]:
    """Disarm a graph's triggers and give its status. Runs that were accepted go on."""
    id = graph_id(park, graph)
    Store.of(park).triggers.stop(id)
    wake(park)
    return _status(Store.of(park), id, None, 0)


def reload_graph(park: Park, graph: str, *, now: float | None = None) -> None:
    """Take up a started graph's file. If it is broken, the last good version stays, and the status says why."""
    store = Store.of(park)
    if not (started := store.triggers.find_started(graph)):
        return
    path, digest = park.root / started.path, None
    try:
        source = read_text(path)
        if (digest := _digest(source)) != started.digest:
            notebook = Notebook.of(path, source)
            apart(_refuse_new_mistakes, park, path, last_good(store, started).notebook.source, source)
            _arm(park, notebook, now, only_if_started=True)
        elif started.error:
            _note_error(store, graph, None, None)
    except UsageError as error:
        _note_error(store, graph, digest, store.payloads.clean(f"{error} The last good version keeps running."))


def _refuse_new_mistakes(park: Park, path: Path, before: str, source: str) -> None:
    """What the running version has too is let be: it was started knowingly, and the check can be wrong."""
    from agentpark.service.validation import problems_in

    def without_line(problem: str) -> str:
        return problem.removeprefix(f"{path}:").partition(": ")[2]

    if problems := problems_in(park, path, source):
        known = set(map(without_line, problems_in(park, path, before)))
        for problem in problems:
            if without_line(problem) not in known:
                raise UsageError(f"{problem} If the file is right, start the graph again.")


def graph_status(park: Park, graph: PathLike, *, now: float | None = None) -> dict[str, Any]:
    """Whether it is started, its reload `error`, its queue, and each trigger's state. This changes nothing."""
    store, id = Store.of(park), graph_id(park, graph)
    return _status(store, id, store.triggers.find_started(id), now or time.time())


def started_graphs(park: Park, *, now: float | None = None) -> list[dict[str, Any]]:
    store = Store.of(park)
    return [_status(store, started.graph, started, now or time.time()) for started in store.triggers.started()]


def start_trigger(park: Park, graph: PathLike, node: str, *, now: float | None = None) -> dict[str, Any]:
    """Arm one stopped or finished trigger of a started graph afresh, and give its status."""
    store, moment = Store.of(park), now or time.time()

    def record() -> ArmedTrigger:
        trigger = armed_trigger(park, graph, node)
        if _state(trigger) in ("stopped", "finished"):
            trigger.paused, trigger.fired = False, 0
            wind(trigger, moment)
            store.triggers.save(trigger)
        return trigger

    trigger = store.write(record, sync=True)
    wake(park)
    return _trigger_status(trigger, moment)


def stop_trigger(park: Park, graph: PathLike, node: str) -> dict[str, Any]:
    """Disarm one trigger of a started graph, and give its status."""
    store = Store.of(park)

    def record() -> ArmedTrigger:
        trigger = replace(armed_trigger(park, graph, node), paused=True, next=None)
        store.triggers.save(trigger)
        return trigger

    trigger = store.write(record, sync=True)
    wake(park)
    return _trigger_status(trigger, 0)


def armed_trigger(park: Park, graph: PathLike, node: str) -> ArmedTrigger:
    store, id = Store.of(park), graph_id(park, graph)
    if not store.triggers.find_started(id):
        raise Conflict(f"{id} is not started. Start it first, as with `agentpark start {id}`.")
    triggers = store.triggers.of(id)
    if node not in triggers:
        raise not_found(f"trigger in {id}", node, triggers)
    return triggers[node]


def graph_id(park: Park, graph: PathLike) -> str:
    """A graph's id. A started graph keeps it when its file is gone."""
    try:
        return park.graph_id(park.graph_path(graph))
    except NotFound:
        if Store.of(park).triggers.find_started(os.fspath(graph)):
            return os.fspath(graph)
        raise


def runnable_graph(park: Park, graph: PathLike) -> Graph:
    """The graph as its file is now or, if it is started and the file is broken, its last good version."""
    store = Store.of(park)
    started = store.triggers.find_started(graph_id(park, graph))
    try:
        loaded = Graph.load(graph, park)
        if not (started and started.rejected and started.rejected == _digest(loaded.notebook.source)):
            return loaded
    except UsageError:
        if not started:
            raise
    return Graph(last_good(store, started).notebook, park)


def _arm(park: Park, notebook: Notebook, now: float | None, *, only_if_started: bool = False) -> None:
    store, graph = Store.of(park), park.graph_id(notebook.path)
    settings = trigger_settings(park, notebook)
    path: Path = notebook.path.relative_to(park.root) if notebook.path.is_relative_to(park.root) else notebook.path

    def record() -> None:
        was_started, before = store.triggers.find_started(graph), store.triggers.of(graph)
        if only_if_started and not was_started:
            return
        for node in armed_nodes(notebook):
            old, given = before.pop(node.name, None), settings[node.name]
            if was_started and old and (old.type, old.settings) == (node.kind.type_id, given):
                continue
            new = ArmedTrigger(graph, node.name, node.kind.type_id, old.token if old else new_token(), settings=given)
            new.event = given["key"] if new.type == OnEvent.type_id else None
            new.paused = old.paused if was_started and old else given.get("auto_start") is False
            try:
                wind(new, now or time.time())
            except UsageError as error:
                raise error_at(notebook, node, error) from None
            store.triggers.save(new)
        for name in before:
            store.triggers.delete(graph, name)
        plan = Plan(notebook).save(store)
        store.triggers.save_started(StartedGraph(graph, path.as_posix(), plan, _digest(notebook.source)))

    store.write(record, sync=True)
    wake(park)


def new_token() -> str:
    return secrets.token_urlsafe(24)


def _note_error(store: Store, graph: str, digest: str | None, error: str | None) -> None:
    def record() -> None:
        if started := store.triggers.find_started(graph):
            store.triggers.save_started(replace(started, rejected=digest, error=error))

    store.write(record)


def _digest(source: str) -> str:
    return blake2b(source.encode(), digest_size=16).hexdigest()


def _status(store: Store, graph: str, started: StartedGraph | None, now: float) -> dict[str, Any]:
    triggers = store.triggers.of(graph).values() if started else ()
    return {
        "graph": graph,
        "started": started is not None,
        "error": started and started.error,
        "queued": store.queue.length(graph),
        "triggers": [_trigger_status(trigger, now) for trigger in triggers if trigger.type != Trigger.type_id],
    }


def _state(trigger: ArmedTrigger) -> str:
    return "stopped" if trigger.paused else "finished" if trigger.type in TIMED and trigger.next is None else "armed"


def _trigger_status(trigger: ArmedTrigger, now: float) -> dict[str, Any]:
    moment = None if trigger.paused else trigger.next
    return {
        "node": trigger.node,
        "type_id": trigger.type,
        "state": _state(trigger),
        "next": moment,
        "next_local": moment and local_time(trigger, moment),
        "remaining": moment and max(moment - now, 0),
        "fired": trigger.fired,
        "count": trigger.settings.get("count"),
        "missed": trigger.missed,
        "misses": trigger.misses,
    }
