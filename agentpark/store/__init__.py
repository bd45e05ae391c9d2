"""The journal, memory and requests for a person. All SQL is here, behind `Store`."""

from __future__ import annotations

import atexit
import os
import threading
from functools import partial

from agentpark.core.park import Park
from agentpark.store.access import Access
from agentpark.store.allowances import Allowances
from agentpark.store.chats import Chats
from agentpark.store.coding import Coding
from agentpark.store.database import Database
from agentpark.store.events import Events
from agentpark.store.memory import Memory
from agentpark.store.outbox import Outbox
from agentpark.store.owners import Owners
from agentpark.store.payloads import Payloads
from agentpark.store.queue import Queue
from agentpark.store.recall import Recall
from agentpark.store.requests import Requests
from agentpark.store.runs import Runs
from agentpark.store.shared import SharedContext
from agentpark.store.spending import Spending
from agentpark.store.steps import Steps
from agentpark.store.triggers import Triggers

_open: dict[Park, Store] = {}
_opening = threading.Lock()


class Store:
    """A park's store. Any thread may use it, and several processes share it."""

    def __init__(self, park: Park) -> None:
        self.park = park
        database = self._database = Database(park.memories / "agentpark.db")
        self._owners = Owners(park.memories / "locks")
        self.payloads = Payloads(database, park.memories / "payloads", park.secrets)
        self.chats = Chats(database)
        self.outbox = Outbox(database, park, self.chats)
        self.runs = Runs(database, self.payloads, self._owners, self.outbox)
        self.steps = Steps(database, self.payloads)
        self.events = Events(database)
        self.requests = Requests(database, self.payloads)
        self.memory = Memory(database, self.payloads)
        self.queue = Queue(database, self._owners)
        self.triggers = Triggers(database)
        self.recall = Recall(database, self.payloads, self.memory)
        self.spending = Spending(database)
        self.allowances = Allowances(database)
        self.access = Access(database)
        self.coding = Coding(database, self.payloads, self._owners)
        self.context = partial(SharedContext, database, self.payloads)
        self.write = database.write
        self.revision = database.revision

    @staticmethod
    def of(park: Park) -> Store:
        """The process's one connection to the park's store."""
        with _opening:
            if park not in _open:
                _open[park] = Store(park)
            return _open[park]

    def close(self) -> None:
        _open.pop(self.park, None)
        self.recall.close()
        self._owners.close()
        self._database.close()


@atexit.register
def close_all() -> None:
    for store in list(_open.values()):
        store.close()


if hasattr(os, "register_at_fork"):
    # A connection must be neither used nor closed across a fork.
    _inherited: list[Store] = []
    os.register_at_fork(after_in_child=lambda: _inherited.extend(_open.pop(park) for park in list(_open)))
