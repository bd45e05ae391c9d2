import os
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from tests.coding.repos import new_repo
from tests.system import skip_outside_ci

PROGRAMS = Path(__file__).parents[2] / ".tools/coding/node_modules/.bin"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty one, so that neither git nor a CLI meets the user's settings."""
    (folder := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def repo(park):
    """`repo="shop"` finds it."""
    return new_repo(park.root / "shop")


@cache
def isolation():
    permitted = (
        shutil.which("unshare") and not subprocess.run(["unshare", "-rn", "true"], capture_output=True).returncode
    )
    return ["ISOLATED=1", "unshare", "-rn"] if permitted else []


@pytest.fixture
def clis(home, tmp_path, monkeypatch):
    """Puts the three real CLIs on PATH, each with a scripted model and an environment of its own."""
    if not PROGRAMS.exists():
        skip_outside_ci("The coding CLIs are not installed. .ci/run does that.")
    (folder := tmp_path / "bin").mkdir()
    for name in ("claude", "codex", "gemini"):
        script = [sys.executable, "-I", str(Path(__file__).with_name("scripted_cli.py")), name, str(PROGRAMS / name)]
        (folder / name).write_text(f'#!/bin/sh\nexec env {shlex.join([*isolation(), *script])} "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
