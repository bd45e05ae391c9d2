"""What the store needs of a database. Its SQL is written once, in the words that SQLite and PostgreSQL share.

Values are `?` or `?1`, flags are 0 or 1, a limit of -1 is none, and `INDEXED BY` is a hint that only SQLite gets.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from agentpark.core.errors import StoreError
from agentpark.store.migrations import MIGRATIONS

T = TypeVar("T")


class Database(ABC):
    """One connection for the process. Of all processes, one writes at a time."""

    place: str  # where it is, for a person
    new_payloads: dict[str, bytes | None]  # stored by the next transaction
    # Both are for use inside a transaction. `execute` gives a cursor.
    execute: Callable[..., Any]
    execute_many: Callable[[str, Iterable[Any]], object]

    @abstractmethod
    def write(self, work: Callable[[], T], *, sync: bool = False) -> T:
        """Run `work` as one transaction."""

    @abstractmethod
    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]: ...

    @abstractmethod
    def revision(self) -> tuple[int, int]:
        """Changes whenever any process commits; the first number, only when another one does."""

    @abstractmethod
    def local_day(self, column: str) -> str:
        """SQL for a time's date on this machine, as in 2027-01-31."""

    def stays_locked(self, seconds: float) -> bool:
        """Whether no write can begin in that time, and nothing but the end of another process will change that."""
        return False

    @abstractmethod
    def close(self) -> None: ...

    def change(self, sql: str, values: Sequence[Any] = (), *, sync: bool = False) -> int:
        """Run one statement as a transaction, and count the rows that it changed."""
        count: int = self.write(lambda: self.execute(sql, values).rowcount, sync=sync)
        return count

    def row(self, sql: str, values: Sequence[Any] = ()) -> Any:
        rows = self.rows(sql, values)
        return rows[0] if rows else None

    def _too_new(self, version: int) -> StoreError:
        return StoreError(
            f"{self.place} was written by a newer AgentPark (store version {version}; this one reads up to "
            f"{len(MIGRATIONS)}). Upgrade AgentPark to open it. Nothing was changed."
        )


def upsert(table: str, key: str, rest: str) -> str:
    """An INSERT of the columns in `key` and then `rest`, which overwrites the row that has that key."""
    changes = ", ".join(f"{column} = excluded.{column}" for column in rest.split(", "))
    values = marks(f"{key}, {rest}".split(", "))
    return f"INSERT INTO {table} ({key}, {rest}) VALUES ({values}) ON CONFLICT ({key}) DO UPDATE SET {changes}"


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def where(conditions: Iterable[tuple[str, Any]]) -> tuple[str, list[Any]]:
    """A WHERE clause and its values, from the conditions whose value is not None."""
    given = [(sql, value) for sql, value in conditions if value is not None]
    return f"WHERE {' AND '.join(sql for sql, _ in given) or 'TRUE'}", [value for _, value in given]
