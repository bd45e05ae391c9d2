"""Backs up, restores and prunes a park."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from agentpark.core.errors import Conflict
from agentpark.core.park import Park


def is_clustered(park: Park) -> bool:
    return (park.root / "cluster.toml").exists()


@contextmanager
def alone(park: Park) -> Iterator[None]:
    """A prune must not take the files of a backup that is under way."""
    lock = FileLock(park.memories / "locks" / "care")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise Conflict(f"A backup, restore or prune of {park.root} is under way. Try again when it ends.") from None
    try:
        yield
    finally:
        lock.release()
