"""Hosts for tests, in this process or in one of their own."""

import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager

from agentpark.core.processes import kill_tree
from agentpark.notebook.graph import run_of
from agentpark.service.host import Host
from agentpark.store import Store

# For a notebook's setup cell. Workers run in the park's folder.
STEPS = """
import os, time
from pathlib import Path

def note(text):
    with open("log", "a") as log:
        log.write(text + "\\n")

@node(effect="paid")
def work(text: str) -> str:
    note(text)
    while Path("hold-" + text).exists():
        time.sleep(0.01)
    return text
"""


def configure(park, **limits):
    lines = [f"{name} = {value}" for name, value in limits.items()]
    (park.root / "agentpark.toml").write_text("\n".join(["[service]", *lines]))


def logged(park):
    log = park.root / "log"
    return log.read_text().split() if log.exists() else []


def runs_of(park, graph="flow"):
    store = Store.of(park)
    return [run_of(store, record) for record in reversed(store.runs.newest(graph=graph, limit=10_000))]


def hosted(park, scenario, **options):
    async def main():
        async with Host(park, **options) as host:
            return await scenario(host)

    return asyncio.run(main())


async def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        await asyncio.sleep(0.01)


@contextmanager
def host_process():
    code = """
import asyncio
from agentpark import Park
from agentpark.service.host import Host

async def main():
    async with Host(Park.find()):
        await asyncio.Event().wait()

asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_tree(process.pid)
