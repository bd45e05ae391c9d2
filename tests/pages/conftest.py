import threading

import pytest

from agentpark.testing import Say, ScriptedModel
from tests.pages.visitor import PHONE, WIDE, Visitor
from tests.sidecar.conftest import new_park
from tests.sidecar.server import serving


@pytest.fixture(scope="session")
def model():
    """It repeats what it is told. A reply to "slowly" stops after its first words, until `model.gate` is set."""

    def reply(request):
        return Say(f"This is my reply to: {request.text}", gate=scripted.gate if "slowly" in request.text else None)

    with ScriptedModel(reply, verify=False) as scripted:
        scripted.gate = threading.Event()
        yield scripted


@pytest.fixture(scope="session")
def pages_server(model, tmp_path_factory):
    park = new_park(tmp_path_factory.mktemp("pages") / "park")
    model.install(park)
    (park.root / "agentpark.toml").write_text('default_provider = "scripted"\n')
    with serving(park) as served:
        yield served


@pytest.fixture
def server(pages_server, model, park, monkeypatch):
    """Shared, so each test gives its graphs names of its own."""
    monkeypatch.setenv("AGENTPARK_HOME", str(pages_server.park.root))
    model.gate.clear()
    yield pages_server
    model.gate.set()


@pytest.fixture
def phone(server, new_page):
    return Visitor(new_page(**PHONE), server)


@pytest.fixture
def wide(server, new_page):
    return Visitor(new_page(**WIDE), server)
