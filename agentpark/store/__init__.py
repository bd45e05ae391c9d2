"""The journal, memory and requests for a person. All SQL is here, behind `Store`."""

from __future__ import annotations

import atexit
import os
import threading
from functools import partial
from typing import TYPE_CHECKING

from agentpark.core.park import Park
from agentpark.store.access import Access
from agentpark.store.allowances import Allowances
from agentpark.store.chats import Chats
from agentpark.store.coding import Coding
from agentpark.store.database import Database
from agentpark.store.events import Events
from agentpark.store.history import History
from agentpark.store.memory import Memory
from agentpark.store.outbox import Outbox
from agentpark.store.owners import FileLead, FileOwners, Lead, Owners
from agentpark.store.payloads import LargePayloads, Payloads
from agentpark.store.queue import Queue
from agentpark.store.recall import Recall
from agentpark.store.requests import Requests
from agentpark.store.runs import Runs
from agentpark.store.shared import SharedContext
from agentpark.store.spending import Spending
from agentpark.store.sqlite import SqliteDatabase
from agentpark.store.steps import Steps
from agentpark.store.traces import Traces
from agentpark.store.triggers import Triggers

if TYPE_CHECKING:
    from agentpark.store.cluster.parts import Cluster

_open: dict[Park, Store] = {}
_opening = threading.Lock()


class Store:
    """A park's store. Any thread may use it, and several processes share it."""

    def __init__(self, park: Park) -> None:
        self.park = park
        self.cluster = _cluster_of(park)
        database: Database
        if cluster := self.cluster:
            database = cluster.database
            self._owners: Owners = cluster.owners
            self.payloads: Payloads = cluster.payloads
        else:
            database = SqliteDatabase(park.memories / "agentpark.db")
            self._owners = FileOwners(park.memories / "locks")
            self.payloads = Payloads(database, LargePayloads(park.memories / "payloads"), park.secrets)
        self._database = database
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
        self.history = History(database, self.payloads, self.runs, self.steps)
        self.traces = Traces(database)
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

    def has_queue_for(self, graph: str) -> bool:
        """Whether the graph asks for certain workers of a cluster, so that other processes leave its runs to them."""
        return self.cluster is not None and graph in self.cluster.settings.queues

    def lead(self) -> Lead:
        return self.cluster.lead() if self.cluster else FileLead(self.park.memories / "locks" / "host")

    def close(self) -> None:
        _open.pop(self.park, None)
        self.recall.close()
        self._owners.close()
        self._database.close()


def _cluster_of(park: Park) -> Cluster | None:
    """A scratch store, whose memories are outside the park, is never shared."""
    if not ((park.root / "cluster.toml").exists() and park.memories.parent == park.root):
        return None
    from agentpark.store.cluster.parts import Cluster

    return Cluster(park)


@atexit.register
def close_all() -> None:
    for store in list(_open.values()):
        store.close()


if hasattr(os, "register_at_fork"):
    # A connection must be neither used nor closed across a fork.
    _inherited: list[Store] = []
    os.register_at_fork(after_in_child=lambda: _inherited.extend(_open.pop(park) for park in list(_open)))
