"""The table of runs, and the hand-over of their ownership."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from typing import Any, Literal

from agentpark.core.contract import MCP_PREFIX, OWNER, RunState
from agentpark.core.errors import Conflict, NotFound, StoreError
from agentpark.core.failure import Failure
from agentpark.store.database import Database, marks, where
from agentpark.store.outbox import Outbox
from agentpark.store.owners import Owners
from agentpark.store.payloads import Payloads

# A node that ran outside any Run is a run of kind "node"; one that the editor ran alone is an "edit".
RunKind = Literal["script", "notebook", "node", "edit"]
_COLUMNS = "key, id, graph, conversation, kind, status, owner, stop, ordered, created, ended, retry_before, plan, error"
_INSERT = f"""INSERT INTO runs ({_COLUMNS.removeprefix("key, ")}) VALUES ({marks(_COLUMNS.split()[1:])})
              ON CONFLICT (id) DO NOTHING RETURNING key"""


@dataclass(slots=True)
class RunRecord:
    key: int
    id: str
    graph: str
    conversation: str
    kind: RunKind
    status: RunState
    owner: str | None  # None unless that process is alive
    stop: bool
    ordered: bool  # a chat's message, which waits for the earlier ones
    created: float
    ended: float | None
    retry_before: float  # failures older than this are tried again
    plan: str | None  # a reference to what a notebook's run began with
    error: Failure | None

    @property
    def is_from_owner(self) -> bool:
        """False if an app's visitor, a chat or an MCP client gave its input."""
        return self.conversation == OWNER and not self.id.startswith(MCP_PREFIX)


