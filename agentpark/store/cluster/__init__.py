"""The store of a park that several machines share. Only a park with a cluster.toml imports this."""

from __future__ import annotations

from importlib.util import find_spec

from agentpark.core.errors import UsageError

if not find_spec("psycopg"):
    raise UsageError("A cluster needs more packages. Install them with: pip install 'agentpark[cluster]'")
