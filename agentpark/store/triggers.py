"""Started graphs, and the state of their triggers."""

from __future__ import annotations

from dataclasses import astuple, dataclass, field
from typing import Any

from agentpark.core.jsonio import dumps, loads
from agentpark.store.database import Database, upsert, where

_STARTED = "graph IN (SELECT graph FROM started_graphs)"


@dataclass(slots=True)
class StartedGraph:
    graph: str
    path: str  # relative to the park, if it is inside
    plan: str  # a reference to its last good version
    digest: str  # of that version's source
    rejected: str | None = None  # the digest of a later version that could not be armed
    error: str | None = None  # and why


@dataclass(slots=True)
class ArmedTrigger:
    graph: str
    node: str
    type: str  # its type_id
    token: str = field(repr=False)  # a webhook's secret; it outlasts a stop, so the URL does too
    event: str | None = None
    paused: bool = False
    next: float | None = None
    fired: int = 0
    missed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    misses: list[dict[str, Any]] = field(default_factory=list)  # the latest few


class Triggers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def started(self, graph: str | None = None) -> list[StartedGraph]:
        clause, values = where([("graph = ?", graph)])
        rows = self._database.rows(f"SELECT * FROM started_graphs {clause} ORDER BY graph", values)
        return [StartedGraph(*row) for row in rows]

    def find_started(self, graph: str) -> StartedGraph | None:
        return next(iter(self.started(graph)), None)

    def save_started(self, started: StartedGraph) -> None:
        self._database.change(
            upsert("started_graphs", "graph", "path, plan, digest, rejected, error"), astuple(started)
        )

    def stop(self, graph: str) -> None:
        self._database.change("DELETE FROM started_graphs WHERE graph = ?", (graph,), sync=True)

    def of(self, graph: str) -> dict[str, ArmedTrigger]:
        return {trigger.node: trigger for trigger in self._select("graph = ?", graph)}

    def listening_to(self, event: str) -> list[ArmedTrigger]:
        return self._select(f"event = ? AND paused = 0 AND {_STARTED}", event)

    def armed_of_type(self, type: str) -> list[ArmedTrigger]:
        return self._select(f"type = ? AND paused = 0 AND {_STARTED}", type)

    def due(self, now: float) -> list[ArmedTrigger]:
        return self._select(f"next <= ? AND paused = 0 AND {_STARTED}", now)

    def next_time(self) -> float | None:
        time: float | None = self._database.row(f"SELECT min(next) FROM triggers WHERE paused = 0 AND {_STARTED}")[0]
        return time

    def save(self, trigger: ArmedTrigger) -> None:
        *plain, settings, misses = astuple(trigger)
        sql = upsert("triggers", "graph, node", "type, token, event, paused, next, fired, missed, settings, misses")
        self._database.change(sql, (*plain, dumps(settings), dumps(misses)))

    def count_firing(self, trigger: ArmedTrigger) -> None:
        sql = "UPDATE triggers SET fired = fired + 1 WHERE graph = ? AND node = ?"
        self._database.change(sql, (trigger.graph, trigger.node))

    def delete(self, graph: str, node: str) -> None:
        self._database.change("DELETE FROM triggers WHERE graph = ? AND node = ?", (graph, node))

    def _select(self, condition: str, value: object) -> list[ArmedTrigger]:
        rows = self._database.rows(f"SELECT * FROM triggers WHERE {condition} ORDER BY graph, node", (value,))
        return [ArmedTrigger(*(*row[:-2], loads(row[-2]), loads(row[-1]))) for row in rows]
