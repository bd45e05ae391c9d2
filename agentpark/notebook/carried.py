"""The copies that an exported app carries inside it: drop-in nodes, tools, modules and sub-graphs."""

from __future__ import annotations

import hashlib
import importlib.util
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from agentpark.core.files import write_atomically
from agentpark.core.park import Park

_loading = threading.RLock()


class Carried:
    """`files` holds each file's text by its name; `tools` says which of them defines each tool."""

    def __init__(self, files: dict[str, str], tools: dict[str, str]) -> None:
        self._files = files
        self._tools = tools

    def path(self, file: str) -> Path:
        """On disk, for tracebacks and for marimo; under its hash, so that no two versions meet."""
        content = self._files[file].encode()
        path = Park.find().memories / "carried" / hashlib.sha256(content).hexdigest()[:20] / Path(file).name
        if not path.is_file():
            write_atomically(path, content)
        return path

    def module(self, file: str) -> ModuleType:
        path = self.path(file)
        name = f"agentpark_carried_{path.parent.name}"
        with _loading:
            if name not in sys.modules:
                spec = importlib.util.spec_from_file_location(name, path)
                assert spec and spec.loader
                sys.modules[name] = importlib.util.module_from_spec(spec)
                try:
                    spec.loader.exec_module(sys.modules[name])
                except BaseException:
                    del sys.modules[name]
                    raise
            return sys.modules[name]

    def node(self, file: str, name: str) -> Any:
        return getattr(self.module(file), name)

    def tools(self, wanted: Iterable[Any]) -> list[Any]:
        return [
            self.node(self._tools[tool], tool) if isinstance(tool, str) and tool in self._tools else tool
            for tool in wanted
        ]
