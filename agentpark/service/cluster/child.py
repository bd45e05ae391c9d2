"""The process in which a cluster's worker executes a graph's runs. It ends the moment that its session does."""

from __future__ import annotations

import os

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


def _leave(had_stalled: bool) -> None:
    """A cell may stall it on every try, so that counts as a crash."""
    os._exit(1 if had_stalled else BLAMELESS_EXIT)


if __name__ == "__main__":
    PostgresDatabase.on_lost = _leave
    main(FencedStep)
