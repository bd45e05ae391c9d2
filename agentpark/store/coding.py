"""Coding tasks, and the places in the pool that they share."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from agentpark.core.errors import Conflict, NotFound
from agentpark.core.jsonio import dumps
from agentpark.store.database import Database, where
from agentpark.store.owners import Owners
from agentpark.store.payloads import Payloads

TaskStatus = Literal["working", "ready", "rejected", "merged", "discarded", "removed"]


@dataclass(slots=True)
class Task:
    """All that is needed to carry a task on after a crash."""

    id: str
    run: int
    path: str
    status: TaskStatus
    repo: str
    branch: str
    target: str  # the branch that the pipeline began on; empty if that was a bare commit
    agent: str
    command: str | list[str] | None = None
    folder: str = ""  # where its worktree is
    git_dir: str = ""  # its worktree's; empty until that is made
    base: str = ""
    commit: str = ""
    merged_into: str = ""
    phase: Literal["start", "turn", "judge", "review", "done"] = "start"
    wanted: str = ""  # its `prompt` setting
    prompt: str = ""  # all that the first turn is told
    note: str = ""  # what the next turn is told, after the first
    session: str = ""
    totals: list[float] = field(default_factory=lambda: [0, 0, 0])  # of CLIs that report a whole session's usage
    is_midway: bool = False  # a turn began and did not end
    tree: str = ""  # what the last turn left
    summary: str = ""
    refused: list[str] = field(default_factory=list)
    repairs: int = 0
    limits: int = 0  # rate limits in a row
    asked: int = 0  # how many requests it has had answers to
    asking: dict[str, Any] | None = None  # the request that its turn waits for
    granted: list[str] = field(default_factory=list)  # approved for a process that has gone since
    always: list[str] = field(default_factory=list)


class Coding:
    def __init__(self, database: Database, payloads: Payloads, owners: Owners) -> None:
        self._database = database
        self._payloads = payloads
        self._owners = owners

    def save(self, task: Task) -> None:
        self._database.change(
            """INSERT INTO coding_tasks (id, run, path, status, state) VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)
               DO UPDATE SET run = excluded.run, path = excluded.path, status = excluded.status,
               state = excluded.state""",
            (task.id, task.run, task.path, task.status, self._payloads.put_json(dumps(asdict(task)), 1 << 30)),
        )

    def replace(self, was: Task, task: Task) -> None:
        """Save it, unless another process has changed it since `was` was read."""

        def swap() -> None:
            if self.get(was.id) != was:
                raise Conflict(f"Task {was.id} was changed by someone else just now. Look at it, and try again.")
            self.save(task)

        self._database.write(swap)

    def find(self, *, id: str | None = None, run: int | None = None, path: str | None = None) -> list[Task]:
        clause, values = where([("id = ?", id), ("run = ?", run), ("path = ?", path)])
        rows = self._database.rows(f"SELECT state FROM coding_tasks {clause} ORDER BY number", values)
        return [Task(**self._payloads.get(ref, reveal=True)) for (ref,) in rows]

    def get(self, id: str) -> Task:
        if found := self.find(id=id):
            return found[0]
        raise NotFound(f"There is no coding task '{id}'. `agentpark tasks` lists them.")

    def newest(self, graph: str, conversation: str, path: str) -> Task | None:
        row = self._database.row(
            """SELECT coding_tasks.id FROM coding_tasks JOIN runs ON key = run
               WHERE graph = ? AND conversation = ? AND path = ? ORDER BY run DESC LIMIT 1""",
            (graph, conversation, path),
        )
        return self.get(row[0]) if row else None

    def queue_for_slot(self, task: Task, priority: int) -> None:
        def join_at_the_back() -> None:
            self.leave_pool(task.id)
            sql = "INSERT INTO coding_slots (task, run, owner, priority, held) VALUES (?, ?, ?, ?, 0)"
            self._database.execute(sql, (task.id, task.run, self._owners.me, priority))

        self._database.write(join_at_the_back)

    def leave_pool(self, id: str) -> None:
        self._database.change("DELETE FROM coding_slots WHERE task = ?", (id,))

    def grant_slots(self, size: int) -> set[str]:
        """Fill the free places, highest priority first, and give the tasks that hold one, in any process."""
        database = self._database

        def grant() -> set[str]:
            for owner, run in database.rows("SELECT DISTINCT owner, run FROM coding_slots"):
                if not self._owners.holds(owner, run):
                    database.execute("DELETE FROM coding_slots WHERE owner = ? AND run = ?", (owner, run))
            database.execute(
                """UPDATE coding_slots SET held = 1 WHERE held = 0 AND number IN
                   (SELECT number FROM coding_slots ORDER BY held DESC, priority DESC, number LIMIT ?)""",
                (size,),
            )
            return {id for (id,) in database.rows("SELECT task FROM coding_slots WHERE held = 1")}

        return database.write(grant)
