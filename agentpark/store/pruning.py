"""Removes old runs, and the payloads that nothing refers to, while other processes go on writing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from agentpark.core.contract import EVAL_PREFIX
from agentpark.store import Store
from agentpark.store.database import marks
from agentpark.store.migrations import MIGRATIONS
from agentpark.store.payloads import SET_ASIDE, json_in

TABLES = tuple(re.findall(r"CREATE TABLE (\w+)", "".join(MIGRATIONS)))
# The rows that go with a run. What it spent stays, for budgets and `agentpark usage`.
_OF_RUN = {
    **dict.fromkeys(("steps", "events", "requests", "causes", "run_context", "coding_tasks", "coding_slots"), "run"),
    "handovers": "run",
    "traced": "run",
    "held_inputs": "taken_by",
    "runs": "key",
}
_IS_EVAL = f"(runs.id = runs.conversation AND runs.id LIKE '{EVAL_PREFIX}{'_' * 20}%')"
_NEEDED = f"""
    SELECT run FROM pins
    UNION SELECT run FROM coding_tasks WHERE status IN ('working', 'ready', 'rejected')
    UNION SELECT runs.key FROM runs JOIN outbox ON subject = runs.id WHERE outbox.status IN ('pending', 'failed')
    UNION SELECT max(run) FROM steps JOIN runs ON runs.key = run
          WHERE steps.status = 'done' AND path NOT LIKE '%/%' AND NOT {_IS_EVAL} GROUP BY graph, conversation, path"""
_HASH = re.compile(r'"#":"([0-9a-f]{32})"')
_BATCH = 200  # short transactions leave room for other writers
Reader = Callable[[str, bool], None]  # takes some stored text, and whether it stays


class Pruning:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._database = store._database
        self._large = store.payloads.large

    def old_runs(self, before: float, keep: int, graph: str | None) -> dict[int, str]:
        """The key and id of each run that ended before then, is not among its graph's newest, and is not needed."""
        rows = self._database.rows(
            f"""SELECT key, id, graph FROM (
                    SELECT key, id, graph, ended, {_IS_EVAL} AS is_eval, row_number() OVER
                    (PARTITION BY graph, kind = 'edit', {_IS_EVAL} ORDER BY key DESC) AS place FROM runs) AS ranked
                WHERE ended < ? AND (place > ? OR is_eval) AND key NOT IN ({_NEEDED}) ORDER BY key""",
            (before, keep),
        )
        old = {key: id for key, id, name in rows if graph in (None, name)}
        sources: dict[int, set[int]] = {}
        for run, origin in self._database.rows("SELECT DISTINCT run, origin FROM steps WHERE origin > 0"):
            sources.setdefault(run, set()).add(origin)
        for run, plan in self._database.rows("SELECT key, plan FROM runs WHERE status != 'done' AND plan IS NOT NULL"):
            saved = self._store.payloads.get(plan)
            sources.setdefault(run, set()).update(saved.get("reuse", {}).values(), [saved.get("base", run)])
        staying = [run for run in sources if run not in old]
        for run in staying:
            staying += [source for source in sources.get(run, ()) if old.pop(source, None)]
        return old

    def remove_runs(self, keys: Iterable[int], before: float) -> set[int]:
        """Give those that went. One that was resumed or pinned in the meantime stays."""
        database, removed = self._database, set[int]()

        def remove(batch: list[Any]) -> list[tuple[int]]:
            sql = f"SELECT key FROM runs WHERE key IN ({marks(batch)}) AND ended < ?"
            still = database.rows(f"{sql} AND key NOT IN (SELECT run FROM pins)", [*batch, before])
            database.execute_many(
                f"DELETE FROM memory WHERE run IN (SELECT key FROM runs WHERE key = ? AND {_IS_EVAL})", still
            )
            for table, column in _OF_RUN.items():
                database.execute_many(f"DELETE FROM {table} WHERE {column} = ?", still)
            return still

        for batch in _batches(keys):
            removed.update(key for (key,) in database.write(lambda: remove(batch)))  # noqa: B023
        return removed

    def task_ids(self) -> dict[str, int]:
        return dict(self._database.rows("SELECT id, run FROM coding_tasks"))

    def survey(self, without: set[int], read: Reader = lambda *_: None) -> dict[str, int]:
        """The hash and size of each payload that nothing refers to once these runs are gone."""
        live: set[str] = set()
        for run, text in self._texts():
            read(text, run not in without)
            if run not in without:
                live.update(_HASH.findall(text))
        new = set(live)
        while new:
            found = set[str]()
            for _, text in self._bodies(new):
                read(text, True)
                found.update(_HASH.findall(text))
            new = found - live
            live |= new
        stored = {name.removeprefix(SET_ASIDE) for (name,) in self._database.rows("SELECT hash FROM payloads")}
        unused = dict.fromkeys(stored - live, 0)
        for digest, text in self._bodies(unused):
            read(text, False)
            unused[digest] = len(text.encode())
        return unused

    def set_aside(self, digests: Iterable[str]) -> None:
        """They can still be read, but a writer that has the same content stores it anew."""
        self._rename(digests, "", SET_ASIDE)

    def settle(self, unused: Iterable[str]) -> None:
        """Delete those set aside that are still unused, and put the rest back."""
        aside = self._database.rows("SELECT hash FROM payloads WHERE hash LIKE ?", (f"{SET_ASIDE}%",))
        digests = {name.removeprefix(SET_ASIDE) for (name,) in aside}
        self._rename(digests.difference(unused), SET_ASIDE, "")
        for batch in _batches(digests):
            for digest in batch:
                self._large.delete(digest, SET_ASIDE)
            names = [SET_ASIDE + digest for digest in batch]
            self._database.change(f"DELETE FROM payloads WHERE hash IN ({marks(names)})", names)

    def shrink(self) -> None:
        """Give the freed space back to the disk. Writers wait meanwhile."""
        self._database.rows("VACUUM")

    def _rename(self, digests: Iterable[str], old: str, new: str) -> None:
        sql = "UPDATE payloads SET hash = ? WHERE hash = ? AND NOT EXISTS (SELECT 1 FROM payloads WHERE hash = ?)"

        def rename(batch: list[str]) -> None:
            self._database.execute_many(sql, [(new + digest, old + digest, new + digest) for digest in batch])

        for batch in _batches(digests):
            self._database.write(lambda: rename(batch), sync=True)  # noqa: B023
            for digest in batch:
                self._large.rename(digest, old, new)

    def _texts(self) -> Iterator[tuple[int | None, str]]:
        """All text outside the payloads, row by row, with the run that it goes with."""
        rows = self._database.rows
        keys = rows(f"SELECT key, {_IS_EVAL} FROM runs ORDER BY key")
        evals = {key for key, is_eval in keys if is_eval}
        for table in (table for table in TABLES if table not in ("payloads", "spending")):
            column = "run" if table == "memory" else _OF_RUN.get(table, "NULL")
            select = f"SELECT {column}, {table}.* FROM {table}"
            pages: Iterable[list[Any]] = (
                (rows(f"{select} WHERE run IN ({marks(some)})", some) for some in _batches(key for key, _ in keys))
                if table in ("steps", "events")
                else [rows(select)]
            )
            for run, *values in (row for page in pages for row in page):
                text = "\n".join([value for value in values if isinstance(value, str)])
                yield None if table == "memory" and run not in evals else run, text

    def _bodies(self, digests: Iterable[str]) -> Iterator[tuple[str, str]]:
        for batch in _batches(digests):
            names = [*batch, *(SET_ASIDE + digest for digest in batch)]
            for name, body in self._database.rows(
                f"SELECT hash, body FROM payloads WHERE hash IN ({marks(names)})", names
            ):
                digest = name.removeprefix(SET_ASIDE)
                body = body or self._large.read(digest, "") or self._large.read(digest, SET_ASIDE) or b""
                yield digest, json_in(bytes(body))


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    listed = list(items)
    return (listed[start : start + _BATCH] for start in range(0, len(listed), _BATCH))
