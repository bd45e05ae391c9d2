"""Notifications and other words for a chat. Each is recorded in one transaction with what it tells of."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from agentpark.core.addresses import Address, notify_settings
from agentpark.core.contract import EVAL_PREFIX, OWNER
from agentpark.core.park import Park
from agentpark.store.chats import KEPT_SECONDS, Chats
from agentpark.store.database import Database
from agentpark.store.requests import Request

LEASE_SECONDS = 120  # after which what a dead process was sending is another's to send
Kind = Literal["done", "failed", "request", "text"]
couriers: list[Callable[[Park], None]] = []  # told of each new letter, before it is committed
_COLUMNS = "key, account, chat, kind, subject, text, created, due, tries, parts_sent, error"


class Letter(NamedTuple):
    key: int
    account: str
    chat: str
    kind: Kind
    subject: str  # the id of its run or request
    text: str
    created: float
    due: float
    tries: int
    parts_sent: int
    error: str


class Outbox:
    def __init__(self, database: Database, park: Park, chats: Chats) -> None:
        self._database = database
        self._park = park
        self._chats = chats

    def add(self, occasion: str, to: Iterable[str], kind: Kind, subject: str = "", text: str = "") -> None:
        """One occasion makes one letter for each address, however often it is added."""
        sql = """INSERT INTO outbox (occasion, account, chat, kind, subject, text, created, due)
                 VALUES (?, ?, ?, ?, ?, ?, ?, 0) ON CONFLICT (occasion, account, chat)
                 DO UPDATE SET status = 'pending', due = 0 WHERE outbox.status = 'dropped'"""
        rows = [(occasion, *Address.of(address), kind, subject, text, time.time()) for address in to]
        if not rows:
            return
        if self._database.write(lambda: sum(self._database.change(sql, row) for row in rows)):
            for courier in couriers:
                courier(self._park)

    def note_end(self, key: int, status: Literal["done", "failed"], ended: float) -> None:
        settings = notify_settings(self._park)
        if status == "done" and not settings:
            return
        row = self._database.row("SELECT id, graph, conversation, kind FROM runs WHERE key = ?", (key,))
        id, graph, conversation, kind = row
        if id == conversation and id.startswith(EVAL_PREFIX):  # the eval reports on its cases
            return
        occasion, is_chat = f"run {key} {ended}", self._chats.of_conversation(conversation)
        if is_chat and status == "failed":  # the cause is for the owner alone
            self.add(f"{occasion} chat", [conversation], "text", text=f"Sorry, that failed (run {id}).")
        if settings and kind in ("notebook", "script") and not (is_chat and status == "done"):
            self.add(occasion, settings.wanted(status, graph), status, id)

    def note_request(self, request: Request, notify: list[str] | bool | None) -> None:
        """A chat's question goes to that chat, and the owner's requests to `notify`, or where the park says."""
        if request.audience != OWNER:
            to = [request.audience] if self._chats.of_conversation(request.audience) else []
        else:
            to = list(notify) if isinstance(notify, list) else []
            if notify is not False and (settings := notify_settings(self._park)):
                to += settings.to if notify is True else settings.wanted("waiting", request.graph)
        self.add(f"request {request.id}", to, "request", request.id)

    def heads(self) -> list[Letter]:
        """The oldest unsent letter of each address."""
        sql = f"""SELECT {_COLUMNS} FROM outbox WHERE key IN
                  (SELECT min(key) FROM outbox WHERE status = 'pending' GROUP BY account, chat) ORDER BY key"""
        return [Letter(*row) for row in self._database.rows(sql)]

    def claim(self, letter: Letter) -> bool:
        now = time.time()
        sql = """UPDATE outbox SET due = ?, tries = tries + 1, tried = ?, error = ''
                 WHERE key = ? AND status = 'pending' AND tries = ? AND due <= ?"""
        return bool(self._database.change(sql, (now + LEASE_SECONDS, now, letter.key, letter.tries, now)))

    def resolve(self, letter: Letter, chat: str) -> bool:
        """Name the chat of a letter that was only for an account. False if that chat has this letter already."""
        sql = """UPDATE outbox SET chat = ?1 WHERE key = ?2 AND NOT EXISTS (SELECT 1 FROM outbox AS other
                 WHERE (other.occasion, other.account, other.chat) = (outbox.occasion, outbox.account, ?1)
                 AND other.key != ?2)"""
        return bool(self._database.change(sql, (chat, letter.key)))

    def note_progress(self, letter: Letter, parts_sent: int) -> None:
        sql = "UPDATE outbox SET parts_sent = ?, due = ? WHERE key = ?"
        self._database.change(sql, (parts_sent, time.time() + LEASE_SECONDS, letter.key))

    def postpone(self, letter: Letter, seconds: float, error: str) -> None:
        sql = "UPDATE outbox SET due = ?, error = ? WHERE key = ?"
        self._database.change(sql, (time.time() + seconds, error, letter.key))

    def close(self, letter: Letter, status: Literal["sent", "failed", "dropped"], error: str = "") -> None:
        def record() -> None:
            self._database.execute("UPDATE outbox SET status = ?, error = ? WHERE key = ?", (status, error, letter.key))
            self._database.execute(
                """DELETE FROM outbox WHERE created < ? AND status != 'pending'
                   AND subject NOT IN (SELECT id FROM requests WHERE status = 'pending')""",
                (time.time() - KEPT_SECONDS,),
            )

        self._database.write(record, sync=True)

    def retry(self, account: str | None = None) -> int:
        """Make due now what was given up or is waiting after an error, and count it."""
        sql = """UPDATE outbox SET status = 'pending', due = 0, created = ?, error = ''
                 WHERE status IN ('pending', 'failed') AND error != '' AND account = coalesce(?, account)"""
        return self._database.change(sql, (time.time(), account))

    def hasten(self, address: Address) -> None:
        """Make due now what waits for this chat after an error."""
        sql = "UPDATE outbox SET due = 0 WHERE account = ? AND chat = ? AND status = 'pending' AND error != ''"
        self._database.change(sql, address)

    def unsent(self, limit: int = 20) -> list[tuple[str, Letter]]:
        """The latest that wait or were given up, each with its status."""
        sql = f"SELECT status, {_COLUMNS} FROM outbox WHERE status IN ('pending', 'failed') ORDER BY key DESC LIMIT ?"
        return [(row[0], Letter(*row[1:])) for row in self._database.rows(sql, (limit,))]

    def accounts_asking(self) -> set[str]:
        """Those through which an answer may come."""
        sql = """SELECT account FROM requests INDEXED BY requests_pending CROSS JOIN outbox WHERE subject = requests.id
                 AND requests.status = 'pending' AND outbox.kind = 'request' AND outbox.status != 'failed'"""
        return {account for (account,) in self._database.rows(sql)}

    def was_shown(self, request: str, address: Address, before: float) -> bool:
        sql = """SELECT 1 FROM outbox WHERE subject = ? AND kind = 'request' AND account = ? AND chat = ? AND tried <= ?
                 AND (status = 'sent' OR parts_sent > 0 OR status = 'pending' AND error = '')"""
        return self._database.row(sql, (request, *address, before)) is not None
