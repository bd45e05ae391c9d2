"""Tells a host in this process of new work at once. A host elsewhere sees it in the store a moment later."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from agentpark.core.park import Park

listeners: dict[Park, list[Callable[[], object]]] = defaultdict(list)


def wake(park: Park) -> None:
    for listener in list(listeners[park]):
        listener()


async def until_set(event: asyncio.Event, seconds: float) -> None:
    """Return when it is set, or after that long."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
