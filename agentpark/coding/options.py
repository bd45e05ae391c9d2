"""The [coding] table of agentpark.toml."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from agentpark.core.contract import validated
from agentpark.core.park import Park


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    max_tasks: int = Field(default=5, ge=1)
    worktrees: Path | None = None

    @classmethod
    def of(cls, park: Park) -> Options:
        return validated(
            cls, park.settings.get("coding", {}), "[coding] in agentpark.toml", "It takes max_tasks and worktrees."
        )


def worktrees_folder(park: Park) -> Path:
    """Outside the park: CLIs and test tools look in the folders above for a .env and for settings."""
    from platformdirs import user_state_path

    chosen = Options.of(park).worktrees or user_state_path("agentpark-worktrees", appauthor=False)
    return (park.root / chosen.expanduser()).resolve()
