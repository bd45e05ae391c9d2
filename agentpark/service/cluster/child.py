"""The process in which a cluster's worker executes a graph's runs. It ends the moment that its session does."""

from __future__ import annotations

import os
from functools import partial

from agentpark.service.worker import HeldStep, main
from agentpark.service.workers import BLAMELESS_EXIT
from agentpark.store.cluster.postgres import PostgresDatabase


class FencedStep(HeldStep):
    """An external step needs a commit before it starts. This keeps the others from starting in a lost run too."""

    __slots__ = ()

    def _begin(self) -> None:
        if cluster := self.execution.store.cluster:
            cluster.database.confirm()
        super()._begin()


if __name__ == "__main__":
    PostgresDatabase.on_lost = partial(os._exit, BLAMELESS_EXIT)
    main(FencedStep)
