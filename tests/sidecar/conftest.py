import pytest

from agentpark.core.park import FOLDERS, Park
from tests.sidecar.server import serving


def new_park(root):
    for folder in FOLDERS:
        (root / folder).mkdir(parents=True)
    return Park.find(root)


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One server for the tests that leave it running. Each gives its graphs names of its own."""
    with serving(new_park(tmp_path_factory.mktemp("shared") / "park")) as served:
        yield served


@pytest.fixture
def server(shared, park, monkeypatch):
    monkeypatch.setenv("AGENTPARK_HOME", str(shared.park.root))
    return shared


@pytest.fixture
def browser_session(server):
    with server.client() as client:
        assert client.post("/api/login", json={"token": server.token}).status_code == 200
        yield client
