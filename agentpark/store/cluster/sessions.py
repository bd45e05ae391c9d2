"""What OS file locks are to one machine, PostgreSQL's sessions are to several."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import psycopg

from agentpark.core.errors import StoreError
from agentpark.store.cluster.postgres import WORKER, PostgresDatabase
from agentpark.store.owners import Lead, Owners

_LEAD = "hashtext('agentpark lead'), hashtext(current_schema())"


class SessionOwners(Owners):
    """A run carries the name of its owner's session."""

    def __init__(self, database: PostgresDatabase) -> None:
        self._database = database
        self.runs = database.runs

    @property
    def me(self) -> str:
        return self._database.session

    def holds(self, owner: str | None, run: int, *, patience: float = 0) -> bool:
        if owner == self.me:
            return run in self.runs
        sql = "SELECT 1 FROM pg_stat_activity WHERE application_name = ?"
        return owner is not None and self._database.row(sql, (owner,)) is not None

    def is_worker(self, owner: str) -> bool:
        return owner.startswith(WORKER)

    def evict(self, owner: str) -> None:
        """End an owner's session, and wait until it has. What it had not committed is undone."""
        sql = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = ?"
        self._database.rows(sql, (owner,))

    def close(self) -> None:
        """The session ends with the connection."""


class SessionLead(Lead):
    """An advisory lock in a session of its own, which the server ends if its holder falls silent."""

    def __init__(self, database: PostgresDatabase, seconds: float) -> None:
        self._database = database
        self._seconds = seconds
        self._connection: psycopg.Connection[Any] | None = None
        self.is_held = False

    def take(self) -> bool:
        try:
            if self._connection is None:
                self._connection = self._database.open_session("agentpark host")
                self._connection.execute(f"SET idle_session_timeout = {round(self._seconds * 1000)}".encode())
            sql = "SELECT TRUE" if self.is_held else f"SELECT pg_try_advisory_lock({_LEAD})"
            self.is_held = self._connection.execute(sql.encode()).fetchall()[0][0]
        except (psycopg.Error, StoreError):
            self.release()
        return self.is_held

    def release(self) -> None:
        if self._connection:
            with suppress(psycopg.Error):  # closing alone frees it only a moment later
                self._connection.execute("SELECT pg_advisory_unlock_all()")
            self._connection.close()
        self._connection, self.is_held = None, False
