"""How often something may happen, and how large a request may be."""

from __future__ import annotations

import time

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

WINDOW_SECONDS = 60
MOST_SENDERS = 10_000


class RateLimit:
    """Counts what each sender did in the last minute."""

    def __init__(self) -> None:
        self._seen: dict[str, dict[object, float]] = {}

    def note(self, sender: str, what: object = None) -> None:
        """The same `what` counts once, however often it comes."""
        if sender not in self._seen and len(self._seen) >= MOST_SENDERS:
            del self._seen[next(iter(self._seen))]
        self._seen.setdefault(sender, {}).setdefault(what or object(), time.monotonic())

    def check(self, sender: str, most: int, complaint: str) -> None:
        seen, since = self._seen.get(sender, {}), time.monotonic() - WINDOW_SECONDS
        while seen and seen[oldest := next(iter(seen))] < since:
            del seen[oldest]
        if len(seen) >= most:
            raise HTTPException(429, f"{complaint} Wait a minute.", {"Retry-After": str(WINDOW_SECONDS)})

    def take(self, sender: str, most: int, complaint: str) -> None:
        self.check(sender, most, complaint)
        self.note(sender)


def bounded(receive: Receive, declared: str, most: int) -> Receive:
    """Refuse a body of more than `most` bytes, by its declared length or as it arrives."""
    too_large = HTTPException(413, f"This request may hold at most {most:,} bytes. Send less at once.")
    if declared.isdecimal() and int(declared) > most:
        raise too_large
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > most:
            raise too_large
        return message

    return counting
