"""Copies a park's SQLite store to PostgreSQL."""

from __future__ import annotations

import io
from collections.abc import Callable
from contextlib import closing

from agentpark.core.errors import Conflict, StoreError
from agentpark.core.park import Park
from agentpark.store.cluster.postgres import PostgresDatabase
from agentpark.store.cluster.settings import ClusterSettings
from agentpark.store.cluster.shelves import Shelf, shelf_of
from agentpark.store.database import marks
from agentpark.store.owners import FileOwners
from agentpark.store.sqlite import SqliteDatabase

_PAGE = 200
_MOVED = "SELECT RAISE(ABORT, 'the park has moved to PostgreSQL')"


def move_store(park: Park, settings: ClusterSettings, switch: Callable[[], None]) -> dict[str, int]:
    """Copy every table in one transaction, call `switch`, and give each table's rows. SQLite then takes no writes."""
    with (
        closing(PostgresDatabase(park, settings)) as target,
        closing(SqliteDatabase(park.memories / "agentpark.db")) as source,
    ):
        names = source.rows("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'")
        tables = [name for (name,) in names]

        def copy() -> dict[str, int]:
            if any(target.row(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
                raise Conflict(f"{target.place} holds a park already. Name an empty database. Nothing was changed.")
            target.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            return {table: _copy_table(source, target, table) for table in tables}

        def move() -> dict[str, int]:
            _refuse_if_running(park, source)
            _copy_large_payloads(park, shelf_of(park, settings))
            counts = target.write(copy, sync=True)
            # A program that still has the old store open must not write where nobody will look.
            for table in tables:
                for change in ("INSERT", "UPDATE", "DELETE"):
                    trigger = f"TRIGGER IF NOT EXISTS moved_{table}_{change} BEFORE {change} ON {table}"
                    source.execute(f"CREATE {trigger} BEGIN {_MOVED}; END")
            switch()
            return counts

        return source.write(move, sync=True)


def _refuse_if_running(park: Park, source: SqliteDatabase) -> None:
    owners = FileOwners(park.memories / "locks")
    for key, id, owner in source.rows("SELECT key, id, owner FROM runs WHERE ended IS NULL AND owner IS NOT NULL"):
        if owners.holds(owner, key):
            raise Conflict(f"Run {id} is running. Wait for it or stop it, then move the park. Nothing was changed.")


def _copy_large_payloads(park: Park, shelf: Shelf) -> None:
    shelf.put("probe", io.BytesIO(b"AgentPark checks here that it can write.\n"))
    shelf.delete("probe")
    for file in (park.memories / "payloads").glob("*/*.json"):
        with file.open("rb") as content:
            shelf.put(file.relative_to(park.memories).as_posix(), content)


def _copy_table(source: SqliteDatabase, target: PostgresDatabase, table: str) -> int:
    cursor = source.execute(f"SELECT * FROM {table}")
    columns, count = [column[0] for column in cursor.description], 0
    while rows := cursor.fetchmany(_PAGE):
        sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {', '.join([f'({marks(columns)})'] * len(rows))}"
        target.execute(sql, [value for row in rows for value in row])
        count += len(rows)
    if target.row(f"SELECT count(*) FROM {table}")[0] != count:
        raise StoreError(f"The table {table} did not arrive whole. Nothing was changed; try again.")
    # Counters go on from where they were, so that the key of a deleted run is never given again.
    if (counter := target.row("SELECT pg_get_serial_sequence(?, ?)", (table, columns[0]))[0]) is not None:
        used = source.row("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,))
        last = (used or source.row(f"SELECT max({columns[0]}) FROM {table}"))[0] or 0
        target.execute("SELECT setval(?, ?, FALSE)", (counter, last + 1))
    target.execute(f"ANALYZE {table}")
    return count
