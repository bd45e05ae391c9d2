"""Creating, reading, editing and deleting graphs. A change that would overwrite someone else's is refused."""

from __future__ import annotations

import hashlib
import json
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from agentpark.core.errors import Conflict, UsageError, not_found
from agentpark.core.filenames import safe_stem
from agentpark.core.files import read_text, write_atomically
from agentpark.core.park import Park
from agentpark.notebook.cells import Notebook
from agentpark.notebook.diagram import canvas_of
from agentpark.notebook.edits.kinds import Edit, edit_source
from agentpark.notebook.edits.source import plain_text
from agentpark.notebook.starters import new_graph
from agentpark.service.trash import keep_in_trash, trash_folder

MOST_UNDOS = 100
_LOCK_WAIT = 30  # seconds


@dataclass(frozen=True)
class GraphFile:
    """A graph's file at one moment. An edit names the `version` that it was made on."""

    park: Park
    path: Path
    source: str  # as it was saved, with its line ends and any byte order mark

    @property
    def version(self) -> str:
        return hashlib.sha256(self.source.encode()).hexdigest()[:16]

    @property
    def notebook(self) -> Notebook:
        return Notebook.of(self.path, plain_text(self.source))

    def to_json(self, opened: Collection[str] = (), *, may_import: bool = True) -> dict[str, Any]:
        history = _History(self)
        about = {"id": self.path.stem, "version": self.version, "source": self.source, "error": None}
        steps = {"can_undo": bool(history.undo), "can_redo": bool(history.redo)}
        try:
            drawn = {
                "outline": self.notebook.outline.to_json(),
                "diagram": canvas_of(self.notebook, self.park, opened, may_import=may_import).to_json(),
            }
        except UsageError as error:
            return {**about, **steps, "error": str(error), "outline": None, "diagram": None}
        return {**about, **steps, **drawn}


def path_of(park: Park, graph: str) -> Path:
    return park.workspaces.resolve() / f"{graph}.py"


def read_graph(park: Park, graph: str) -> GraphFile:
    """By its id alone: a request cannot name a file outside workspaces/."""
    if graph not in (ids := park.graph_ids()):
        raise not_found("graph", graph, ids)
    path = path_of(park, graph)
    read_text(path)  # says what is wrong with a file that cannot be read
    return GraphFile(park, path, path.read_bytes().decode())


def check_graph_name(graph: str) -> None:
    if not re.fullmatch(r"[^\W_][\w -]*", graph) or safe_stem(graph) != graph:
        raise UsageError(f"{graph!r} cannot be a graph's name. Use letters, digits, _ and -, starting with a letter.")


def hidden_module(graph: str) -> str:
    """Python looks beside a script first, so a graph must not be named like a module. Empty if it is not."""
    if graph not in (*sys.stdlib_module_names, "marimo", "agentpark") or graph in sys.builtin_module_names:
        return ""
    return f"Its name hides the module `{graph}` from `python workspaces/GRAPH.py`, for every graph. Rename the file."


def create_graph(park: Park, graph: str, *, empty: bool = False, source: str | None = None) -> GraphFile:
    """From `source`, or from the template: a Trigger and an Agent, unless `empty`."""
    check_graph_name(graph)
    file = GraphFile(park, path_of(park, graph), new_graph(empty=empty) if source is None else source)
    Notebook.of(file.path, plain_text(file.source))
    return _add(file)


def _add(file: GraphFile) -> GraphFile:
    with _locked(file.park):
        if file.path.stem.casefold() in map(str.casefold, file.park.graph_ids()):
            raise Conflict(f"There is a graph named {file.path.stem} already. Choose another name, or delete that one.")
        write_atomically(file.path, file.source.encode())
    return file


def delete_graph(park: Park, graph: str, base_version: str | None = None) -> str:
    """Move it to the trash, and give the id that `restore_graph` takes. Its runs and memory stay."""
    with _locked(park):
        file = _current(park, graph, base_version)
        id = keep_in_trash(park, file.path)
        file.path.unlink()
    return id


