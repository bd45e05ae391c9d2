"""The parts of a store that differ in a cluster."""

from __future__ import annotations

from agentpark.core.park import Park
from agentpark.store.cluster.handovers import Handovers
from agentpark.store.cluster.payloads import SharedPayloads
from agentpark.store.cluster.postgres import PostgresDatabase
from agentpark.store.cluster.sessions import SessionLead, SessionOwners
from agentpark.store.cluster.settings import ClusterSettings
from agentpark.store.cluster.shelves import shelf_of


class Cluster:
    def __init__(self, park: Park) -> None:
        settings = self.settings = ClusterSettings.of(park)
        self.database = PostgresDatabase(park, settings)
        self.owners = SessionOwners(self.database)
        self.payloads = SharedPayloads(self.database, park, shelf_of(park, settings))
        self.handovers = Handovers(self.database)

    def lead(self) -> SessionLead:
        return SessionLead(self.database, self.settings.heartbeat_seconds)
