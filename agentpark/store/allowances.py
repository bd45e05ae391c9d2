"""The tool calls that the owner has allowed for good."""

from __future__ import annotations

from agentpark.store.database import Database
from agentpark.store.memory import MemoryKey

_OF_NODE = "graph = ? AND conversation = ? AND node = ?"


class Allowances:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, key: MemoryKey, call: str) -> None:
        self._database.change("INSERT OR IGNORE INTO allowances VALUES (?, ?, ?, ?)", (*key, call))

    def has(self, key: MemoryKey, call: str) -> bool:
        return bool(self._database.row(f"SELECT 1 FROM allowances WHERE {_OF_NODE} AND call = ?", (*key, call)))

    def all(self) -> list[tuple[MemoryKey, str]]:
        return [(MemoryKey(*key), call) for *key, call in self._database.rows("SELECT * FROM allowances")]

    def remove(self, key: MemoryKey, call: str) -> None:
        self._database.change(f"DELETE FROM allowances WHERE {_OF_NODE} AND call = ?", (*key, call))