def deleted_graphs(park: Park) -> dict[str, Path]:
    """The files in the trash by id, newest first."""
    files = trash_folder(park).glob(f"*/{park.workspaces.resolve().name}/*.py")
    return {path.parts[-3]: path for path in sorted(files, reverse=True)}


def restore_graph(park: Park, id: str) -> GraphFile:
    if id not in (deleted := deleted_graphs(park)):
        raise not_found("deleted graph", id, deleted)
    file = _add(GraphFile(park, park.workspaces.resolve() / deleted[id].name, deleted[id].read_bytes().decode()))
    deleted[id].unlink()
    return file


def apply_edit(
    park: Park, graph: str, edit: Edit | dict[str, Any] | Sequence[Edit | dict[str, Any]], base_version: str
) -> GraphFile:
    """Save one edit, or a list of them as one step that is made whole or not at all."""
    with _locked(park):
        before = _current(park, graph, base_version)
        source = before.source
        for each in edit if isinstance(edit, Sequence) else [edit]:
            source = edit_source(source, each, before.path, park)
        if source == before.source:
            return before
        history = _History(before)
        history.undo.append(before.version)
        history.redo.clear()
        return history.move_to(source)


def replace_source(park: Park, graph: str, source: str, base_version: str) -> GraphFile:
    """Save a whole new source, as one step that can be undone."""
    with _locked(park):
        history = _History(_current(park, graph, base_version))
        history.undo.append(base_version)
        history.redo.clear()
        return history.move_to(source)


def undo(park: Park, graph: str, base_version: str) -> GraphFile:
    return _travel(park, graph, base_version, "undo")


def redo(park: Park, graph: str, base_version: str) -> GraphFile:
    return _travel(park, graph, base_version, "redo")


def _travel(park: Park, graph: str, base_version: str, way: str) -> GraphFile:
    with _locked(park):
        history = _History(_current(park, graph, base_version))
        ahead, behind = (history.undo, history.redo) if way == "undo" else (history.redo, history.undo)
        if not ahead:
            raise UsageError(f"There is nothing to {way} since {graph} was last saved in an editor.")
        behind.append(base_version)
        return history.move_to((history.folder / ahead.pop()).read_bytes().decode())


class _History:
    """The versions before and after a file's. A save from an editor ends them, so no undo can take that away."""

    def __init__(self, file: GraphFile) -> None:
        self._file = file
        self.folder = file.park.memories / "edits" / file.path.stem
        self._index = self.folder / "index.json"
        saved = json.loads(read_text(self._index)) if self._index.is_file() else {}
        is_current = saved.get("at") == file.version
        self.undo: list[str] = saved["undo"] if is_current else []
        self.redo: list[str] = saved["redo"] if is_current else []

    def move_to(self, source: str) -> GraphFile:
        before, undo = self._file, self.undo[-MOST_UNDOS:]
        after = GraphFile(before.park, before.path, source)
        write_atomically(self.folder / before.version, before.source.encode())
        _current(before.park, before.path.stem, before.version)  # editors do not take the lock
        write_atomically(before.path.resolve(), source.encode())
        write_atomically(self._index, json.dumps({"at": after.version, "undo": undo, "redo": self.redo}).encode())
        kept = {self._index.name, *undo, *self.redo}
        for path in self.folder.iterdir():
            if path.name not in kept:
                path.unlink()
        return after


def _current(park: Park, graph: str, version: str | None) -> GraphFile:
    file = read_graph(park, graph)
    if version not in (None, file.version):
        raise Conflict(f"{graph} has changed since it was read. Reload it, and make the change again.")
    return file


@contextmanager
def _locked(park: Park) -> Iterator[None]:
    park.memories.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(park.memories / "edits.lock", timeout=_LOCK_WAIT):
            yield
    except Timeout:
        raise Conflict("Another edit is still being saved. Try again.") from None
