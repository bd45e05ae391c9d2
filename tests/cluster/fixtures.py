"""The servers, shared by a session's tests. They are skipped where a program is missing, except in CI."""

from contextlib import ExitStack

import pytest

from agentpark.store import close_all
from tests.cluster import servers
from tests.system import skip_outside_ci


def _serve(server):
    with ExitStack() as stack:
        try:
            address = stack.enter_context(server)
        except servers.Missing as missing:
            skip_outside_ci(str(missing))
        yield address


@pytest.fixture(scope="session")
def postgres():
    yield from _serve(servers.postgres())


@pytest.fixture(scope="session")
def temporal():
    yield from _serve(servers.temporal())


@pytest.fixture
def s3(monkeypatch):
    for name, value in servers.S3_KEYS.items():
        monkeypatch.setenv(name, value)
    yield from _serve(servers.s3())


@pytest.fixture
def database(postgres):
    yield servers.new_schema(postgres)
    close_all()


@pytest.fixture
def on_postgres(park, database):
    servers.join(park.root, database, temporal="127.0.0.1:1")
