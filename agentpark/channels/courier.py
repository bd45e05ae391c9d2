"""Empties the outbox: in the service or, when none runs, in a thread of the process that filled it."""

from __future__ import annotations

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from filelock import FileLock, Timeout

from agentpark.channels.accounts import open_channel, owners_chat
from agentpark.channels.contract import ChannelError
from agentpark.channels.letters import compose
from agentpark.channels.sending import send_piece
from agentpark.core.errors import AgentParkError, StoreError
from agentpark.core.park import Park
from agentpark.store import Store
from agentpark.store.outbox import Letter

LOOK_SECONDS = 0.1
FIRST_RETRY_SECONDS = 1.0
LONGEST_RETRY_SECONDS = 600
GIVE_UP_SECONDS = 86_400
EXIT_SECONDS = 5  # how long a program that has ended is kept for what it still has to send
log = logging.getLogger("agentpark.channels")


def explain(park: Park, error: Exception) -> str:
    """Without a traceback or a token, since a plugin's error may hold its URL."""
    return park.secrets.mask(str(error) if isinstance(error, AgentParkError) else f"{type(error).__name__}: {error}")


async def deliver(store: Store, until: Callable[[list[Letter]], bool] = lambda _: False) -> None:
    """Send each address's letters in order, until `until` holds of those that are next. Several may do so at once."""
    sending: dict[int, asyncio.Task[None]] = {}
    seen, heads = None, []
    try:
        while True:
            sending = {key: task for key, task in sending.items() if not task.done()}
            if (revision := store.revision()) != seen:
                seen, heads = revision, store.outbox.heads()
            if until(heads):
                return
            for letter in heads:
                if letter.key not in sending and letter.due <= time.time() and store.outbox.claim(letter):
                    sending[letter.key] = asyncio.create_task(_attempt(store, letter))
            if sending:
                await asyncio.wait(sending.values(), timeout=LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(LOOK_SECONDS)
    finally:
        if sending:  # to cut a call short would be to send it twice
            await asyncio.wait(sending.values(), timeout=2)
        for task in sending.values():
            task.cancel()
        await asyncio.gather(*sending.values(), return_exceptions=True)


async def _attempt(store: Store, letter: Letter) -> None:
    try:
        store.outbox.close(letter, "sent" if await _send(store, letter) else "dropped")
    except asyncio.CancelledError:
        store.outbox.postpone(letter, 0, "")
        raise
    except Exception as error:
        said = explain(store.park, error)
        may_pass = error.retryable if isinstance(error, ChannelError) else isinstance(error, OSError | StoreError)
        if may_pass and time.time() - letter.created < GIVE_UP_SECONDS:
            backoff = min(FIRST_RETRY_SECONDS * 2 ** min(letter.tries, 20), LONGEST_RETRY_SECONDS)
            store.outbox.postpone(letter, max(backoff, getattr(error, "retry_after", 0)), said)
        else:
            store.outbox.close(letter, "failed", said)
            log.warning("A notification was not sent. %s Then run `agentpark channels retry`.", said)


async def _send(store: Store, letter: Letter) -> bool:
    channel = open_channel(store.park, letter.account)
    chat = letter.chat or owners_chat(channel)
    if chat != letter.chat and not store.outbox.resolve(letter, chat):
        return False
    pieces, buttons = compose(store, channel, letter)
    for number, piece in enumerate(pieces[letter.parts_sent :], letter.parts_sent + 1):
        await send_piece(channel, chat, piece, buttons if number == len(pieces) else [])
        store.outbox.note_progress(letter, number)
    return bool(pieces)


def service_lock(park: Park) -> FileLock:
    """Held by the service while it empties the outbox."""
    return FileLock(park.memories / "locks" / "outbox", thread_local=False)


_threads: dict[Park, threading.Thread] = {}
_news: set[Park] = set()
_guard = threading.Lock()


def send_in_background(park: Park) -> None:
    """Return at once. Unless the service does it, a thread sends what is in the outbox."""
    with _guard, suppress(RuntimeError):  # no thread can start while Python shuts down
        _news.add(park)
        if not (park in _threads and _threads[park].is_alive()):
            _threads[park] = threading.Thread(target=_work, args=(park,), name="agentpark-outbox", daemon=False)
            _threads[park].start()


class _Inline(ThreadPoolExecutor):
    """Looks up host names in the caller's thread, since a pool takes no work once the program has ended."""

    def submit(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **keywords))
        return future


def _is_served(park: Park) -> bool:
    try:
        with service_lock(park).acquire(timeout=0.05):  # outlasts another process that is asking the same
            return False
    except Timeout:
        return True


def _work(park: Park) -> None:
    deadline = float("inf")

    def is_over(heads: list[Letter]) -> bool:
        nonlocal deadline
        if not threading.main_thread().is_alive():
            deadline = min(deadline, time.time() + EXIT_SECONDS)
        if time.time() > deadline or (heads and all(one.error and one.due > deadline for one in heads)):
            cause = next((letter.error for letter in heads if letter.error), "")
            log.warning("A notification is kept for the next run, or `agentpark serve`. %s", cause)
            return True
        return not heads

    loop = asyncio.new_event_loop()
    loop.set_default_executor(_Inline())
    try:
        while True:
            with _guard:
                if park not in _news:
                    del _threads[park]
                    return
                _news.discard(park)
            if not _is_served(park):
                loop.run_until_complete(deliver(Store.of(park), is_over))
    except Exception as error:
        log.warning("Notifications are kept for later. %s", explain(park, error))
    finally:
        loop.close()
