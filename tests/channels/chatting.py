"""What the tests of channels share."""

import asyncio
import json
import threading
from contextlib import contextmanager

from agentpark.notebook.plan import Plan
from agentpark.service.channels import log_in
from agentpark.service.host import Host
from agentpark.store import Store
from tests.service.hosting import runs_of, until


def add_settings(park, table, **values):
    with (park.root / "agentpark.toml").open("a") as file:
        file.write("\n".join([f"[{table}]", *(f"{name} = {json.dumps(value)}" for name, value in values.items()), ""]))


class NoWorkers:
    """Leaves runs in the queue, for tests of what is accepted."""

    def __init__(self, *_):
        pass

    def dispatch(self):
        pass

    async def sweep(self):
        pass

    close = sweep


@contextmanager
def serving(park, *, workers=True):
    started, over = threading.Event(), threading.Event()

    async def main():
        async with Host(park, **({} if workers else {"dispatcher": NoWorkers})):
            started.set()
            await until(over.is_set, 120)

    (thread := threading.Thread(target=asyncio.run, args=(main(),))).start()
    try:
        assert started.wait(30)
        yield
    finally:
        over.set()
        thread.join()


def accepted(park, graph="flow"):
    """Each run's conversation, first node and input, oldest first."""
    records = [run.record for run in runs_of(park, graph)]
    plans = [Plan.load(Store.of(park), record.plan) for record in records]
    return [(record.conversation, plan.start, plan.input) for record, plan in zip(records, plans, strict=True)]


def is_quiet(park, telegram=None):
    """All that was said has been dealt with, and all replies have gone."""
    store = Store.of(park)
    return not ((telegram and telegram.updates) or store.chats.accounts_with_arrivals() or store.outbox.heads())


def stored(park):
    return b"".join(file.read_bytes() for file in park.memories.glob("*") if file.is_file())


class Person:
    def __init__(self, *answers):
        self.answers, self.heard, self.codes = list(answers), [], []
        self.say, self.show_qr = self.heard.append, self.codes.append

    async def ask(self, question, *, secret=False):
        return self.answers.pop(0)

    def logs_in(self, park, account):
        return asyncio.run(log_in(park, account, self))
