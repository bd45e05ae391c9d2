"""The `[service]` table of agentpark.toml."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, Field

from agentpark.core.contract import validated
from agentpark.core.errors import AgentParkError
from agentpark.core.park import Park


class QueueFull(AgentParkError):
    """A graph has as many queued runs as it may."""


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    max_runs: int = Field(256, ge=1, description="Runs at once, in all.")
    max_runs_per_graph: int = Field(16, ge=1, description="Runs at once of one graph.")
    max_queued: int = Field(10_000, ge=1, description="Queued runs of one graph.")
    max_workers: int = Field(16, ge=1, description="Graphs at work at once; each has a process.")
    idle_seconds: float = Field(30, ge=0, description="How long an idle worker is kept.")
    stop_seconds: float = Field(5, gt=0, le=8, description="How long a stopped run may go on before it is killed.")
    shutdown_seconds: float = Field(20, ge=0, description="How long running steps may take to finish at shutdown.")

    @classmethod
    def of(cls, park: Park) -> Limits:
        return validated(cls, park.settings.get("service", {}), f"[service] in {park.root / 'agentpark.toml'}")
