"""Pages and sums of the journal, for looking at runs. No query here brings a whole run into memory."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from agentpark.core.contract import NodeState
from agentpark.core.usage import Usage
from agentpark.store.database import Database, marks, where
from agentpark.store.payloads import Payloads
from agentpark.store.runs import RunRecord, Runs
from agentpark.store.steps import StepRecord, Steps

SLOT_SECONDS = 900  # every time zone's midnight falls between two slots
NOT_TASKS = ("turn", "tool", "gate", "pass", "gui_action")
_SUMS = """sum(calls), sum(input_tokens), sum(output_tokens), coalesce(sum(cost), 0),
           sum(CASE WHEN cost IS NOT NULL THEN 0 WHEN calls > 0 THEN calls ELSE 1 END)"""
_SLASHES = "length(path) - length(replace(path, '/', ''))"
# Trimming all but slashes from the end of a path leaves its parent and a slash.
_PARENT = "rtrim(rtrim(steps.path, replace(steps.path, '/', '')), '/')"
Condition = tuple[str, Sequence[Any]]


class Spend(NamedTuple):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    known_cost: float = 0.0
    unpriced_calls: int = 0

    @classmethod
    def of(cls, row: Sequence[Any]) -> Spend:
        calls, read, written, cost, unpriced = (value or 0 for value in row)
        return cls(int(calls), int(read), int(written), float(cost), int(unpriced))

    def plus(self, other: Spend) -> Spend:
        return Spend._make(a + b for a, b in zip(self, other, strict=True))

    def to_json(self) -> dict[str, Any]:
        usage = Usage(*self[:3], None if self.unpriced_calls else self.known_cost)
        return usage.to_json() | {"known_cost": self.known_cost, "unpriced_calls": self.unpriced_calls}


class Mark(NamedTuple):
    """A step reached the state `label`, or gave the notice `text`."""

    time: float
    kind: str
    label: str
    text: str


class History:
    def __init__(self, database: Database, payloads: Payloads, runs: Runs, steps: Steps) -> None:
        self._database = database
        self._payloads = payloads
        self._runs = runs
        self._steps = steps

    # Runs

    def runs(
        self,
        *,
        graph: str | None = None,
        conversation: str | None = None,
        status: str | None = None,
        since: float | None = None,
        until: float | None = None,
        before: int | None = None,
        limit: int = 50,
    ) -> list[RunRecord]:
        """Newest first, without the editor's runs of single nodes."""
        filters: list[tuple[str, Any]] = [("kind != ?", "edit"), ("graph = ?", graph), ("created >= ?", since)]
        filters += [("created < ?", until), ("conversation = ?", conversation)]
        # A run whose owner has died is interrupted, whatever its row says.
        filters += [("(status = ? OR owner IS NOT NULL)" if status == "interrupted" else "status = ?", status)]
        found: list[RunRecord] = []
        while len(found) < limit:
            clause, values = where([*filters, ("key < ?", before)])
            page = self._runs._select(f"{clause} ORDER BY key DESC LIMIT ?", [*values, limit])
            found += [record for record in page if status in (None, record.status)]
            if len(page) < limit:
                break
            before = page[-1].key
        return found[:limit]

    def id_of(self, key: int | None) -> str | None:
        """None if that run has been pruned."""
        row = key and self._database.row("SELECT id FROM runs WHERE key = ?", (key,))
        return row[0] if row else None

    def graphs(self) -> list[str]:
        """All that have runs, scripts and deleted graphs too. It jumps through the index from name to name."""
        sql = """WITH RECURSIVE names (name) AS (SELECT min(graph) FROM runs UNION ALL
                 SELECT (SELECT min(graph) FROM runs WHERE graph > name) FROM names WHERE name IS NOT NULL)
                 SELECT name FROM names WHERE name IS NOT NULL"""
        return [name for (name,) in self._database.rows(sql)]

    # Steps

    def children(
        self, run: int, parent: str, *, after: int = 0, limit: int = 100, missing_in: int | None = None
    ) -> list[StepRecord]:
        """The steps directly in `parent`, or in a pass of it, in the order in which they were made."""
        conditions = [*_children_of(run, parent), ("position > ?", [after])]
        if missing_in is not None:
            same = "SELECT 1 FROM steps AS other WHERE other.run = ? AND other.path = steps.path"
            conditions.append((f"NOT EXISTS ({same})", [missing_in]))
        return self._page(conditions, limit)

    def in_states(
        self, run: int, states: Sequence[str], *, tasks_only: bool = False, after: int = 0, limit: int = 100
    ) -> list[StepRecord]:
        """At any depth."""
        conditions = [("run = ?", [run]), _among("status", states), ("position > ?", [after])]
        return self._page([*conditions, *([_among("type NOT", NOT_TASKS)] if tasks_only else [])], limit)

    def by_path(self, run: int, *, after: str = "", limit: int = 500) -> list[StepRecord]:
        """Every step comes before those inside it."""
        return self._steps._select("run = ? AND path > ? ORDER BY path LIMIT ?", run, after, limit)

    def _page(self, conditions: list[Any], limit: int) -> list[StepRecord]:
        sql, values = _all(conditions)
        return self._steps._select(f"{sql} ORDER BY position LIMIT ?", *values, limit)

    def counts(self, run: int) -> list[tuple[NodeState, str, bool, int]]:
        """How many steps there are of each state, type and riskiness."""
        sql = "SELECT status, type, risky, count(*) FROM steps WHERE run = ? GROUP BY status, type, risky"
        return [(status, type, bool(risky), count) for status, type, risky, count in self._database.rows(sql, (run,))]

    def marks(self, run: int, paths: Sequence[str]) -> dict[str, list[Mark]]:
        found: dict[str, list[Mark]] = {path: [] for path in paths}
        if paths:
            sql, values = _all([("run = ?", [run]), _among("path", paths), _among("kind", ("step", "notice"))])
            select = f"SELECT path, time, kind, label, text FROM events WHERE {sql} ORDER BY seq"
            for path, *mark in self._database.rows(select, values):
                found[path].append(Mark(*mark))
        return found

    def streamed(self, run: int, path: str) -> dict[str, str]:
        """By channel, the text that no result holds."""
        sql = "SELECT label, position, text FROM events WHERE run = ? AND path = ? AND kind = 'text' ORDER BY seq"
        pieces: dict[str, list[tuple[int, str]]] = {}
        for channel, offset, text in self._database.rows(sql, (run, path)):
            held = pieces.setdefault(channel, [])
            while held and held[-1][0] >= offset:
                held.pop()
            if held:
                held[-1] = (held[-1][0], held[-1][1][: offset - held[-1][0]])
            held.append((offset, text))
        return {channel: "".join(text for _, text in held) for channel, held in pieces.items()}

    def last_time(self, run: int) -> float | None:
        row = self._database.row("SELECT time FROM events WHERE run = ? ORDER BY seq DESC LIMIT 1", (run,))
        return row[0] if row else None

    # Spending

    def spend(self, run: int, path: str | None = None) -> Spend:
        """Of a run, or of a step with those inside it."""
        places: list[list[Condition]] = [[("path = ?", [path])], _below(path)] if path else [[]]
        total = Spend()
        for place in places:  # apart, so that each uses the index
            sql, values = _all([("run = ?", [run]), *place])
            total = total.plus(Spend.of(self._database.row(f"SELECT {_SUMS} FROM spending WHERE {sql}", values)))
        return total

    def calls(self, run: int, first: str, last: str) -> list[tuple[str, str, str, Spend]]:
        """The path, provider, model and spending of the steps with paths from `first` to `last`."""
        sql = f"""SELECT path, provider, model, {_SUMS} FROM spending WHERE run = ? AND path >= ? AND path <= ?
                  GROUP BY path, provider, model"""
        rows = self._database.rows(sql, (run, first, last))
        return [(path, provider, model, Spend.of(sums)) for path, provider, model, *sums in rows]

    # Trends, by slot of time

    def spend_by_slot(self, since: float, until: float) -> list[tuple[int, str, str, Spend]]:
        """With the graph, which is empty for a pruned run, and the model."""
        sql = f"""SELECT {_slot("time")}, coalesce(graph, ''), provider, model, {_SUMS}
                  FROM spending LEFT JOIN runs ON runs.key = run WHERE time >= ? AND time < ? GROUP BY 1, 2, 3, 4"""
        rows = self._database.rows(sql, (since, until))
        return [(slot, graph, f"{provider}/{model}", Spend.of(sums)) for slot, graph, provider, model, *sums in rows]

    def runs_by_slot(self, since: float) -> list[tuple[int, str, int, int]]:
        """With the graph: how many began, and how many of them failed."""
        sql = f"""SELECT {_slot("created")}, graph, count(*), sum(CASE WHEN status = 'failed' THEN 1 ELSE 0 END)
                  FROM runs WHERE created >= ? AND kind != 'edit' GROUP BY 1, 2"""
        return [(slot, graph, runs, int(failed)) for slot, graph, runs, failed in self._database.rows(sql, (since,))]

    def failed_turns(self, since: float) -> list[tuple[str, str, int]]:
        """The graph, the model, and how many turns its service failed."""
        sql = """SELECT graph, state, count(*) FROM steps JOIN runs ON runs.key = run
                 WHERE steps.status = 'failed' AND type = 'turn' AND steps.ended >= ? GROUP BY 1, 2"""
        rows = self._database.rows(sql, (since,))
        found = [(graph, self._payloads.get(state or "{}").get("failed_at"), count) for graph, state, count in rows]
        return [(graph, model, count) for graph, model, count in found if model]


def _slot(column: str) -> str:
    return f"CAST({column} AS BIGINT) / {SLOT_SECONDS}"


def _among(column: str, values: Sequence[Any]) -> Condition:
    return f"{column} IN ({marks(values)})", values


def _below(path: str) -> list[Condition]:
    return [("path > ? AND path < ?", [f"{path}/", f"{path}0"])]  # "0" is the character after "/"


def _children_of(run: int, parent: str) -> list[Condition]:
    if not parent:
        return [("run = ?", [run]), ("path = replace(path, '/', '')", [])]
    depth = parent.count("/") + 1
    holder = f"SELECT 1 FROM steps AS holder WHERE holder.run = steps.run AND holder.path = {_PARENT}"
    is_child = f"({_SLASHES} = ? OR ({_SLASHES} = ? AND NOT EXISTS ({holder})))"
    return [("run = ?", [run]), *_below(parent), (is_child, [depth, depth + 1])]


def _all(conditions: Sequence[Condition]) -> tuple[str, list[Any]]:
    return " AND ".join(sql for sql, _ in conditions), [value for _, values in conditions for value in values]
