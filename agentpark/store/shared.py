"""A run's shared context: JSON values by key, for its tasks, its cells and outside clients."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from typing import Any

from agentpark.core.errors import UsageError
from agentpark.core.jsonio import dumps
from agentpark.store.database import Database, upsert
from agentpark.store.payloads import Payloads

LONGEST_KEY = 200
LONGEST_VALUE = 1_000_000


class SharedContext(MutableMapping[str, Any]):
    """Each read and write goes to the store, so other processes see it at once."""

    def __init__(self, database: Database, payloads: Payloads, run: int, *, reveal: bool = False) -> None:
        self._database = database
        self._payloads = payloads
        self._run = run
        self._reveal = reveal

    def __getitem__(self, key: str) -> Any:
        if row := self._database.row("SELECT value FROM run_context WHERE run = ? AND key = ?", (self._run, key)):
            return self._payloads.get(row[0], reveal=self._reveal)[0]
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        if not (isinstance(key, str) and 0 < len(key) <= LONGEST_KEY and self._payloads.clean(key) == key):
            raise UsageError(f"A context's key is text of 1 to {LONGEST_KEY} characters, without a secret. Change it.")
        # In a list, since a lone {"#": ...} would read as a reference to a payload.
        if len(json := dumps([value])) > LONGEST_VALUE:
            raise UsageError(f"The value of '{key}' has over {LONGEST_VALUE:,} characters. Share a file's path.")
        row = (self._run, key, self._payloads.put_json(json))
        self._database.change(upsert("run_context", "run, key", "value"), row)

    def __delitem__(self, key: str) -> None:
        if not self._database.change("DELETE FROM run_context WHERE run = ? AND key = ?", (self._run, key)):
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        sql = "SELECT key FROM run_context WHERE run = ? ORDER BY key"
        return (key for (key,) in self._database.rows(sql, (self._run,)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<context: {', '.join(self)}>"
