"""What channels keep: each account's cursor and inbox, its chats, and who may write to it."""

from __future__ import annotations

import time
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from agentpark.core.addresses import Address
from agentpark.store.database import Database, upsert, where

KEPT_SECONDS = 30 * 86_400  # how long a message's id is known, so that a redelivery is recognised


class AccountState(NamedTuple):
    identity: str = ""  # the bot that the cursor belongs to
    cursor: str = ""
    error: str = ""
    refused: str = ""  # the last sender who was not allowed


class Chat(NamedTuple):
    context: str  # what the service wants back with a reply
    receiver: str  # the one that was chosen with /name


class Arrival(NamedTuple):
    key: int
    chat: str
    body: str
    received: float


class Chats:
    def __init__(self, database: Database) -> None:
        self._database = database

    def state(self, account: str) -> AccountState:
        sql = "SELECT identity, cursor, error, refused FROM channel_accounts WHERE account = ?"
        return AccountState(*self._database.row(sql, (account,)) or ())

    def set_state(self, account: str, **changes: str) -> None:
        def record() -> None:
            sql = upsert("channel_accounts", "account", "identity, cursor, error, refused")
            self._database.execute(sql, (account, *self.state(account)._replace(**changes)))

        if (state := self.state(account)) != state._replace(**changes):
            self._database.write(record)

    def receive(self, account: str, identity: str, cursor: str, messages: Iterable[tuple[str, str, str]]) -> None:
        """Keep each new (id, chat, body), and move the cursor, in one synced transaction."""
        now = time.time()
        rows = [(account, f"{identity} {id}", chat, body, now) for id, chat, body in messages]

        def record() -> None:
            sql = """INSERT INTO channel_inbox (account, id, chat, body, received) VALUES (?, ?, ?, ?, ?)
                     ON CONFLICT DO NOTHING"""
            self._database.execute_many(sql, rows)
            if rows:
                sql = "DELETE FROM channel_inbox WHERE received < ? AND body IS NULL"
                self._database.execute(sql, (now - KEPT_SECONDS,))
            self.set_state(account, identity=identity, cursor=cursor, error="")

        self._database.write(record, sync=True)

    def arrivals(self, account: str) -> list[Arrival]:
        """The oldest message of each chat that has not been dealt with."""
        sql = """SELECT key, chat, body, received FROM channel_inbox WHERE key IN
                 (SELECT min(key) FROM channel_inbox WHERE account = ? AND body IS NOT NULL GROUP BY chat) ORDER BY 1"""
        return [Arrival(*row) for row in self._database.rows(sql, (account,))]

    def accounts_with_arrivals(self) -> set[str]:
        return {name for (name,) in self._database.rows("SELECT account FROM channel_inbox WHERE body IS NOT NULL")}

    def settle(self, key: int) -> bool:
        """Mark a message as dealt with. False if it already was."""
        return bool(
            self._database.change("UPDATE channel_inbox SET body = NULL WHERE key = ? AND body IS NOT NULL", [key])
        )

    def find(self, address: Address) -> Chat | None:
        row = self._database.row("SELECT context, receiver FROM channel_chats WHERE account = ? AND chat = ?", address)
        return Chat(*row) if row else None

    def of_conversation(self, conversation: str) -> Address | None:
        account, colon, chat = conversation.partition(":")
        return Address(account, chat) if colon and self.find(Address(account, chat)) else None

    def latest(self, account: str | None = None) -> Address | None:
        clause, values = where([("account = ?", account)])
        sql = f"SELECT account, chat FROM channel_chats {clause} AND seen > 0 ORDER BY seen DESC LIMIT 1"
        row = self._database.row(sql, values)
        return Address(*row) if row else None

    def note(self, address: Address, context: str, seen: float) -> None:
        self._database.change(
            """INSERT INTO channel_chats VALUES (?, ?, ?, '', ?) ON CONFLICT (account, chat)
               DO UPDATE SET context = coalesce(nullif(excluded.context, ''), channel_chats.context),
               seen = excluded.seen""",
            (*address, context, seen),
        )

    def choose(self, address: Address, receiver: str) -> None:
        sql = "UPDATE channel_chats SET receiver = ? WHERE account = ? AND chat = ?"
        self._database.change(sql, (receiver, *address))

    def senders(self, account: str) -> dict[str, bool]:
        """Those who are paired, and whether each may answer the owner's requests."""
        sql = "SELECT sender, approves FROM channel_senders WHERE account = ? ORDER BY number"
        return {sender: bool(approves) for sender, approves in self._database.rows(sql, (account,))}

    def pair(self, account: str, sender: str, approves: bool) -> None:
        sql = upsert("channel_senders", "account, sender", "approves")
        self._database.change(sql, (account, sender, approves), sync=True)

    def unpair(self, account: str, sender: str) -> bool:
        def record() -> bool:
            # Their own chat must not go on being the latest one.
            self._database.execute(
                "UPDATE channel_chats SET seen = 0 WHERE account = ? AND chat = ?", (account, sender)
            )
            sql = "DELETE FROM channel_senders WHERE account = ? AND sender = ?"
            return bool(self._database.change(sql, (account, sender)))

        return self._database.write(record, sync=True)

    def add_code(self, account: str, code: str, approves: bool, expires: float) -> None:
        self._database.change("DELETE FROM channel_codes WHERE expires < ?", (time.time(),))
        self._database.change(
            "INSERT INTO channel_codes VALUES (?, ?, ?, ?)", (_hash(code), account, approves, expires)
        )

    def use_code(self, account: str, code: str) -> bool | None:
        """Whether the code makes an approver; None if it is unknown, used or too old."""
        sql = "DELETE FROM channel_codes WHERE hash = ? AND account = ? AND expires > ? RETURNING approves"
        row = self._database.write(lambda: self._database.row(sql, (_hash(code), account, time.time())))
        return bool(row[0]) if row else None

    def accounts_pairing(self) -> set[str]:
        sql = "SELECT account FROM channel_codes WHERE expires > ?"
        return {account for (account,) in self._database.rows(sql, (time.time(),))}

    def wait_for_turn(self, lane: str, gap: float) -> float:
        """Take the lane's turn and give 0, or give the seconds until it comes. All processes share the lanes."""

        def take() -> float:
            row, now = self._database.row("SELECT last FROM channel_paces WHERE lane = ?", (lane,)), time.time()
            if row and 0 <= now - row[0] < gap:
                return float(row[0] + gap - now)
            self._database.execute(upsert("channel_paces", "lane", "last"), (lane, now))
            return 0

        return self._database.write(take)


def _hash(code: str) -> str:
    return sha256(code.upper().encode(errors="replace")).hexdigest()
