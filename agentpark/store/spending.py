"""Sums of what was spent, and the budgets that they are held against."""

from __future__ import annotations

from typing import Any, NamedTuple

from agentpark.core.usage import Usage
from agentpark.store.database import Database, upsert, where

UNMETERED_TOKENS = 10_000  # what a call counts as when it reports neither a price nor tokens
GROUPS = {
    "day": "time",
    "graph": "graph",
    "provider": "provider",
    "model": "provider || '/' || model",
    "conversation": "conversation",
    "run": "runs.id",
    "step": "path",
}
_TOKENS = f"""CASE WHEN cost IS NULL AND input_tokens + output_tokens = 0 THEN {UNMETERED_TOKENS}
              ELSE input_tokens + output_tokens END"""
_MOST_TALLIES = 10_000


class Account(NamedTuple):
    """The spending that one budget covers."""

    run: int | None = None
    path: str | None = None  # a step of that run, with the steps inside it
    since: float | None = None
    conversation: str | None = None

    @property
    def id(self) -> str:
        return repr(tuple(self))


class Spent(NamedTuple):
    dollars: float = 0  # of the calls whose price is known
    tokens: float = 0
    unpriced_tokens: float = 0


class Total(NamedTuple):
    name: str
    usage: Usage
    known_cost: float
    unpriced_calls: int


class Spending:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._tallies: dict[Account, tuple[int, Spent]] = {}

    def spent(self, account: Account) -> Spent:
        """Only the rows that are new since the last look are read, whichever process wrote them."""
        last, before = self._tallies.get(account) or (0, Spent())
        clause, values = where(
            [
                ("number > ?", last),
                ("run = ?", account.run),
                (f"substr(path || '/', 1, {len(account.path or '') + 1}) = ? || '/'", account.path),
                ("time >= ?", account.since),
                ("(SELECT conversation FROM runs WHERE key = run) = ?", account.conversation),
            ]
        )
        newest, dollars, tokens, unpriced = self._database.row(
            f"""SELECT (SELECT max(number) FROM spending), coalesce(sum(cost), 0.0), coalesce(sum({_TOKENS}), 0),
                coalesce(sum({_TOKENS}) FILTER (WHERE cost IS NULL), 0) FROM spending {clause}""",
            values,
        )
        spent = Spent(before.dollars + dollars, before.tokens + tokens, before.unpriced_tokens + unpriced)
        if len(self._tallies) > _MOST_TALLIES:
            self._tallies = {}
        self._tallies[account] = (newest or 0, spent)
        return spent

    def set_run_budget(self, run: int, budget: str | None) -> None:
        if budget is not None:
            self._database.change("UPDATE runs SET budget = ? WHERE key = ?", (budget, run))

    def run_budget(self, run: int) -> str | None:
        budget: str | None = self._database.row("SELECT budget FROM runs WHERE key = ?", (run,))[0]
        return budget

    def renewal(self, account: str) -> tuple[int, Spent]:
        """How often the owner has renewed this account's budget, and what had been spent the last time."""
        row = self._database.row("SELECT number, dollars, tokens, unpriced FROM renewals WHERE account = ?", (account,))
        return (row[0], Spent(*row[1:])) if row else (0, Spent())

    def renew(self, account: Account, number: int) -> None:
        """Record renewal `number`, once, however many steps were waiting for it."""

        def record() -> None:
            if self.renewal(account.id)[0] < number:
                values = (account.id, number, *self.spent(account))
                self._database.execute(upsert("renewals", "account", "number, dollars, tokens, unpriced"), values)

        self._database.write(record)

    def totals(
        self, by: str, *, since: float | None = None, graph: str | None = None, run: int | None = None
    ) -> list[Total]:
        """One row for each value of a key of GROUPS, in the order in which they first spent."""
        clause, values = where([("time >= ?", since), ("graph = ?", graph), ("run = ?", run)])
        group = self._database.local_day(GROUPS[by]) if by == "day" else GROUPS[by]
        rows: list[Any] = self._database.rows(
            f"""SELECT {group}, sum(calls), sum(input_tokens), sum(output_tokens), coalesce(sum(cost), 0.0),
                sum(CASE WHEN cost IS NOT NULL THEN 0 WHEN calls > 1 THEN calls ELSE 1 END)
                FROM spending LEFT JOIN runs ON runs.key = run {clause} GROUP BY 1 ORDER BY min(time)""",
            values,
        )
        return [
            Total(name or "", Usage(calls, read, written, None if unpriced else cost), cost, unpriced)
            for name, calls, read, written, cost, unpriced in rows
        ]
