"""The host's parts for channels: one poller for each account that something listens to, and the notifier."""

from __future__ import annotations

import asyncio
import time
from typing import TYPE_CHECKING

from agentpark.channels.accounts import open_channel
from agentpark.channels.contract import Account, Channel, ChannelError
from agentpark.channels.courier import deliver, explain, log, service_lock
from agentpark.core.errors import StoreError
from agentpark.core.jsonio import dumps
from agentpark.core.limits import QueueFull
from agentpark.nodes._channels import ReceiverSettings
from agentpark.service.inbound import Handling, receivers
from agentpark.store import Store
from agentpark.store.chats import Arrival

if TYPE_CHECKING:
    from agentpark.service.host import Host

LOOK_SECONDS = 0.25
POLL_SECONDS = 35
RETRY_SECONDS = (2.0, 2.0, 30.0)  # after the first failure in a row, the second, and each later one


async def notify(host: Host) -> None:
    with await asyncio.to_thread(service_lock(host.park).acquire, timeout=1):
        await deliver(host.store)


async def listen(host: Host) -> None:
    """Keep a poller for each account that has a receiver, an open pairing code, or a request that it may answer."""
    store = host.store
    running: dict[str, tuple[Account, asyncio.Task[None]]] = {}
    seen, wanted = None, set[str]()
    try:
        while True:
            if (revision := (store.revision(), time.time() // 10)) != seen:  # codes expire unwritten
                seen, wanted = revision, wanted_accounts(store)
            channels = {name: channel for name in wanted if (channel := _pollable(store, name))}
            for name, (account, task) in list(running.items()):
                if task.done() or name not in channels or channels[name].account != account:
                    task.cancel()
                    await asyncio.gather(running.pop(name)[1], return_exceptions=True)
            for name in channels.keys() - running.keys():
                running[name] = channels[name].account, asyncio.create_task(_serve(store, channels[name]))
            await asyncio.sleep(LOOK_SECONDS)
    finally:
        for _, task in running.values():
            task.cancel()
        await asyncio.gather(*(task for _, task in running.values()), return_exceptions=True)


def wanted_accounts(store: Store) -> set[str]:
    chats = store.chats
    return {
        *receivers(store),
        *store.outbox.accounts_asking(),
        *chats.accounts_pairing(),
        *chats.accounts_with_arrivals(),
    }


def _pollable(store: Store, account: str) -> Channel | None:
    try:
        channel = open_channel(store.park, account)
    except Exception as error:
        _note_error(store, account, error)
        return None
    return channel if channel.can("poll") else None


def _note_error(store: Store, account: str, error: Exception) -> None:
    if (said := explain(store.park, error)) != store.chats.state(account).error:
        log.warning("%s", said)
        store.chats.set_state(account, error=said)


async def _serve(store: Store, channel: Channel) -> None:
    account, news = channel.account.name, asyncio.Event()
    busy: dict[str, asyncio.Task[None]] = {}
    async with asyncio.TaskGroup() as group:
        group.create_task(_poll(store, channel, news))
        while True:  # a chat's messages go in order, and a slow file holds up no other chat
            news.clear()
            busy = {chat: task for chat, task in busy.items() if not task.done()}
            for arrival in store.chats.arrivals(account):
                if arrival.chat not in busy:
                    busy[arrival.chat] = group.create_task(_handle(store, channel, arrival))
                    busy[arrival.chat].add_done_callback(lambda _: news.set())
            await news.wait()


async def _poll(store: Store, channel: Channel, news: asyncio.Event) -> None:
    account, failures = channel.account.name, 0
    store.chats.set_state(account, error="")
    while True:
        began = time.monotonic()
        try:
            if await _poll_once(store, channel):
                news.set()
            else:  # a service that answers at once must not be asked without pause
                await asyncio.sleep(began + LOOK_SECONDS - time.monotonic())
            failures = 0
        except Exception as error:
            _note_error(store, account, error)
            asked = error.retry_after if isinstance(error, ChannelError) else 0
            await asyncio.sleep(max(RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)], asked))
            failures += 1


async def _poll_once(store: Store, channel: Channel) -> bool:
    account, identity = channel.account.name, channel.identity
    waits = [ReceiverSettings(**one.settings).poll_timeout_seconds for one in receivers(store).get(account, ())]
    state = store.chats.state(account)
    cursor = state.cursor if state.identity == identity else ""
    messages, cursor = await channel.poll(cursor, min(waits, default=POLL_SECONDS))
    bodies = [dumps(message.model_dump()).encode(errors="replace").decode() for message in messages]
    rows = [(one.id, one.chat, store.park.secrets.mask_json(body)) for one, body in zip(messages, bodies, strict=True)]
    await asyncio.to_thread(store.chats.receive, account, identity, cursor, rows)
    return bool(rows)


async def _see_through(handling: Handling) -> None:
    while True:
        try:
            return await handling.finish()
        except (QueueFull, StoreError, OSError) as error:
            passing = error
        except Exception:
            handling.give_up()
            raise
        try:
            _note_error(handling.store, handling.channel.account.name, passing)
            await asyncio.sleep(RETRY_SECONDS[0])
        except BaseException:  # whoever takes it up again fetches its files anew
            handling.give_up()
            raise


async def _handle(store: Store, channel: Channel, arrival: Arrival) -> None:
    try:
        await _see_through(Handling(store, channel, arrival))
    except StoreError:  # it stays in the inbox
        await asyncio.sleep(RETRY_SECONDS[0])
    except Exception as error:  # it would fail again, and hold up its chat for ever
        _note_error(store, channel.account.name, error)
        if store.chats.settle(arrival.key) and store.chats.of_conversation(
            to := f"{channel.account.name}:{arrival.chat}"
        ):
            store.outbox.add(f"reply {arrival.key}", [to], "text", text="Sorry, that message could not be taken.")