class Runs:
    def __init__(self, database: Database, payloads: Payloads, owners: Owners, outbox: Outbox) -> None:
        self._outbox = outbox
        self._database = database
        self._payloads = payloads
        self._owners = owners

    def create(
        self,
        graph: str,
        conversation: str,
        kind: RunKind,
        *,
        id: str | None = None,
        plan: str | None = None,
        ordered: bool = False,
        own: bool = True,
    ) -> RunRecord | None:
        """Record a new run, owned by this process or left queued for another. None if the id is taken."""
        id = id or os.urandom(6).hex()
        owner = self._owners.me if own else None
        status: RunState = "running" if own and not ordered else "queued"
        values = (id, graph, conversation, kind, status, owner, False, ordered, time.time(), None, 0.0, plan, None)

        def insert() -> RunRecord | None:
            if not (made := self._database.execute(_INSERT, values).fetchall()):
                return None
            if own:
                take(made[0][0])
            return RunRecord(made[0][0], *values)

        with self._taking() as take:
            return self._database.write(insert, sync=not own)

    @contextmanager
    def _taking(self) -> Iterator[Callable[[int], None]]:
        """A run counts as ours before its transaction commits, so that has to be undone if the commit fails."""
        taken: list[int] = []

        def take(key: int) -> None:
            taken.append(key)
            self._owners.runs.add(key)

        try:
            yield take
        except BaseException:
            self._owners.runs.difference_update(taken)
            raise

    def claim(self, key: int, *, plan: str | None = None, only_unfinished: bool = False) -> RunRecord:
        """Take over a run that has no living owner. Taking over a failed or stopped run retries its failures."""
        (owner,) = self._database.row("SELECT owner FROM runs WHERE key = ?", (key,))
        me = self._owners.me

        def take_over() -> bool:
            sql = "SELECT max(ended) FROM steps WHERE run = ? AND status = 'failed'"
            now = max(time.time(), self._database.row(sql, (key,))[0] or 0)  # the clock may have been set back
            taken = key not in self._owners.runs and self._database.change(
                """UPDATE runs SET owner = ?, stop = CASE WHEN ended IS NULL THEN stop ELSE 0 END, ended = NULL,
                   error = NULL, plan = coalesce(?, plan),
                   status = CASE WHEN ordered = 1 THEN 'queued' ELSE 'running' END,
                   retry_before = CASE WHEN status IN ('failed', 'cancelled') OR ? = 1 THEN ? ELSE retry_before END
                   WHERE key = ? AND coalesce(owner, '') = ? AND (ended IS NULL OR ? = 0)""",
                (me, plan, plan is not None, now, key, owner or "", only_unfinished),
            )
            if taken:
                take(key)
            return bool(taken)

        with self._taking() as take:
            is_taken = not self._owners.holds(owner, key, patience=0.1) and self._database.write(take_over)
        if not is_taken:
            id = self.by_key(key).id
            raise Conflict(f"Run {id} is already running. Wait for it, or stop it with `agentpark stop {id}`.")
        return self.by_key(key)

    def set_status(self, key: int, status: RunState) -> None:
        self._database.change("UPDATE runs SET status = ? WHERE key = ?", (status, key))

    def release(self, key: int, status: RunState, error: Failure | None = None, ended: float | None = None) -> None:
        def record() -> None:
            self._database.execute(
                "UPDATE runs SET status = ?, error = ?, ended = ?, owner = NULL WHERE key = ?",
                (status, self._payloads.put(astuple(error)) if error else None, ended, key),
            )
            if ended and (status == "done" or status == "failed"):
                self._outbox.note_end(key, status, ended)

        self._database.write(record)
        self.disown(key)

    def give_up(self, key: int) -> None:
        """Let go of an unfinished run, so that others need not wait for this process to exit before they adopt it."""
        self.disown(key)
        self.record_giving_up(key)

    def record_giving_up(self, key: int) -> bool:
        """False if the store refuses, and so other processes still take the run for ours."""
        sql = """UPDATE runs SET owner = NULL, status = CASE status WHEN 'waiting' THEN status ELSE 'interrupted' END
                 WHERE key = ? AND owner = ?"""
        try:
            me = self._owners.me
            self._database.write(lambda: key in self._owners.runs or self._database.change(sql, (key, me)))
        except StoreError:
            return False
        return True

    def disown(self, key: int) -> None:
        self._owners.runs.discard(key)

    def ask_to_stop(self, key: int) -> bool:
        return bool(self._database.change("UPDATE runs SET stop = 1 WHERE key = ? AND ended IS NULL", (key,)))

    def asked_to_stop(self) -> set[int]:
        sql = "SELECT key FROM runs WHERE ended IS NULL AND status IN ('queued', 'running', 'waiting') AND stop = 1"
        return {key for (key,) in self._database.rows(sql)}

    def is_next_in_chat(self, run: RunRecord) -> bool:
        """Whether no other message of this chat is running, or queued ahead. Waiting runs have yielded."""
        ahead = self._database.rows(
            """SELECT key, owner FROM runs INDEXED BY runs_unfinished
               WHERE ended IS NULL AND status IN ('queued', 'running') AND (status = 'running' OR key < ?)
               AND ordered = 1 AND graph = ? AND conversation = ?""",
            (run.key, run.graph, run.conversation),
        )
        return not any(self._owners.holds(owner, key) for key, owner in ahead if key != run.key)

    def by_key(self, key: int) -> RunRecord:
        return self._select("WHERE key = ?", [key])[0]

    def find(self, id: str) -> RunRecord | None:
        return next(iter(self._select("WHERE id = ?", [id])), None)

    def get(self, id: str) -> RunRecord:
        if found := self.find(id):
            return found
        raise NotFound(f"There is no run '{id}' in {self._database.place}. `agentpark runs` lists them.")

    def newest(
        self,
        *,
        graph: str | None = None,
        conversation: str | None = None,
        before: int | None = None,
        after: int | None = None,
        edits: bool = True,
        limit: int = 50,
    ) -> list[RunRecord]:
        clause, values = where(
            [
                ("graph = ?", graph),
                ("conversation = ?", conversation),
                ("key < ?", before),
                ("key > ?", after),
                ("kind != ?", None if edits else "edit"),
            ]
        )
        return self._select(f"{clause} ORDER BY key DESC LIMIT ?", [*values, limit])

    def unfinished(self, *, graph: str | None = None, conversation: str | None = None) -> list[RunRecord]:
        clause, values = where([("graph = ?", graph), ("conversation = ?", conversation)])
        return self._select(f"INDEXED BY runs_unfinished {clause} AND ended IS NULL ORDER BY key", values)

    def activity(self) -> dict[str, RunState]:
        """Each graph that has work under way: `running` if any run is, else `waiting`, else `queued`."""
        sql = """SELECT graph, status FROM runs INDEXED BY runs_unfinished
                 WHERE ended IS NULL AND status IN ('queued', 'waiting', 'running') GROUP BY graph, status
                 ORDER BY status = 'running', status = 'waiting'"""
        return dict(self._database.rows(sql))

    def _select(self, clause: str, values: list[Any]) -> list[RunRecord]:
        return [self._record(row) for row in self._database.rows(f"SELECT {_COLUMNS} FROM runs {clause}", values)]

    def _record(self, row: Any) -> RunRecord:
        record = RunRecord(*row)
        record.error = Failure(*self._payloads.get(row[-1])) if row[-1] else None
        if record.owner and not self._owners.holds(record.owner, record.key):
            # The owner may have finished and left between the two looks.
            now = self._database.row(f"SELECT {_COLUMNS} FROM runs WHERE key = ?", (record.key,))
            if now != row:
                return self._record(now)
            record.owner = None
            if record.status != "waiting":
                record.status = "interrupted"
        return record
