"""Runs that wait for a worker, and what the service knows of where each came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from agentpark.core.jsonio import dumps, loads
from agentpark.store.database import Database, marks
from agentpark.store.owners import Owners

_QUEUED = "status = 'queued' AND owner IS NULL AND plan IS NOT NULL"
_BEGUN = """ended IS NULL AND kind = 'notebook' AND status IN ('queued', 'running', 'interrupted')
            AND (owner IS NOT NULL OR status != 'queued')"""


@dataclass(frozen=True, slots=True)
class Cause:
    """Why a run was queued."""

    lane: str | None = None  # a graph's runs in one lane go one at a time
    no_history: bool = False  # its agents remember nothing unless told to
    trail: tuple[str, ...] = ()  # the keys of the events that led to it
    root: int | None = None  # the run that fired the first of them
    in_cycle: bool = False


class Queued(NamedTuple):
    key: int
    lane: str
    crashes: int


class Queue:
    def __init__(self, database: Database, owners: Owners) -> None:
        self._database = database
        self._owners = owners

    def graphs(self) -> list[str]:
        sql = f"SELECT DISTINCT graph FROM runs INDEXED BY runs_queued WHERE {_QUEUED}"
        return [graph for (graph,) in self._database.rows(sql)]

    def length(self, graph: str) -> int:
        sql = f"SELECT count(*) FROM runs INDEXED BY runs_queued WHERE {_QUEUED} AND graph = ?"
        return int(self._database.row(sql, (graph,))[0])

    def heads(self, graph: str, limit: int) -> list[Queued]:
        """The oldest queued run of each lane. A chat is a lane, and any other run is a lane by itself."""
        rows = self._database.rows(
            f"""SELECT head, heads.lane, coalesce(crashes, 0) FROM (
                    SELECT min(key) AS head,
                    CASE WHEN ordered = 1 THEN 'chat ' || conversation ELSE coalesce(lane, 'run ' || key) END AS lane
                    FROM runs INDEXED BY runs_queued LEFT JOIN causes ON run = key
                    WHERE {_QUEUED} AND graph = ? GROUP BY 2 ORDER BY 1 LIMIT ?
                ) AS heads LEFT JOIN causes ON run = head ORDER BY head""",
            (graph, limit),
        )
        return [Queued(*row) for row in rows]

    def begun_in_chats(self, graph: str) -> list[tuple[int, str]]:
        """The key and lane of each chat's message that is under way, or was cut short and is yet to be adopted."""
        return self._database.rows(
            f"""SELECT key, 'chat ' || conversation FROM runs INDEXED BY runs_unfinished
                WHERE {_BEGUN} AND ordered = 1 AND graph = ?""",
            (graph,),
        )

    def is_busy(self, graph: str, lane: str) -> bool:
        """Whether a run of the lane has work left. One that waits for a person has yielded its place."""
        sql = """SELECT 1 FROM runs INDEXED BY runs_unfinished JOIN causes ON run = key WHERE ended IS NULL
                 AND status IN ('queued', 'running', 'interrupted') AND graph = ? AND lane = ? LIMIT 1"""
        return self._database.row(sql, (graph, lane)) is not None

    def abandoned(self) -> list[tuple[int, str | None]]:
        """The key and last owner of each notebook's run that was cut short."""
        rows = self._database.rows(f"SELECT key, owner FROM runs INDEXED BY runs_unfinished WHERE {_BEGUN}")
        return [(key, owner) for key, owner in rows if not self._owners.holds(owner, key)]

    def requeue(self, key: int, owner: str | None) -> None:
        self._database.change(
            """UPDATE runs SET status = 'queued', owner = NULL
               WHERE key = ? AND coalesce(owner, '') = ? AND ended IS NULL AND status != 'waiting'""",
            (key, owner or ""),
        )

    def stopped_among(self, keys: list[int]) -> set[int]:
        sql = f"SELECT key FROM runs WHERE key IN ({marks(keys)}) AND stop = 1"
        return {key for (key,) in self._database.rows(sql, keys)}

    def set_cause(self, run: int, cause: Cause) -> None:
        self._database.change(
            "INSERT INTO causes (run, lane, no_history, trail, root, in_cycle) VALUES (?, ?, ?, ?, ?, ?)",
            (run, cause.lane, cause.no_history, dumps(cause.trail), cause.root, cause.in_cycle),
        )

    def cause(self, run: int) -> Cause:
        row = self._database.row("SELECT lane, no_history, trail, root, in_cycle FROM causes WHERE run = ?", (run,))
        return Cause(row[0], bool(row[1]), tuple(loads(row[2])), row[3], bool(row[4])) if row else Cause()

    def runs_in_cycles(self, root: int) -> int:
        return int(self._database.row("SELECT count(*) FROM causes WHERE in_cycle = 1 AND root = ?", (root,))[0])

    def count_crash(self, run: int) -> int:
        self._database.change(
            """INSERT INTO causes (run, crashes) VALUES (?, 1)
               ON CONFLICT (run) DO UPDATE SET crashes = causes.crashes + 1""",
            (run,),
        )
        return self.crashes(run)

    def crashes(self, run: int) -> int:
        row = self._database.row("SELECT crashes FROM causes WHERE run = ?", (run,))
        return int(row[0]) if row else 0

    def forget_crashes(self, run: int) -> None:
        self._database.change("UPDATE causes SET crashes = 0 WHERE run = ?", (run,))

    def stays_locked(self, seconds: float) -> bool:
        return self._database.stays_locked(seconds)
