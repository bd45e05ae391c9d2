"""Who may come in (devices, pairing codes, share links) and where this park may go (remotes)."""

from __future__ import annotations

import hashlib
import os
import time
from dataclasses import astuple, dataclass, field

from agentpark.store.database import Database, where


@dataclass(frozen=True, slots=True)
class Device:
    id: str
    name: str
    created: float


@dataclass(frozen=True, slots=True)
class Share:
    id: str
    app: str
    per_minute: int
    created: float
    secret: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Remote:
    id: str
    name: str
    url: str
    token: str = field(repr=False)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Access:
    """A device's key and a pairing code are kept only as hashes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_device(self, name: str, key: str) -> Device:
        device = Device(os.urandom(4).hex(), name, time.time())
        self._database.change("INSERT INTO devices VALUES (?, ?, ?, ?)", (*astuple(device), _digest(key)))
        return device

    def device_with(self, key: str) -> Device | None:
        row = self._database.row("SELECT id, name, created FROM devices WHERE hash = ?", (_digest(key),))
        return Device(*row) if row else None

    def devices(self) -> list[Device]:
        return [Device(*row) for row in self._database.rows("SELECT id, name, created FROM devices ORDER BY created")]

    def remove_device(self, id: str) -> bool:
        return bool(self._database.change("DELETE FROM devices WHERE id = ?", (id,), sync=True))

    def add_code(self, code: str, expires: float) -> None:
        self._database.change("DELETE FROM pairing_codes WHERE expires <= ?", (time.time(),))
        self._database.change("INSERT INTO pairing_codes VALUES (?, ?)", (_digest(code), expires))

    def spend_code(self, code: str) -> bool:
        sql = "DELETE FROM pairing_codes WHERE hash = ? AND expires > ?"
        return bool(self._database.change(sql, (_digest(code), time.time())))

    def add_share(self, app: str, per_minute: int, secret: str) -> Share:
        share = Share(os.urandom(4).hex(), app, per_minute, time.time(), secret)
        self._database.change("INSERT INTO shares VALUES (?, ?, ?, ?, ?, ?)", (*astuple(share), _digest(secret)))
        return share

    def shares(self, *, app: str | None = None, secret: str | None = None) -> list[Share]:
        clause, values = where([("app = ?", app), ("hash = ?", None if secret is None else _digest(secret))])
        sql = f"SELECT id, app, per_minute, created, secret FROM shares {clause} ORDER BY created"
        return [Share(*row) for row in self._database.rows(sql, values)]

    def remove_share(self, app: str, id: str) -> bool:
        return bool(self._database.change("DELETE FROM shares WHERE app = ? AND id = ?", (app, id), sync=True))

    def add_remote(self, remote: Remote) -> bool:
        """False if its id or address is taken."""
        sql = "INSERT INTO remotes (id, name, url, token) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING"
        return bool(self._database.change(sql, astuple(remote)))

    def remotes(self) -> list[Remote]:
        return [Remote(*row) for row in self._database.rows("SELECT id, name, url, token FROM remotes ORDER BY number")]

    def remove_remote(self, id: str) -> bool:
        return bool(self._database.change("DELETE FROM remotes WHERE id = ?", (id,)))
