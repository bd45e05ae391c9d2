import shutil

import pytest

from tests.agent.conftest import scripted  # noqa: F401
from tests.desktop.display import own_display
from tests.system import skip_outside_ci


@pytest.fixture(scope="session")
def display(tmp_path_factory):
    """For the whole session, since pyautogui stays with the first display that it opens."""
    if not shutil.which("Xvfb"):
        skip_outside_ci("Xvfb is not on PATH.")
    with own_display(tmp_path_factory.mktemp("display")) as window:
        yield window


@pytest.fixture(autouse=True)
def window(display, monkeypatch):
    for name, value in display.environment.items():
        monkeypatch.setenv(name, value)
    display.state("reset()")
    return display
