"""Loads the Python files that people drop into a park's folders. A broken one harms no other."""

from __future__ import annotations

import linecache
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from agentpark.core.failure import Failure
from agentpark.core.files import read_text


@dataclass(frozen=True)
class DropIn:
    file: Path
    members: dict[str, Any] = field(default_factory=dict)  # the public functions and classes that it defines
    error: Failure | None = None


_loaded: dict[Path, tuple[tuple[int, int], DropIn]] = {}
_loading = threading.RLock()


def load_folder(folder: Path) -> list[DropIn]:
    return [load_file(file) for file in sorted(folder.glob("*.py")) if not file.name.startswith(("_", "."))]


def load_file(file: Path) -> DropIn:
    """A file is executed again only when it has changed."""
    with _loading:
        try:
            stat = file.stat()
        except OSError as error:
            return DropIn(file, error=Failure.of(error, str(file), 1))
        version = (stat.st_mtime_ns, stat.st_size)
        if file not in _loaded or _loaded[file][0] != version:
            _loaded[file] = (version, DropIn(file))  # what a file that imports its neighbours sees of itself
            _loaded[file] = (version, _execute(file))
        return _loaded[file][1]


def _execute(file: Path) -> DropIn:
    module = ModuleType(f"agentpark_{file.parent.name}_{file.stem}_{abs(hash(file))}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    linecache.checkcache(str(file))
    try:
        exec(compile(read_text(file), str(file), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        return DropIn(file, error=Failure.of(error, str(file), 1))
    own = {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and callable(value) and getattr(value, "__module__", None) == module.__name__
    }
    return DropIn(file, own)
