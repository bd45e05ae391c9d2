"""The command lines that start marimo on a park, for the CLI and for a server that runs it as a child."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentpark.core.files import write_atomically
from agentpark.core.park import Park

# marimo is imported first, as in a kernel: pickle searches the modules in that order for what it sends there.
_EDITOR = "import marimo; from agentpark.notebook.editor import run; run()"


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    cwd: Path
    env: dict[str, str]


def editor_command(
    park: Park,
    notebook: Path | None = None,
    *,
    port: int | None = None,
    browser: bool = True,
    extra: Sequence[str] = (),
) -> Launch:
    """`marimo edit` on one notebook, or on the list of the park's. The snippets are brought up to date first."""
    settings = {
        "runtime.auto_instantiate": "true",  # opening never spends
        "runtime.watcher_on_save": "lazy",  # nor does an edit from elsewhere
        "snippets.custom_paths": json.dumps([str(write_snippets(park))], ensure_ascii=False),
    }
    options = [word for key, value in settings.items() for word in ("--config", f"{key}={value}")]
    park.workspaces.mkdir(parents=True, exist_ok=True)
    words = ["edit", str(notebook or park.workspaces), "--watch", "--skip-update-check", "--no-sandbox", *options]
    return _marimo(park, ["-c", _EDITOR], words, port, browser, extra)


def app_command(
    park: Park, app: Path, *, port: int | None = None, browser: bool = True, extra: Sequence[str] = ()
) -> Launch:
    """`marimo run`, which sends no code to the page."""
    return _marimo(park, ["-m", "marimo"], ["run", str(app), "--no-sandbox"], port, browser, extra)


def _marimo(
    park: Park, entry: list[str], words: list[str], port: int | None, browser: bool, extra: Sequence[str]
) -> Launch:
    options = [*(["--port", str(port)] if port is not None else []), *([] if browser else ["--headless"])]
    env = {**os.environ, "AGENTPARK_HOME": str(park.root), "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
    # -P keeps the park's own files from hiding libraries.
    return Launch([sys.executable, "-P", *entry, *words, *options, *extra], park.root, env)


def write_snippets(park: Park) -> Path:
    from agentpark.notebook.starters import snippets

    folder = park.memories / "snippets"
    wanted = {folder / f"{number}_{name}.py": text.encode() for number, (name, text) in enumerate(snippets(park))}
    for path in set(folder.glob("*.py")) - wanted.keys():
        path.unlink(missing_ok=True)
    for path, content in wanted.items():
        if not path.is_file() or path.read_bytes() != content:
            write_atomically(path, content)
    return folder
