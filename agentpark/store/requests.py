"""Requests for a person: approvals, questions, and steps whose outcome is unknown."""

from __future__ import annotations

import os
import time
from dataclasses import astuple, dataclass, field
from typing import Any, Literal

from agentpark.core.contract import OWNER
from agentpark.core.errors import Conflict, NotFound, UsageError
from agentpark.core.message import Message
from agentpark.store.database import Database, where
from agentpark.store.payloads import Payloads

_SPELLINGS = {
    "approve": ("yes", "y", "ok", "true", "approved"),
    "reject": ("no", "n", "false", "deny", "rejected"),
    "retry": ("r",),
    "skip": ("s",),
}
_SELECT = """SELECT requests.id, runs.id, graph, path, requests.kind, audience, question, choices, message,
             requests.status, answer, requests.created, expires FROM requests JOIN runs ON runs.key = run"""


@dataclass(frozen=True, slots=True)
class Answer:
    """One of the request's choices, if it has any. `text` is a question's answer, or an approval's edited text."""

    choice: str = ""
    text: str | None = None
    comment: str = ""


@dataclass(frozen=True, slots=True)
class Request:
    id: str
    run: str
    graph: str
    path: str
    kind: str  # approval, question or unknown
    audience: str  # the conversation that may answer
    question: str
    choices: tuple[str, ...]
    message: Message = field(repr=False)
    status: Literal["pending", "answered", "expired", "withdrawn"]
    answer: Answer | None
    created: float
    expires: float | None

    def read_answer(self, reply: str | bool, text: str | None = None, comment: str = "") -> Answer:
        """Make sense of a reply as a person types it."""
        if not self.choices:
            return Answer(text=str(reply), comment=comment)
        typed = str(reply).strip().lower()
        for choice in self.choices:
            if typed == choice or typed in _SPELLINGS.get(choice, ()):
                return Answer(choice, text, comment)
        raise UsageError(f"'{reply}' does not answer \"{self.question}\". Reply {' or '.join(self.choices)}.")

    def to_json(self) -> dict[str, Any]:
        names = ("id", "run", "graph", "kind", "question", "status", "created", "expires")
        return {name: getattr(self, name) for name in names} | {
            "node": self.path,
            "choices": list(self.choices),
            "text": self.message.text,
            "parts": self.message.to_json(),
        }


