import asyncio
import sys

from agentpark.sidecar.children import Children
from agentpark.sidecar.pulse import Pulse
from agentpark.store import Store


def listener(port):
    return [
        sys.executable,
        "-c",
        f"import socket, time; s = socket.create_server(('127.0.0.1', {port})); time.sleep(99)",
    ]


def test_a_child_is_ended_only_when_unused(park):
    async def scenario():
        children = Children(park)
        reaping = asyncio.create_task(children.reap(0.01))
        try:
            async with children.using("one", listener) as child:
                await asyncio.sleep(0.1)
                assert child.process.poll() is None
            while child.process.poll() is None:
                await asyncio.sleep(0.01)
            async with children.using("one", listener) as again:
                assert again.process.poll() is None and again.token != child.token
        finally:
            reaping.cancel()
            children.close()

    asyncio.run(scenario())


def test_listeners_sleep_until_the_store_changes(park):
    store = Store.of(park)

    async def scenario():
        pulse = Pulse(store)
        listeners = [pulse.beats(60) for _ in range(200)]
        for beats in listeners:
            await anext(beats)
        waiting = [asyncio.ensure_future(anext(beats)) for beats in listeners]
        woken, _ = await asyncio.wait(waiting, timeout=0.2)
        assert not woken
        store.runs.create("flow", "main", "script")
        assert all(await asyncio.gather(*waiting))

    asyncio.run(scenario())
