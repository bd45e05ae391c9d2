"""The journal of steps, and what they spent."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from typing import Any

from agentpark.core.contract import RESULT, NodeState
from agentpark.core.failure import Failure
from agentpark.core.jsonio import quote
from agentpark.core.message import Message
from agentpark.core.usage import Usage
from agentpark.store.database import Database, upsert
from agentpark.store.payloads import Payloads

_COLUMNS = (
    "run, path, position, type, status, risky, attempts, handled, started, ended, "
    "inputs, settings, outputs, error, state, fingerprint, origin"
)
_SAVE = upsert("steps", "run, path", _COLUMNS.removeprefix("run, path, "))
# "0" is the character after "/", so this range holds exactly a step's descendants.
_BELOW = "run = ?1 AND path > ?2 || '/' AND path < ?2 || '0'"


@dataclass(slots=True)
class StepRecord:
    """A row of the journal. Fields that end in `_ref` refer to payloads; the methods read them."""

    payloads: Payloads = field(repr=False, compare=False)
    run: int
    path: str
    position: int
    type: str
    status: NodeState
    risky: bool = False  # external, and not safe to repeat
    attempts: int = 0
    handled: bool = False  # its `.failed` port is used
    started: float | None = None
    ended: float | None = None
    inputs_ref: str | None = None
    settings_ref: str | None = None
    outputs_ref: str | None = None
    error_ref: str | None = None
    state_ref: str | None = None
    fingerprint: str | None = None
    origin: int | None = None  # the run that really made this result, if it was reused

    def inputs(self, *, reveal: bool = False) -> list[Message]:
        refs = self.payloads.get(self.inputs_ref or "[]", reveal=reveal)
        return [self.payloads.message_from(ref, reveal) for ref in refs]

    def settings(self, *, reveal: bool = False) -> dict[str, Any]:
        return dict(self.payloads.get(self.settings_ref or "{}", reveal=reveal))

    def outputs(self, *, reveal: bool = False) -> dict[str, Message]:
        pairs = self.payloads.get(self.outputs_ref or "[]", reveal=reveal)
        return {port: self.payloads.message_from(ref, reveal) for port, ref in pairs}

    def set_outputs(self, outputs: dict[str, Message]) -> None:
        put = self.payloads.put_message
        self.outputs_ref = f"[{','.join([f'[{quote(port)},{put(message)}]' for port, message in outputs.items()])}]"

    def result(self, *, reveal: bool = False) -> Message | None:
        """What the step gave: its own result, else that of the first port that fired."""
        outputs = self.outputs(reveal=reveal) if self.status in ("done", "stale") else {}
        return outputs.get(RESULT) or next(iter(outputs.values()), None)

    def state(self) -> dict[str, Any]:
        return dict(self.payloads.get(self.state_ref, reveal=True)) if self.state_ref else {}

    @property
    def error(self) -> Failure | None:
        return Failure(*self.payloads.get(self.error_ref)) if self.error_ref else None

    @error.setter
    def error(self, failure: Failure | None) -> None:
        self.error_ref = self.payloads.put(astuple(failure)) if failure else None


class Steps:
    def __init__(self, database: Database, payloads: Payloads) -> None:
        self._database = database
        self._payloads = payloads

    def save(self, records: Iterable[StepRecord]) -> None:
        """Call inside a transaction. Absent text is bound as '', which sqlite3 binds far faster than None."""
        rows = [
            (
                *(r.run, r.path, r.position, r.type, r.status, +r.risky, r.attempts, +r.handled),
                *(r.started or 0, r.ended or 0, r.inputs_ref or "", r.settings_ref or "", r.outputs_ref or ""),
                *(r.error_ref or "", r.state_ref or "", r.fingerprint or "", r.origin or 0),
            )
            for r in records
        ]
        self._database.execute_many(_SAVE, rows)

    def get(self, run: int, path: str) -> StepRecord | None:
        return next(iter(self._select("run = ? AND path = ?", run, path)), None)

    def top(self, run: int) -> list[StepRecord]:
        """The run's own nodes, without the steps inside them. Their descendants are jumped over, not read."""
        found: list[StepRecord] = []
        start = ""
        while page := self._select("run = ? AND path >= ? ORDER BY path LIMIT 200", run, start):
            found += [record for record in page if "/" not in record.path]
            if len(page) < 200:
                break
            name, inside, _ = page[-1].path.partition("/")
            start = f"{name}0" if inside else f"{name}\x01"
        return sorted(found, key=lambda record: record.position)

    def all(self, run: int) -> list[StepRecord]:
        return self._select("run = ? ORDER BY position", run)

    def below(self, run: int, path: str, *, limit: int = -1) -> list[StepRecord]:
        """The steps inside a step, oldest first; with a limit, the newest of them."""
        return self._select(f"{_BELOW} ORDER BY position DESC LIMIT ?3", run, path, limit)[::-1]

    def count_below(self, run: int, path: str) -> int:
        return int(self._database.row(f"SELECT count(*) FROM steps WHERE {_BELOW}", (run, path))[0])

    def has_finished_below(self, run: int, path: str) -> bool:
        return bool(self._database.row(f"SELECT 1 FROM steps WHERE {_BELOW} AND status = 'done' LIMIT 1", (run, path)))

    def last_position(self, run: int) -> int:
        return int(self._database.row("SELECT coalesce(max(position), 0) FROM steps WHERE run = ?", (run,))[0])

    def last(self, graph: str, conversation: str, name: str, *, done: bool = True) -> StepRecord | None:
        """A node's record in the newest run of this conversation in which it finished; or, in which it took part."""
        status = "status = 'done'" if done else "status != 'stale'"
        condition = f"""path = ?3 AND run = (
            SELECT key FROM runs WHERE graph = ?1 AND conversation = ?2
            AND EXISTS (SELECT 1 FROM steps WHERE run = key AND path = ?3 AND steps.{status})
            ORDER BY key DESC LIMIT 1)"""
        return next(iter(self._select(condition, graph, conversation, name)), None)

    def forget_cell_failures(self, run: int) -> None:
        self._database.change("DELETE FROM steps WHERE run = ? AND type = 'cell'", (run,))

    def close_unfinished(self, run: int) -> list[str]:
        """Mark all that is left of a stopped run as cancelled, and give the paths."""
        sql = """UPDATE steps SET status = 'cancelled'
                 WHERE run = ? AND status IN ('queued', 'running', 'waiting', 'unknown') RETURNING path"""
        return self._database.write(lambda: [path for (path,) in self._database.execute(sql, (run,))])

    def add_spending(self, entries: Iterable[tuple[int, str, float, str, str, Usage]]) -> None:
        """Call inside a transaction, with (run, path, time, provider, model, usage) entries."""
        rows = [(*entry, u.calls, u.input_tokens, u.output_tokens, u.cost) for *entry, u in entries]
        sql = """INSERT INTO spending (run, path, time, provider, model, calls, input_tokens, output_tokens, cost)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
        self._database.execute_many(sql, rows)

    def usage(self, run: int, path: str | None = None) -> Usage:
        """What a run spent, or one step with those inside it. Tries that failed count too."""
        calls, input_tokens, output_tokens, cost, unpriced = self._database.row(
            f"""SELECT sum(calls), sum(input_tokens), sum(output_tokens), sum(cost), count(*) - count(cost)
                FROM spending WHERE run = ?1 AND (?2 IS NULL OR path = ?2 OR {_BELOW})""",
            (run, path),
        )
        return Usage(calls or 0, input_tokens or 0, output_tokens or 0, None if unpriced else cost or 0.0)

    def _select(self, condition: str, *values: Any) -> list[StepRecord]:
        rows = self._database.rows(f"SELECT {_COLUMNS} FROM steps WHERE {condition}", values)
        return [StepRecord(self._payloads, *row[:8], *(value or None for value in row[8:])) for row in rows]
