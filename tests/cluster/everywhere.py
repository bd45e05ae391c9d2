"""`pytest -p tests.cluster.everywhere PATH` runs any tests with their park on PostgreSQL.

Their hosts keep this machine's own workers, so Temporal is not needed.
"""

import pytest

from agentpark.service import host
from tests.cluster.fixtures import database, on_postgres, postgres  # noqa: F401


@pytest.fixture(autouse=True)
def _everywhere(on_postgres, monkeypatch):  # noqa: F811
    monkeypatch.setattr(host, "_dispatcher_for", host.LocalDispatcher)
