"""The [coding] table of agentpark.toml."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.park import Park


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    max_tasks: int = Field(default=5, ge=1)
    worktrees: Path | None = None

    @classmethod
    def of(cls, park: Park) -> Options:
        try:
            return cls.model_validate(park.settings.get("coding", {}))
        except ValidationError as error:
            raise UsageError(
                f"[coding] in agentpark.toml is wrong. {explain_invalid(error)} It takes max_tasks and worktrees."
            ) from None


def worktrees_folder(park: Park) -> Path:
    """Outside the park: CLIs and test tools look in the folders above for a .env and for settings."""
    from platformdirs import user_state_path

    chosen = Options.of(park).worktrees or user_state_path("agentpark-worktrees", appauthor=False)
    return (park.root / chosen.expanduser()).resolve()
