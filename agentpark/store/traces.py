"""Which endings of runs have been exported as traces."""

from __future__ import annotations

from agentpark.store.database import Database, upsert

_FLOOR = 0  # no run has this key; its row holds the time before which nothing is due


class Traces:
    def __init__(self, database: Database) -> None:
        self._database = database

    def floor(self) -> float | None:
        row = self._database.row("SELECT ended FROM traced WHERE run = ?", (_FLOOR,))
        return row[0] if row else None

    def set_floor(self, time: float) -> None:
        def record() -> None:
            self.mark([(_FLOOR, time)])
            self._database.change("DELETE FROM traced WHERE ended < ?", (time,))

        self._database.write(record)

    def forget(self) -> None:
        if self.floor() is not None:
            self._database.change("DELETE FROM traced")

    def due(self, floor: float, limit: int) -> list[int]:
        sql = """SELECT key FROM runs WHERE ended >= ? AND NOT EXISTS
                 (SELECT 1 FROM traced WHERE traced.run = runs.key AND traced.ended = runs.ended)
                 ORDER BY ended LIMIT ?"""
        return [key for (key,) in self._database.rows(sql, (floor, limit))]

    def mark(self, endings: list[tuple[int, float]]) -> None:
        """Takes each run's key and the time at which it ended."""
        if endings:
            self._database.write(lambda: self._database.execute_many(upsert("traced", "run", "ended"), endings))
