"""What nodes keep between runs, for each conversation: their messages, held inputs and pins."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentpark.core.message import Message
from agentpark.store.database import Database, upsert, where
from agentpark.store.payloads import Payloads

_OF_NODE = "graph = ? AND conversation = ? AND node = ?"


class MemoryKey(NamedTuple):
    graph: str
    conversation: str
    node: str


@dataclass(frozen=True, slots=True)
class Remembered:
    id: int
    role: str
    message: Message
    created: float
    run: int
    path: str


class Memory:
    def __init__(self, database: Database, payloads: Payloads) -> None:
        self._database = database
        self._payloads = payloads

    def newest(
        self,
        key: MemoryKey,
        limit: int,
        *,
        up_to: int | None = None,
        without_run: int | None = None,
        reveal: bool = False,
    ) -> list[Remembered]:
        """The last `limit` messages, oldest first."""
        clause, values = where([("id <= ?", up_to), ("run != ?", without_run)])
        rows = self._database.rows(
            f"SELECT id, role, message, created, run, path FROM memory {clause} AND {_OF_NODE} "
            "ORDER BY id DESC LIMIT ?",
            [*values, *key, limit],
        )
        get = self._payloads.get_message
        return [Remembered(id, role, get(ref, reveal=reveal), *rest) for id, role, ref, *rest in reversed(rows)]

    def last_id(self, key: MemoryKey) -> int:
        return int(self._database.row(f"SELECT coalesce(max(id), 0) FROM memory WHERE {_OF_NODE}", key)[0])

    def extent(self, key: MemoryKey) -> tuple[int, int | None]:
        """Changes whenever a message is added or deleted."""
        return tuple(self._database.row(f"SELECT count(*), max(id) FROM memory WHERE {_OF_NODE}", key))

    def save_turn(
        self, key: MemoryKey, run: int, path: str, turn: Sequence[tuple[str, Message]], *, replaces: int | None = None
    ) -> None:
        """Add a turn's (role, message) pairs in place of this step's earlier try, and of its turn in run `replaces`."""
        rows = [(*key, run, path, role, self._payloads.put_message(message), time.time()) for role, message in turn]

        def save() -> None:
            self._database.execute("DELETE FROM memory WHERE run IN (?, ?) AND path = ?", (run, replaces, path))
            sql = """INSERT INTO memory (graph, conversation, node, run, path, role, message, created)
                     VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
            self._database.execute_many(sql, rows)

        self._database.write(save)

    def save_imported(self, key: MemoryKey, messages: Sequence[tuple[str, str, Message, float]]) -> int:
        """Add those (id, role, message, time) that are not there yet, and count them.

        No run made them, so each exchange gets a negative number in place of one.
        """
        sql = f"SELECT path FROM memory WHERE {_OF_NODE} AND run < 0"
        known = {path for (path,) in self._database.rows(sql, key)}
        rows, exchange = [], -1
        for id, role, message, created in messages:
            exchange -= role == "user"
            if id not in known:
                rows.append((*key, exchange, id, role, self._payloads.put_message(message), created))
        columns = "graph, conversation, node, run, path, role, message, created"
        insert = f"INSERT INTO memory ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self._database.write(lambda: self._database.execute_many(insert, rows))
        return len(rows)

    def hold_inputs(self, key: MemoryKey, run: int, inputs: Sequence[Message | None]) -> list[Message] | None:
        """Queue the inputs that came. If every port now has one, take the oldest of each. Safe to repeat."""
        database = self._database
        rows = [
            (*key, port, self._payloads.put_message(message), run) for port, message in enumerate(inputs) if message
        ]
        taken_here = f"SELECT message FROM held_inputs WHERE {_OF_NODE} AND taken_by = ? ORDER BY port"
        oldest = f"SELECT min(id) FROM held_inputs WHERE {_OF_NODE} AND taken_by IS NULL AND port = ?"

        def hold() -> list[tuple[str]]:
            sql = """INSERT INTO held_inputs (graph, conversation, node, port, message, run) VALUES (?, ?, ?, ?, ?, ?)
                     ON CONFLICT DO NOTHING"""
            database.execute_many(sql, rows)
            heads = [database.row(oldest, (*key, port))[0] for port in range(len(inputs))]
            if all(heads) and not database.rows(taken_here, (*key, run)):
                database.execute_many("UPDATE held_inputs SET taken_by = ? WHERE id = ?", [(run, id) for id in heads])
            return database.rows(taken_here, (*key, run))

        return [self._payloads.get_message(ref, reveal=True) for (ref,) in database.write(hold)] or None

    def pins(self, graph: str, conversation: str) -> dict[str, int]:
        """For each pinned node, the run whose result it holds."""
        sql = "SELECT node, run FROM pins WHERE graph = ? AND conversation = ?"
        return dict(self._database.rows(sql, (graph, conversation)))

    def pin(self, key: MemoryKey, run: int | None) -> None:
        if run is None:
            self._database.change(f"DELETE FROM pins WHERE {_OF_NODE}", key)
        else:
            self._database.change(upsert("pins", "graph, conversation, node", "run"), (*key, run))
