"""Makes a park a cluster."""

from __future__ import annotations

from typing import Any

import tomlkit

from agentpark.core.errors import Conflict
from agentpark.core.files import write_atomically
from agentpark.core.park import Park
from agentpark.service.host import is_hosted
from agentpark.store import Store
from agentpark.store.cluster.move import move_store
from agentpark.store.cluster.settings import ClusterSettings


def move_park(park: Park, **given: Any) -> dict[str, int]:
    """Move the store to PostgreSQL and write cluster.toml, with these settings. Gives each table's rows."""
    values = {name: value for name, value in given.items() if value is not None}
    settings, file = ClusterSettings.checked(values, "An option"), park.root / "cluster.toml"
    if file.exists():
        raise Conflict(f"This park is a cluster already. Its settings are in {file}.")
    try:
        if is_hosted(park):
            raise Conflict("`agentpark serve` is running on this park. End it, then move the park.")
    finally:
        Store.of(park).close()
    return move_store(park, settings, lambda: write_atomically(file, tomlkit.dumps(values).encode()))
