"""A park: the folder that holds graphs, drop-ins, providers and the store."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

from agentpark.core.errors import UsageError, not_found
from agentpark.core.files import read_text
from agentpark.core.secrets import Secrets

FOLDERS = ("workspaces", "apps", "nodes", "functions", "skills", "providers", "memories")
PathLike = str | os.PathLike[str]


class Park:
    """Get one from `Park.find()`, which gives the same object for the same folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.workspaces = root / "workspaces"
        self.apps = root / "apps"
        self.nodes = root / "nodes"
        self.functions = root / "functions"
        self.skills = root / "skills"
        self.providers = root / "providers"
        self.memories = root / "memories"
        self.secrets = Secrets(root / ".env", self.providers)

    @staticmethod
    def find(given: Park | PathLike | None = None, *, near: Path | None = None) -> Park:
        """`given`, else AGENTPARK_HOME, else the nearest park above `near` or the current folder, else the user's."""
        if isinstance(given, Park):
            return given
        if named := given or os.environ.get("AGENTPARK_HOME"):
            return _park_named(os.path.abspath(os.path.expanduser(named)))
        for folder in (*(near.absolute().parents if near else ()), Path.cwd(), *Path.cwd().parents):
            # A container's /workspaces does not make the root of the disk a park.
            if folder != folder.parent and (folder / "workspaces").is_dir():
                return _park_named(str(folder))
        from platformdirs import user_data_dir

        return _park_named(user_data_dir("agentpark", appauthor=False))

    @property
    def settings(self) -> dict[str, Any]:
        """The contents of agentpark.toml, read anew."""
        file = self.root / "agentpark.toml"
        return read_toml(file) if file.exists() else {}

    def graph_ids(self) -> list[str]:
        return sorted(path.stem for path in self.workspaces.glob("*.py") if not path.name.startswith(("_", ".")))

    def graph_path(self, graph: PathLike) -> Path:
        """The notebook that a name in workspaces/, or a path, stands for."""
        is_path = Path(graph).suffix.lower() == ".py"
        named = self.workspaces / (graph if is_path else f"{os.fspath(graph)}.py")
        for candidate in [Path(os.path.expanduser(graph)), named] if is_path else [named]:
            if os.path.isfile(candidate):
                return candidate.resolve()
        raise not_found("graph", os.fspath(graph), self.graph_ids(), f"Graphs are notebooks in {self.workspaces}.")

    def graph_id(self, path: Path) -> str:
        """What runs and memory are filed under: the stem in workspaces/, else a path, so that namesakes stay apart."""
        if path.suffix == ".py" and (path.parent == self.workspaces or path.parent == self.workspaces.resolve()):
            return path.stem
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def __repr__(self) -> str:
        return f"Park({str(self.root)!r})"


@cache
def _park_named(folder: str) -> Park:
    return _park_at(Path(folder).resolve())


@cache
def _park_at(root: Path) -> Park:
    return Park(root)


def read_toml(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. Mend that line.") from None
