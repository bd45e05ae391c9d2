"""Browsing, searching and deleting what agents remember."""

from __future__ import annotations

import re
import sqlite3
import threading
from typing import NamedTuple

from agentpark.core.errors import NotFound, UsageError
from agentpark.store.database import Database, marks, where
from agentpark.store.memory import Memory, MemoryKey, Remembered
from agentpark.store.payloads import Payloads

# Scripts that put no spaces between words: Thai, kana, Han and Hangul. Each character is indexed as a word.
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f]")
_OF_NODE = "graph = ? AND conversation = ? AND node = ?"
_PAGE = 500
LONGEST_QUERY = 1000


class Shelf(NamedTuple):
    key: MemoryKey
    messages: int
    last: float


class Recall:
    """The search index is temporary and holds no text. A process fills it as far as its searches need."""

    def __init__(self, database: Database, payloads: Payloads, memory: Memory) -> None:
        self._database = database
        self._payloads = payloads
        self._memory = memory
        self._index: sqlite3.Connection | None = None
        self._indexed: dict[MemoryKey, int] = {}
        self._lock = threading.Lock()

    def shelves(
        self, graph: str | None = None, conversation: str | None = None, node: str | None = None
    ) -> list[Shelf]:
        clause, values = where([("graph = ?", graph), ("conversation = ?", conversation), ("node = ?", node)])
        sql = f"SELECT graph, conversation, node, count(*), max(created) FROM memory {clause} GROUP BY 1, 2, 3"
        return [Shelf(MemoryKey(*row[:3]), *row[3:]) for row in self._database.rows(f"{sql} ORDER BY 1, 2, 3", values)]

    def search(self, query: str, keys: list[MemoryKey], limit: int) -> list[tuple[MemoryKey, Remembered]]:
        """The messages that have every word of the query, or a word that starts so, best first."""
        words = [
            word for word in re.sub(r'["\x00]', " ", self._payloads.clean(query)).split() if re.search(r"\w", word)
        ]
        if not words or len(query) > LONGEST_QUERY:
            raise UsageError(f"Search for one or more words, in at most {LONGEST_QUERY:,} characters.")
        match = " ".join(f'"{_spaced(word)}"*' for word in words)
        with self._lock:
            index = self._filled(keys)
            ids = [id for (id,) in index.execute("SELECT rowid FROM words(?) ORDER BY rank, rowid DESC", (match,))]
        wanted, hits = set(keys), list[tuple[int, MemoryKey]]()
        for start in range(0, len(ids), _PAGE):
            page = ids[start : start + _PAGE]
            sql = f"SELECT id, graph, conversation, node FROM memory WHERE id IN ({marks(page)})"
            found = {id: MemoryKey(*key) for id, *key in self._database.rows(sql, page)}
            hits += [(id, found[id]) for id in page if found.get(id) in wanted]
            if len(hits) >= limit:
                break
        return [(key, row) for id, key in hits[:limit] for row in self._memory.newest(key, 1, up_to=id) if row.id == id]

    def _filled(self, keys: list[MemoryKey]) -> sqlite3.Connection:
        if self._index is None:
            self._index = sqlite3.connect("", check_same_thread=False)
            self._index.execute(
                "CREATE VIRTUAL TABLE words USING fts5(text, content='', tokenize='unicode61 remove_diacritics 2')"
            )
        sql = f"SELECT id, message FROM memory WHERE {_OF_NODE} AND id > ? ORDER BY id LIMIT {_PAGE}"
        for key in keys:
            while page := self._database.rows(sql, (*key, self._indexed.get(key, 0))):
                texts = [(id, _spaced(self._payloads.clean(self._payloads.get_message(ref).text))) for id, ref in page]
                with self._index:
                    self._index.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", texts)
                self._indexed[key] = page[-1][0]
        return self._index

    def delete(self, id: int) -> list[int]:
        """Delete a message, and give the ids that went. Tool calls and their results go together."""
        database = self._database

        def delete() -> list[int]:
            row = database.row("SELECT role, run, path FROM memory WHERE id = ?", (id,)) if 0 < id < 2**63 else None
            if row is None:
                raise NotFound(f"There is no message {id} in memory. `agentpark memory show` gives the ids.")
            role, *step = row
            ids = [id - 1, id] if role == "tool" else [id]  # an exchange is saved in one go
            if database.row(
                "SELECT 1 FROM memory WHERE id = ? AND role = 'tool' AND run = ? AND path = ?", (id + 1, *step)
            ):
                ids.append(id + 1)
            database.execute_many("DELETE FROM memory WHERE id = ?", [(each,) for each in ids])
            return ids

        return database.write(delete)

    def clear(self, key: MemoryKey) -> int:
        return self._database.change(f"DELETE FROM memory WHERE {_OF_NODE}", key)

    def close(self) -> None:
        if self._index:
            self._index.close()


def _spaced(text: str) -> str:
    return _UNSPACED.sub(r" \g<0> ", text)
