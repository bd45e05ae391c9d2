"""The SQLite connection: transactions, migrations, and errors that say what to do."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from agentpark.core.errors import StoreError
from agentpark.store.database import Database
from agentpark.store.migrations import MIGRATIONS

T = TypeVar("T")
BUSY_SECONDS = 30


class SqliteDatabase(Database):
    """One connection for the process. A commit survives a killed process; a synced one survives a power cut too."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.place = str(path)
        self.new_payloads = {}
        self._lock = threading.RLock()
        self._synced = False
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            self._version()
            self._use_wal()
            self._connection.execute("PRAGMA synchronous=NORMAL")
            self._connection.execute("PRAGMA journal_size_limit=4194304")
        except (sqlite3.Error, OSError) as error:
            raise self._explain(error) from None
        self.execute = self._connection.execute
        self.execute_many = self._connection.executemany
        if self._version() < len(MIGRATIONS):
            self.write(self._migrate, sync=True)

    def _version(self) -> int:
        version: int = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            raise self._too_new(version)
        return version

    def _use_wal(self) -> None:
        # SQLite does not wait its turn for this one statement, and new processes race to be first.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode=WAL")
                return
            except sqlite3.OperationalError as error:
                if "locked" not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self) -> None:
        for migration in MIGRATIONS[self._version() :]:
            statement = ""
            for piece in migration.split(";"):  # executescript would commit halfway
                statement += f"{piece};"
                if sqlite3.complete_statement(statement):
                    self.execute(statement)
                    statement = ""
        self.execute(f"PRAGMA user_version={len(MIGRATIONS)}")

    def write(self, work: Callable[[], T], *, sync: bool = False) -> T:
        with self._lock:
            connection = self._connection
            try:
                if connection.in_transaction:
                    return work()
                if sync != self._synced:
                    connection.execute("PRAGMA synchronous=FULL" if sync else "PRAGMA synchronous=NORMAL")
                    self._synced = sync
                try:
                    connection.execute("BEGIN IMMEDIATE")
                    result = work()
                    if payloads := self.new_payloads.copy():
                        connection.executemany("INSERT OR IGNORE INTO payloads VALUES (?, ?)", payloads.items())
                    connection.execute("COMMIT")
                except BaseException:
                    connection.rollback()
                    raise
            except sqlite3.Error as error:
                raise self._explain(error) from None
            for digest in payloads:
                del self.new_payloads[digest]
            return result

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            try:
                return self._connection.execute(sql, values).fetchall()
            except sqlite3.Error as error:
                raise self._explain(error) from None

    def revision(self) -> tuple[int, int]:
        return self.row("PRAGMA data_version")[0], self._connection.total_changes

    def local_day(self, column: str) -> str:
        return f"date({column}, 'unixepoch', 'localtime')"

    def stays_locked(self, seconds: float) -> bool:
        # On a connection of its own, since ours may be waiting too.
        try:
            with closing(sqlite3.connect(self.path, seconds, isolation_level=None)) as probe:
                probe.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            return "locked" in str(error)
        return False

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _explain(self, error: Exception) -> StoreError:
        advice = {
            "SQLITE_BUSY": "Another program keeps it locked: close that program",
            "SQLITE_FULL": "Free some disk space",
            "SQLITE_CONSTRAINT_TRIGGER": "Restart this program, in a park that has its cluster.toml",
            "SQLITE_NOTADB": "Restore it from a backup, or move it away to start a new store",
            "SQLITE_CORRUPT": "Restore it from a backup, or move it away to start a new store",
        }.get(getattr(error, "sqlite_errorname", ""), "Check the folder's permissions and free space")
        return StoreError(f"The store {self.path} cannot be used: {error}. {advice}, then try again.")
