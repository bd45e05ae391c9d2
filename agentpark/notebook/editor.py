"""marimo's command line, with an editor that joins its own changes and those made to the file meanwhile.

By itself, marimo's next save overwrites a change that it has not noticed yet, and noticing one discards what was
typed since the last save. This uses its private names; tests/canvas/test_both_open.py pins them.
"""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from marimo._ast.cell import CellConfig
from marimo._ast.parse import MarimoFileError, parse_notebook
from marimo._cli.cli import main
from marimo._schemas.serialization import CellDef, NotebookSerializationV1
from marimo._session.notebook.file_manager import AppFileManager

from agentpark.notebook.edits.merge import merge

NOTE = "# Changed elsewhere to: "
_CELL = "\0"  # begins the line that stands for a cell's name and options


class _Agreed(NamedTuple):
    """What the file and the editor each held when they last agreed."""

    text: str
    codes: list[str]


_agreed: WeakKeyDictionary[AppFileManager, _Agreed] = WeakKeyDictionary()
_open = AppFileManager.__init__
_save = AppFileManager._save_file
_reload = AppFileManager.reload_and_mark_content_as_last_save


def _lines(text: str) -> list[str] | None:
    """The cells without their signatures, which follow from the code."""
    try:
        notebook = parse_notebook(text)
    except (MarimoFileError, SyntaxError):
        return None
    if not (notebook and notebook.valid):
        return None
    heads = [json.dumps([cell.name, CellConfig.from_dict(cell.options).asdict()]) for cell in notebook.cells]
    return [
        line
        for head, cell in zip(heads, notebook.cells, strict=True)
        for line in (_CELL + head, *cell.code.split("\n"))
    ]


def _with_note(typed: list[str], other: list[str]) -> list[str]:
    return [*typed, *(NOTE + line.strip() for line in other if line not in typed and not line.startswith(_CELL))]


def _joined(
    manager: AppFileManager, path: Path, notebook: NotebookSerializationV1, on_disk: str
) -> NotebookSerializationV1 | None:
    """None if the file is no notebook at the moment."""
    base, ours, theirs = map(_lines, (_agreed[manager].text, _text_of(manager, path, notebook), on_disk))
    if base is None or ours is None or theirs is None:
        return None
    cells = []
    for cell in "\n".join(merge(base, ours, theirs, _with_note)).split(_CELL)[1:]:
        head, _, code = cell.partition("\n")
        name, options = json.loads(head)
        cells.append(CellDef(code=code.removesuffix("\n"), name=name, options=options))
    return replace(notebook, cells=cells)


def _text_of(manager: AppFileManager, path: Path, notebook: NotebookSerializationV1) -> str:
    return _save(manager, path, notebook=notebook, persist=False)


def _codes(notebook: NotebookSerializationV1) -> list[str]:
    return [cell.code for cell in notebook.cells]


def _on_disk(manager: AppFileManager) -> str | None:
    path = manager.path
    return manager.read_file() if path and path.endswith(".py") and Path(path).is_file() else None


def _opening(self: AppFileManager, *args: Any, **kwargs: Any) -> None:
    _open(self, *args, **kwargs)
    if (text := _on_disk(self)) is not None:
        _agreed[self] = _Agreed(text, _codes(self.app.to_ir()))


def _saving(self: AppFileManager, path: Path, *, notebook: NotebookSerializationV1, persist: bool, **rest: Any) -> str:
    if not persist:
        return _save(self, path, notebook=notebook, persist=False, **rest)
    with self._save_lock:
        on_disk = _on_disk(self) if self in _agreed and self._is_same_path(path) else None
        has_changed = on_disk is not None and on_disk.strip() != _agreed[self].text.strip()
        joined = _joined(self, path, notebook, on_disk) if on_disk and has_changed else None
        written = _save(self, path, notebook=joined or notebook, persist=True, **rest)
        _agreed[self] = _Agreed(_text_of(self, path, notebook) if joined else written, _codes(notebook))
        if joined:
            self.writer.last_content = None  # so that its watcher brings the rest into the editor
        return written


def _reloading(self: AppFileManager, content: str | None) -> Any:
    with self._save_lock:
        notebook, agreed = self.app.to_ir(), _agreed.get(self)
        if content and self.path and agreed and _codes(notebook) != agreed.codes:
            path = Path(self.path)
            if joined := _joined(self, path, notebook, content):
                self.writer.last_content = None  # or it skips a write that equals its last
                content = _save(self, path, notebook=joined, persist=True)
        result = _reload(self, content)
        if content is not None:
            _agreed[self] = _Agreed(content, _codes(self.app.to_ir()))
        return result


PATCHES = {"__init__": _opening, "_save_file": _saving, "reload_and_mark_content_as_last_save": _reloading}


def run() -> None:
    for method, patched in PATCHES.items():
        setattr(AppFileManager, method, patched)
    main(prog_name="marimo")
