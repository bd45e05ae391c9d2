"""The policy of `agentpark prune`, and the files that go with the runs it removes."""

from __future__ import annotations

import re
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.service.care import alone, is_clustered
from agentpark.service.host import is_hosted
from agentpark.service.triggers import graph_id
from agentpark.store import Store
from agentpark.store.payloads import REFERENCE_SECONDS
from agentpark.store.pruning import Pruning

GRACE_SECONDS = 3.0 * REFERENCE_SECONDS  # for a writer that has stored a payload to commit what refers to it
_FOLDERS = ("generated", "generated/screenshots", "output", "tool-results", "uploads")
_MENTION = re.compile(r"(?:generated|screenshots|output|tool-results|uploads)[\\/]+(?=([^\\/\"\n]{1,255}))")


@dataclass(frozen=True)
class Pruned:
    runs: list[str]
    files: list[str]
    bytes: int  # of those files, and of the texts that only those runs had


def prune(park: Park, *, days: float, keep: int, graph: str | None = None, dry_run: bool = False) -> Pruned:
    if not (days >= 1 and keep >= 0):
        raise UsageError("--days is at least 1, since today's runs count towards budgets, and --keep at least 0.")
    store, before = Store.of(park), time.time() - days * 86_400
    if graph is not None and not store.runs.newest(graph=graph, limit=1):
        graph = graph_id(park, graph)
    pruning = Pruning(store)
    with alone(park):
        old, tasks, files = pruning.old_runs(before, keep, graph), pruning.task_ids(), _Files(park, before)
        unused = pruning.survey(set(old), files.read)
        gone = set(old)
        if not dry_run:
            gone = pruning.remove_runs(old, before)
            pruning.set_aside(unused)
            if unused:
                time.sleep(GRACE_SECONDS)
            still = pruning.survey(set(), files.read)
            pruning.settle(still)
            unused = {digest: size for digest, size in unused.items() if digest in still}
        paths = files.unneeded(gone)
        paths += [path for id, run in tasks.items() if run in gone and (path := park.memories / "tasks" / id).exists()]
        size = sum(unused.values()) + sum(file.lstat().st_size for path in paths for file in _within(path))
        if not dry_run:
            for path in paths:
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            if (gone or unused) and not _is_in_use(store):
                pruning.shrink()
    names = [path.relative_to(park.root).as_posix() for path in paths]
    return Pruned([id for key, id in old.items() if key in gone], names, size)


def _is_in_use(store: Store) -> bool:
    park = store.park
    return is_clustered(park) or is_hosted(park) or any(run.owner for run in store.runs.unfinished())


class _Files:
    """What runs have made or been sent. A file goes if something that goes names it, and nothing that stays does."""

    def __init__(self, park: Park, before: float) -> None:
        self._before = before
        self._screenshots = park.memories / "generated" / "screenshots"
        self._paths = [path for name in _FOLDERS for path in (park.memories / name).glob("*")]
        self._names = {path.name for path in self._paths}
        self._lengths = {len(name) for name in self._names}
        self._named: dict[bool, set[str]] = {True: set(), False: set()}
        for file in (file for folder in (park.workspaces, park.apps) for file in folder.rglob("*.py")):
            self.read(file.read_text("utf-8", "replace"), True)

    def read(self, text: str, stays: bool) -> None:
        for rest in _MENTION.findall(text) if self._names else ():
            # A name may have spaces, so prose does not show where it ends.
            ends = (length for length in self._lengths if not rest[length : length + 1].isalnum())
            self._named[stays] |= self._names.intersection(rest[:end] for end in ends)

    def unneeded(self, runs: set[int]) -> list[Path]:
        names = (self._named[False] | set(map(str, runs))) - self._named[True]
        return sorted(
            path
            for path in self._paths
            if path.name in names and path != self._screenshots
            if path.name in self._named[False] or path.parent == self._screenshots  # those are filed by run
            if all(file.lstat().st_mtime < self._before for file in _within(path))
        )


def _within(path: Path) -> Iterator[Path]:
    if path.is_dir() and not path.is_symlink():
        yield from (file for file in path.rglob("*") if not file.is_dir())
    else:
        yield path
