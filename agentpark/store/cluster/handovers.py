"""The runs that Temporal has a workflow for.

A handover has a `turn` from when its run is due until a worker reports it at rest. `taken` orders the workers that
were sent for it, by Temporal's clock, so that one who wakes from a freeze cannot act on an errand that is over.
"""

from __future__ import annotations

import os
from typing import NamedTuple

from agentpark.store.database import Database


class Handover(NamedTuple):
    run: int
    workflow: str
    graph: str
    lane: str
    turn: str
    is_at_work: bool  # its run takes up its lane
    is_to_stop: bool


class Handovers:
    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, due: list[tuple[int, str, str]]) -> None:
        """Give each (run, workflow, lane) a turn."""
        sql = """INSERT INTO handovers (run, workflow, lane, turn) VALUES (?, ?, ?, ?)
                 ON CONFLICT (run) DO UPDATE SET turn = excluded.turn WHERE handovers.turn IS NULL"""
        self._database.write(lambda: self._database.execute_many(sql, [(*one, os.urandom(4).hex()) for one in due]))

    def active(self) -> list[Handover]:
        rows = self._database.rows(
            """SELECT run, workflow, graph, lane, turn, ended IS NULL AND status != 'waiting',
               ended IS NULL AND stop = 1 FROM handovers JOIN runs ON key = run WHERE turn IS NOT NULL ORDER BY run"""
        )
        return [Handover(*row) for row in rows]

    def left_behind(self) -> list[tuple[int, str]]:
        """The run and workflow of each that was stopped, finished or deleted with no worker on it."""
        return self._database.rows(
            """SELECT run, workflow FROM handovers LEFT JOIN runs ON key = run
               WHERE key IS NULL OR turn IS NULL AND (ended IS NOT NULL OR stop = 1)"""
        )

    def take(self, run: int, errand: float) -> bool:
        """False if the run is not due, or a later errand has it."""
        sql = "UPDATE handovers SET taken = ?1 WHERE run = ?2 AND turn IS NOT NULL AND taken <= ?1"
        return bool(self._database.change(sql, (errand, run)))

    def rest(self, run: int, errand: float) -> None:
        self._database.change("UPDATE handovers SET turn = NULL WHERE run = ? AND taken = ?", (run, errand))

    def forget_if_ended(self, run: int) -> bool:
        """Whether the run has ended or is gone."""

        def forget() -> bool:
            if is_over := not self._database.row("SELECT 1 FROM runs WHERE key = ? AND ended IS NULL", (run,)):
                self._database.execute("DELETE FROM handovers WHERE run = ?", (run,))
            return is_over

        return self._database.write(forget)
