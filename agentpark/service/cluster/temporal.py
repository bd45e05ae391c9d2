"""The way to a park's Temporal service, and the park's names there."""

from __future__ import annotations

import re

from temporalio.client import Client

from agentpark.core.errors import AgentParkError, UsageError
from agentpark.store import Store
from agentpark.store.cluster.parts import Cluster


def cluster_of(store: Store) -> Cluster:
    if store.cluster is None:
        raise UsageError(f"{store.park.root} is not a cluster. Make it one with `agentpark cluster move`.")
    return store.cluster


async def connect(store: Store) -> Client:
    settings = cluster_of(store).settings
    key = store.park.secrets.get("TEMPORAL_API_KEY") if settings.temporal_tls else None
    try:
        return await Client.connect(
            settings.temporal, namespace=settings.namespace, tls=settings.temporal_tls, api_key=key
        )
    except (RuntimeError, ValueError) as error:
        raise unreachable(store, error) from None


def unreachable(store: Store, error: Exception) -> AgentParkError:
    settings = cluster_of(store).settings
    causes = re.findall(r'message: "([^"]+)"', str(error))  # the rest is a dump of the client's internals
    cause = causes[-1] if causes else str(error)[:200]
    return AgentParkError(
        f"Temporal at {settings.temporal} cannot be used ({cause}). Queued runs wait for it. "
        "Check that it is running, and `temporal` and `namespace` in cluster.toml."
    )


def task_queue(store: Store, queue: str | None = None) -> str:
    """A queue of runs or, with no name, the one for workflows and stops, which every worker serves."""
    return f"agentpark-{cluster_of(store).database.park_id}" + (f"-{queue}" if queue else "")


def workflow_id(store: Store, run: str) -> str:
    return f"{task_queue(store)}/{run}"
