"""Ctrl-C, SIGTERM and a closed terminal all mean stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Interrupted(BaseException):
    def __init__(self, signal: int) -> None:
        self.signal = signal


def raise_interrupted(number: int) -> None:
    raise Interrupted(number)


@contextmanager
def stop_signals(handler: Callable[[int], None]) -> Iterator[None]:
    """Handle them within the block, except a hang-up that is ignored, as under nohup."""
    is_main = threading.current_thread() is threading.main_thread()
    wanted = [stop for stop in _STOPS if is_main and (stop.name, signal.getsignal(stop)) != ("SIGHUP", signal.SIG_IGN)]
    before = {stop: signal.signal(stop, lambda number, _: handler(number)) for stop in wanted}
    try:
        yield
    finally:
        for stop, was in before.items():
            signal.signal(stop, was)
