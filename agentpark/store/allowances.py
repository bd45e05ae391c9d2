"""The tool calls that the owner has allowed for good."""

from __future__ import annotations

from hashlib import sha256

from agentpark.store.database import Database
from agentpark.store.memory import MemoryKey

_THIS = "graph = ? AND conversation = ? AND node = ? AND digest = ?"


class Allowances:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: MemoryKey, call: str) -> None:
        sql = "INSERT INTO allowances VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        self._database.change(sql, (*key, _digest(call), call))

    def has(self, key: MemoryKey, call: str) -> bool:
        return bool(self._database.row(f"SELECT 1 FROM allowances WHERE {_THIS}", (*key, _digest(call))))

    def all(self) -> list[tuple[MemoryKey, str]]:
        sql = "SELECT graph, conversation, node, call FROM allowances ORDER BY 1, 2, 3, 4"
        return [(MemoryKey(*key), call) for *key, call in self._database.rows(sql)]

    def remove(self, key: MemoryKey, call: str) -> None:
        self._database.change(f"DELETE FROM allowances WHERE {_THIS}", (*key, _digest(call)))


def _digest(call: str) -> str:
    """A call can be longer than an index allows."""
    return sha256(call.encode()).hexdigest()
