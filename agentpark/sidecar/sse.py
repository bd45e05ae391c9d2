"""Server-sent events: their encoding, and streams that many clients share."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, Protocol

from starlette.responses import StreamingResponse

from agentpark.core.jsonio import encodable
from agentpark.core.secrets import Secrets
from agentpark.sidecar.pulse import Pulse

KEEP_ALIVE_SECONDS = 15
KEEP_ALIVE = ": still here\n\n"
MOST_UNSENT = 2000  # batches; a client that is further behind is cut off, and starts afresh when it reconnects
Events = list[tuple[str, Any]]


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, content: AsyncIterator[str], status_code: int = 200) -> None:
        super().__init__(content, status_code, {"x-accel-buffering": "no"})


def encode(secrets: Secrets, data: object, *, name: str = "", id: int | None = None) -> str:
    head = (f"event: {name}\n" if name else "") + ("" if id is None else f"id: {id}\n")
    return f"{head}data: {encodable(secrets.mask_json(json.dumps(data, ensure_ascii=False)))}\n\n"


class Source(Protocol):
    """Both are called in a worker thread, never at once."""

    def changes(self) -> Events: ...

    def snapshot(self) -> Events:
        """All that a new client needs, as of the last call of `changes`."""


@dataclass
class _Topic:
    source: Source
    clients: set[asyncio.Queue[str | None]] = field(default_factory=set)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    pump: asyncio.Task[None] | None = None


class Topics:
    """Each topic reads the store once for all of its clients."""

    def __init__(self, pulse: Pulse, secrets: Secrets) -> None:
        self._pulse = pulse
        self._secrets = secrets
        self._topics: dict[Hashable, _Topic] = {}

    async def follow(self, key: Hashable, make: Callable[[], Source]) -> AsyncIterator[str]:
        queue: asyncio.Queue[str | None] = asyncio.Queue()
        topic = self._topics.get(key) or self._topics.setdefault(key, _Topic(make()))
        try:
            async with topic.turn:
                await self._publish(topic)
                first = await asyncio.to_thread(self._encoded, topic.source.snapshot)
                topic.clients.add(queue)
            if topic.pump is None or topic.pump.done():
                topic.pump = asyncio.create_task(self._pump(topic))
            yield f"retry: 1000\n{first}"
            while (batch := await _next_batch(queue)) is not None:
                yield batch
        finally:
            topic.clients.discard(queue)
            if not topic.clients and self._topics.get(key) is topic:
                del self._topics[key]

    async def _pump(self, topic: _Topic) -> None:
        try:
            async with aclosing(self._pulse.beats(1, at_most_every=0.03)) as beats:
                async for _ in beats:
                    if not topic.clients:
                        return
                    async with topic.turn:
                        await self._publish(topic)
        except Exception:
            logging.getLogger(__name__).exception("A stream failed. Its clients will reconnect.")
        for queue in topic.clients:
            queue.put_nowait(None)

    async def _publish(self, topic: _Topic) -> None:
        # Shielded, so that a client who leaves in the middle takes no news away from the others.
        work = asyncio.ensure_future(asyncio.to_thread(self._encoded, topic.source.changes))
        work.add_done_callback(lambda done: _deliver(topic, done))
        await asyncio.shield(work)

    def _encoded(self, read: Callable[[], Events]) -> str:
        return "".join(encode(self._secrets, data, name=name) for name, data in read())


def _deliver(topic: _Topic, work: asyncio.Future[str]) -> None:
    batch = "" if work.cancelled() or work.exception() else work.result()
    for queue in list(topic.clients) if batch else ():
        if queue.qsize() < MOST_UNSENT:
            queue.put_nowait(batch)
        else:
            topic.clients.remove(queue)
            queue.put_nowait(None)


async def _next_batch(queue: asyncio.Queue[str | None]) -> str | None:
    try:
        async with asyncio.timeout(KEEP_ALIVE_SECONDS):
            return await queue.get()
    except TimeoutError:
        return KEEP_ALIVE
