import os

import pytest

from agentpark.core.park import FOLDERS, Park

pytest_plugins = ["tests.browser"]


@pytest.fixture(autouse=True)
def park(tmp_path, monkeypatch):
    """An empty park for each test, and no key that could reach a paid service."""
    root = tmp_path / "park"
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True)
    monkeypatch.setenv("AGENTPARK_HOME", str(root))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))  # coding tasks' worktrees
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL")):
            monkeypatch.delenv(name)
    return Park.find()