class Requests:
    def __init__(self, database: Database, payloads: Payloads) -> None:
        self._database = database
        self._payloads = payloads

    def open(
        self,
        place: tuple[int, str, str],
        kind: str,
        audience: str,
        question: str,
        choices: tuple[str, ...],
        message: Message,
        expires: float | None,
    ) -> Request:
        """The request at `place` (run, path, key). One that was asked before keeps its id, wording and answer."""
        put = self._payloads.put
        asked = (kind, audience, put(question), put(choices), self._payloads.put_message(message), time.time(), expires)
        self._database.change(
            """INSERT INTO requests (id, run, path, key, kind, audience, question, choices, message, created, expires,
               status) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'pending') ON CONFLICT (run, path, key)
               DO UPDATE SET status = 'pending', expires = excluded.expires WHERE requests.status = 'withdrawn'""",
            (os.urandom(5).hex(), *place, *asked),
        )
        return self._select("WHERE run = ? AND path = ? AND requests.key = ?", place, reveal=True)[0]

    def pause(self, run: int) -> bool:
        """A pause is a request that all new steps of its run wait for. False if the run has ended."""

        def record() -> bool:
            is_on = bool(self._database.row("SELECT 1 FROM runs WHERE key = ? AND ended IS NULL", (run,)))
            if is_on and run not in self.pauses():
                place = (run, "", os.urandom(5).hex())
                self.open(place, "pause", OWNER, "The run is paused. Continue it?", ("continue",), Message(), None)
            return is_on

        return self._database.write(record, sync=True)

    def pauses(self) -> dict[int, str]:
        """For each paused run, its request's id."""
        return dict(self._database.rows("SELECT run, id FROM requests WHERE status = 'pending' AND kind = 'pause'"))

    def answers(self, run: int) -> list[tuple[str, str, Answer]]:
        """The path, key and answer of each request that one of a run's steps had answered."""
        sql = "SELECT path, key, answer FROM requests WHERE run = ? AND status = 'answered' AND path != ''"
        rows = self._database.rows(f"{sql} ORDER BY created", (run,))
        return [(path, key, Answer(*self._payloads.get(answer))) for path, key, answer in rows]

    def asker(self, run: int, key: str) -> str | None:
        """The path of the step that has made a request with this key, if any has."""
        row = self._database.row("SELECT path FROM requests WHERE run = ? AND key = ?", (run, key))
        return row[0] if row else None

    def get(self, id: str, *, reveal: bool = False) -> Request:
        if found := self._select("WHERE requests.id = ?", [id], reveal=reveal):
            return found[0]
        raise NotFound(f"There is no request '{id}'. `agentpark answer` lists those that wait.")

    def pending(self, *, run: int | None = None, audience: str | None = None, limit: int = -1) -> list[Request]:
        clause, values = where(
            [("run = ?", run), ("audience = ?", audience), ("(expires IS NULL OR expires > ?)", time.time())]
        )
        order = "ORDER BY requests.created LIMIT ?"
        return self._select(f"{clause} AND requests.status = 'pending' {order}", [*values, limit])

    def all_pending_ids(self) -> list[str]:
        sql = "SELECT id FROM requests WHERE status = 'pending' AND (expires IS NULL OR expires > ?) ORDER BY created"
        return [id for (id,) in self._database.rows(sql, (time.time(),))]

    def pending_ids(self, run: int) -> set[str]:
        sql = "SELECT id FROM requests WHERE run = ? AND status = 'pending' AND (expires IS NULL OR expires > ?)"
        return {id for (id,) in self._database.rows(sql, (run, time.time()))}

    def answer(self, id: str, answer: Answer) -> Request:
        """Record the first answer. The same answer again changes nothing; another one is refused."""
        ref = self._payloads.put(astuple(answer))

        def record() -> None:
            if self._database.change(
                """UPDATE requests SET status = 'answered', answer = ?
                   WHERE id = ? AND status = 'pending' AND (expires IS NULL OR expires > ?)""",
                (ref, id, time.time()),
            ):
                self._wake_run(id)

        self._database.write(record, sync=True)
        request = self.get(id, reveal=True)
        if request.status == "expired":
            when = time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(request.expires))
            raise Conflict(f"Request {id} expired at {when}, unanswered within its `expires`. Start a new run.")
        if request.answer is None:
            raise Conflict(f"Request {id} was withdrawn when its step was stopped. Resume run {request.run} first.")
        if request.answer != answer:
            raise Conflict(f"Request {id} was already answered: {request.answer.choice or request.answer.text!r}.")
        return request

    def expire(self, id: str) -> None:
        """Make an expiry final, so that a clock set back cannot reopen it."""

        def record() -> None:
            if self._database.change(
                "UPDATE requests SET status = 'expired' WHERE id = ? AND status = 'pending'", (id,)
            ):
                self._wake_run(id)

        self._database.write(record)

    def expire_due(self) -> None:
        """Expire what is overdue, and queue the runs that waited for it."""
        for (id,) in self._database.rows(
            "SELECT id FROM requests WHERE status = 'pending' AND expires <= ?", (time.time(),)
        ):
            self.expire(id)

    def _wake_run(self, id: str) -> None:
        self._database.change(
            """UPDATE runs SET status = CASE WHEN owner IS NULL THEN 'queued' ELSE 'running' END
               WHERE status = 'waiting' AND key = (SELECT run FROM requests WHERE id = ?)""",
            (id,),
        )

    def withdraw(self, run: int, id: str | None = None) -> None:
        clause, values = where([("run = ?", run), ("id = ?", id)])
        self._database.change(f"UPDATE requests SET status = 'withdrawn' {clause} AND status = 'pending'", values)

    def _select(self, clause: str, values: Any, *, reveal: bool = False) -> list[Request]:
        get, now = self._payloads.get, time.time()
        return [
            Request(
                *(id, run, graph, path, kind, audience),
                question=get(question),
                choices=tuple(get(choices)),
                message=self._payloads.get_message(message),
                status="expired" if status == "pending" and expires and expires <= now else status,
                answer=Answer(*get(answer, reveal=reveal)) if answer else None,
                created=created,
                expires=expires,
            )
            for id, run, graph, path, kind, audience, question, choices, message, status, answer, created, expires in (
                self._database.rows(f"{_SELECT} {clause}", values)
            )
        ]
