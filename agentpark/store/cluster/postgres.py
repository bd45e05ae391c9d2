"""The PostgreSQL connection. Its session is the process's claim on its runs: once that ends, it writes no more."""

from __future__ import annotations

import os
import select
import socket
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg import pq
from psycopg.conninfo import conninfo_to_dict

from agentpark.core.errors import StoreError
from agentpark.core.park import Park
from agentpark.store.cluster import dialect
from agentpark.store.cluster.settings import PASSWORD, ClusterSettings
from agentpark.store.database import Database
from agentpark.store.migrations import MIGRATIONS

T = TypeVar("T")
BUSY_SECONDS = 30
WORKER = "worker:"  # how the name of a worker's session starts
_BEGIN = b"BEGIN; SELECT pg_advisory_xact_lock(hashtext('agentpark writer'), hashtext(current_schema()))"
_COUNT = b"UPDATE store_state SET revision = revision + 1 WHERE pg_current_xact_id_if_assigned() IS NOT NULL"
_STATE = "CREATE TABLE store_state (version BIGINT NOT NULL, revision BIGINT NOT NULL, park TEXT NOT NULL)"


class PostgresDatabase(Database):
    """Statements whose results nobody reads wait for the next one, so a commit of the journal is one round trip."""

    # Set in a worker's process, which ends with its session. It is told whether the process itself had stalled.
    on_lost: Callable[[bool], object] | None = None

    def __init__(self, park: Park, settings: ClusterSettings) -> None:
        address = conninfo_to_dict(settings.database)
        self.place = f"PostgreSQL database '{address.get('dbname', '')}' at {address.get('host', 'localhost')}"
        self.new_payloads = {}
        self.runs: set[int] = set()  # those that this session owns
        self.execute, self.execute_many = self._execute, self._execute_many
        self._park, self._settings = park, settings
        self._lock = threading.RLock()
        self._unsent: list[bytes] | None = None  # None outside a transaction
        self._commits = 0
        self._asked = 0.0
        self._connect()
        if self._version() < len(MIGRATIONS):
            self.write(self._migrate, sync=True)
        self.park_id: str = self.row("SELECT park FROM store_state")[0]

    def open_session(self, name: str) -> psycopg.Connection[Any]:
        """Each end gives up on the other after a heartbeat's time, so a frozen or cut-off process blocks nobody."""
        seconds = round(self._settings.heartbeat_seconds)
        try:
            connection = psycopg.connect(
                self._settings.database,
                password=self._park.secrets.get(PASSWORD),
                application_name=name,
                client_encoding="UTF8",
                autocommit=True,
                prepare_threshold=None,
                connect_timeout=10,
                keepalives_idle=seconds,
                keepalives_interval=1,
                tcp_user_timeout=seconds * 1000,
            )
            connection.execute(
                f"""SET idle_in_transaction_session_timeout = '{seconds}s'; SET tcp_user_timeout = '{seconds}s';
                    SET lock_timeout = '{seconds + BUSY_SECONDS}s'; SET tcp_keepalives_idle = {seconds};
                    SET tcp_keepalives_interval = 1; SET jit = off""".encode()
            )
        except psycopg.Error as error:
            advice = f"Check that it is running, `database` in cluster.toml, and {PASSWORD} in .env"
            raise self._error(error, advice) from None
        connection.adapters.register_loader("text", dialect.TextLoader)
        connection.adapters.register_loader("numeric", dialect.NumberLoader)
        return connection

    def _connect(self) -> None:
        name = f"{os.getpid()}-{os.urandom(4).hex()}@{socket.gethostname()}".encode("ascii", "ignore").decode()
        self._name = f"{WORKER if PostgresDatabase.on_lost else ''}{name}"[:63]
        self._connection = self.open_session(self._name)
        self._escaping = pq.Escaping(self._connection.pgconn)

    @property
    def session(self) -> str:
        with self._lock:
            self._revive()
            return self._name

    def _revive(self) -> None:
        if not self._connection.closed:
            return
        if self.runs or self._unsent is not None or not self._connection.broken:
            raise StoreError(
                f"This process lost its connection to {self.place}, and with it its runs. Resume them from another."
            )
        self._connect()

    def _version(self) -> int:
        sql = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'store_state'"
        version: int = self.row("SELECT version FROM store_state")[0] if self.row(sql) else 0
        if version > len(MIGRATIONS):
            raise self._too_new(version)
        return version

    def _migrate(self) -> None:
        if not (version := self._version()):
            if self.row("SHOW server_encoding")[0] != "UTF8":
                raise StoreError(f"{self.place} is not in UTF-8. Make one with `createdb -E UTF8 -T template0`.")
            self.execute(_STATE)
            self.execute("INSERT INTO store_state VALUES (0, 0, ?)", (os.urandom(4).hex(),))
        for migration in MIGRATIONS[version:]:
            self._send(dialect.schema(migration))
        self.execute("UPDATE store_state SET version = ?", (len(MIGRATIONS),))

    def write(self, work: Callable[[], T], *, sync: bool = False) -> T:
        with self._lock:
            if self._unsent is not None:
                return work()
            self._revive()
            owned = self.runs.copy()
            self._unsent = [_BEGIN] if sync else [_BEGIN, b"SET LOCAL synchronous_commit = off"]
            try:
                result = work()
                payloads = self.new_payloads.copy()
                self.execute_many("INSERT INTO payloads VALUES (?, ?) ON CONFLICT DO NOTHING", payloads.items())
                self._commits += self._send(_COUNT, b"COMMIT").set_result(-2).rowcount
            except BaseException:
                self.runs &= owned
                with suppress(psycopg.Error):
                    self._connection.rollback()
                raise
            finally:
                self._unsent = None
            for digest in payloads:
                del self.new_payloads[digest]
            return result

    def _execute(self, sql: str, values: Sequence[Any] = ()) -> psycopg.Cursor[Any]:
        with self._lock:
            self._revive()
            return self._send(dialect.statement(sql, values, self._escaping)).set_result(-1)

    def _execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        assert self._unsent is not None
        self._revive()
        self._unsent += [dialect.statement(sql, row, self._escaping) for row in rows]

    def _send(self, *statements: bytes) -> psycopg.Cursor[Any]:
        if self._unsent:
            statements, self._unsent = (*self._unsent, *statements), []
        self._asked = time.monotonic()
        try:
            return self._connection.execute(b";".join(statements))
        except psycopg.Error as error:
            if self._connection.broken and PostgresDatabase.on_lost:
                PostgresDatabase.on_lost(isinstance(error, psycopg.errors.IdleInTransactionSessionTimeout))
            raise self._error(error, "Check the server, its free space and this user's rights") from None

    def rows(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        with self._lock:
            cursor = self._execute(sql, values)
            return cursor.fetchall() if cursor.description else []

    def confirm(self) -> None:
        """Raise if the session has ended. The server is asked only if it has spoken unasked, or not lately."""
        with self._lock:
            self._revive()
            if time.monotonic() - self._asked > 1 or select.select([self._connection], [], [], 0)[0]:
                self.row("SELECT 1")

    def revision(self) -> tuple[int, int]:
        with self._lock:
            return self.row("SELECT revision FROM store_state")[0] - self._commits, self._commits

    def local_day(self, column: str) -> str:
        from tzlocal import get_localzone_name

        zone = self._escaping.escape_literal((get_localzone_name() or "UTC").encode()).decode()
        return f"to_char(to_timestamp({column}) AT TIME ZONE {zone}, 'YYYY-MM-DD')"

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _error(self, error: psycopg.Error, advice: str) -> StoreError:
        cause = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
        return StoreError(f"The store, {self.place}, cannot be used: {cause}. {advice}, then try again.")
