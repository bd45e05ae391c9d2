import pytest

from agentpark.capabilities.mcp.connection import close_connections
from tests.agent.conftest import scripted

__all__ = ["scripted"]


@pytest.fixture(autouse=True)
def _no_server_left():
    yield
    close_connections(10)
