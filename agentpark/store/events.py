"""The numbered events of each run."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from agentpark.store.database import Database

EventKind = Literal["run", "step", "text", "notice", "request"]
EventRow = tuple[int, int, float, EventKind, str, str, str, int]  # run, seq, time, kind, path, label, text, offset


@dataclass(frozen=True, slots=True)
class RunEvent:
    """One thing that happened in a run.

    - `run`, `step`: it reached `status`.
    - `text`: a step streamed `text` on `channel`. It replaces what that channel held from `offset` on.
    - `notice`: a step has something to tell, such as a retry or its choice of model.
    - `request`: a step waits for a person; `text` is the request's id.
    """

    seq: int
    time: float
    kind: EventKind
    path: str = ""
    status: str = ""
    channel: str = ""
    text: str = ""
    offset: int = 0

    @property
    def node(self) -> str:
        """The run's own node in which it happened."""
        return self.path.partition("/")[0]

    def to_json(self) -> dict[str, Any]:
        return {**asdict(self), "node": self.node}


class Events:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, rows: Iterable[EventRow]) -> None:
        """Call inside a transaction."""
        self._database.execute_many("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def drop_text(self, streams: Iterable[tuple[int, int, str, str]]) -> None:
        """Call inside a transaction, with (run, first seq, path, channel) of text that a result now holds."""
        sql = "DELETE FROM events WHERE run = ? AND seq >= ? AND path = ? AND label = ? AND kind = 'text'"
        self._database.execute_many(sql, streams)

    def last_seq(self, run: int) -> int:
        return int(self._database.row("SELECT coalesce(max(seq), 0) FROM events WHERE run = ?", (run,))[0])

    def after(self, run: int, seq: int, limit: int = 2000) -> list[RunEvent]:
        rows = self._database.rows(
            "SELECT seq, time, kind, path, label, text, position FROM events WHERE run = ? AND seq > ? "
            "ORDER BY seq LIMIT ?",
            (run, seq, limit),
        )
        return [
            RunEvent(
                seq, time, kind, path, "" if kind == "text" else label, label if kind == "text" else "", text, offset
            )
            for seq, time, kind, path, label, text, offset in rows
        ]
