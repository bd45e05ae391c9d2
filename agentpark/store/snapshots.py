"""Copies a SQLite store that is in use, and puts a copy's contents back under the processes that use it."""

from __future__ import annotations

import re
import secrets
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agentpark.core.errors import StoreError
from agentpark.core.jsonio import encodable, loads, quote
from agentpark.store.payloads import json_in
from agentpark.store.sqlite import BUSY_SECONDS

FILE = "agentpark.db"
# Who may come in, and the keys to other parks.
_ACCESS = ("devices", "pairing_codes", "remotes", "shares", "channel_senders", "channel_codes")
# Turning these back would let a revoked device in again, or answer old chat messages twice.
_NOT_TURNED_BACK = (*_ACCESS, "channel_accounts", "channel_chats", "channel_inbox", "channel_paces")
_URI = re.compile(r'(?<="uri":)"(?:[^"\\]|\\.)*"')


@contextmanager
def _connected(file: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(file, BUSY_SECONDS, isolation_level=None)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise StoreError(f"The store {file} cannot be copied: {error}. Check it and the free space.") from error


def is_damaged(file: Path) -> bool:
    try:
        with _connected(file) as connection:
            return bool(connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok")
    except StoreError as error:
        if getattr(error.__cause__, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT")):
            return True
        raise


def copy_store(file: Path, copy: Path, *, with_secrets: bool) -> int:
    """Write the store as it is at one moment, without holding up its writers, and count its runs."""
    with _connected(file) as source:
        source.execute("VACUUM INTO ?", (str(copy),))
    with _connected(copy) as target:
        target.execute("PRAGMA secure_delete=ON")
        target.execute(
            "UPDATE runs SET owner = NULL, status = 'interrupted' WHERE owner NOT NULL AND status != 'waiting'"
        )
        target.execute("UPDATE runs SET owner = NULL WHERE owner NOT NULL")
        if not with_secrets:
            for table in _ACCESS:
                target.execute(f"DELETE FROM {table}")
            target.execute("UPDATE channel_chats SET context = ''")
            target.create_function("new_token", 0, lambda: secrets.token_urlsafe(24))
            target.execute("UPDATE triggers SET token = new_token()")
        return int(target.execute("SELECT count(*) FROM runs").fetchone()[0])


def move_resources(copy: Path, large: Path, moved: Callable[[str], str]) -> None:
    """Give each file that a message names its new path. A payload keeps its hash, by which rows refer to it."""

    def in_json(json: str) -> str:
        return _URI.sub(lambda uri: encodable(quote(moved(loads(uri[0])))), json)

    def in_body(body: bytes) -> bytes:
        return body if (new := in_json(json := json_in(body))) == json else new.encode()

    with _connected(copy) as connection:
        connection.create_function("in_json", 1, in_json)
        connection.create_function("in_body", 1, in_body)
        connection.execute("BEGIN")
        connection.execute("UPDATE payloads SET body = in_body(body) WHERE body NOT NULL AND in_body(body) != body")
        # A short part stands in the row itself.
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"
        for table, column in connection.execute(f"{columns} AND c.type = 'TEXT'").fetchall():
            connection.execute(
                f'UPDATE "{table}" SET "{column}" = in_json("{column}") WHERE instr("{column}", ?)',
                ('"resource":{"uri":',),
            )
        connection.execute("COMMIT")
    for file in large.glob("*/*.json"):
        if (new := in_body(body := file.read_bytes())) != body:
            file.write_bytes(new)


def replace_store(file: Path, copy: Path, is_owned: Callable[[str, int], bool]) -> bool:
    """In one transaction. Both have the current schema. False, and no change, if a process still owns a run."""
    with _connected(file) as connection:
        execute = connection.execute
        execute("PRAGMA synchronous=FULL")
        execute("ATTACH ? AS saved", (str(copy),))
        execute("BEGIN IMMEDIATE")
        if any(is_owned(*row) for row in execute("SELECT owner, key FROM main.runs WHERE owner NOT NULL").fetchall()):
            return False
        same = "FROM main.triggers AS now WHERE now.graph = was.graph AND now.node = was.node"
        execute(f"UPDATE saved.triggers AS was SET token = now.token {same}")
        execute(
            "UPDATE saved.triggers AS was SET next = now.next, fired = now.fired, missed = now.missed, "
            f"misses = now.misses {same} AND now.settings = was.settings"
        )
        execute("UPDATE saved.outbox SET status = 'dropped' WHERE status IN ('pending', 'failed')")
        execute("UPDATE saved.channel_inbox SET body = NULL")
        is_new = not any(execute(f"SELECT 1 FROM main.{table}").fetchone() for table in ("runs", *_NOT_TURNED_BACK))
        tables = execute("SELECT name FROM main.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
        for (table,) in tables.fetchall():
            if table in _NOT_TURNED_BACK and not is_new:
                continue
            if table != "payloads":  # a process may be about to refer to one; `prune` takes those that are unused
                execute(f"DELETE FROM main.{table}")
            execute(f"INSERT OR IGNORE INTO main.{table} SELECT * FROM saved.{table}")
        # No key is given out twice.
        for name, last in execute("SELECT name, seq FROM saved.sqlite_sequence").fetchall():
            if not execute("UPDATE main.sqlite_sequence SET seq = max(seq, ?) WHERE name = ?", (last, name)).rowcount:
                execute("INSERT INTO main.sqlite_sequence VALUES (?, ?)", (name, last))
        execute("COMMIT")
        return True


def move_away(file: Path) -> Path:
    away = file.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}.db")
    for ending in ("-wal", "-shm", ""):
        if (part := Path(f"{file}{ending}")).exists():
            part.replace(f"{away}{ending}")
    return away
