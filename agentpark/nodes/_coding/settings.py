"""A CodingTask's settings."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from agentpark.core.budget import PaidSettings

AgentName = Literal["claude", "codex", "gemini"]
DEFAULT_SECONDS = 1800


class CodingSettings(PaidSettings):
    agent: AgentName = Field("claude", description="The CLI that does the work.")
    command: str | list[str] | None = Field(
        None, description="Another CLI, in place of `agent`. It may hold {prompt}, {prompt_file} and {model}."
    )
    prompt: str = Field("", description="What to do. The inputs are added to it.")
    role: str = Field("", description="Who the agent is to be, such as 'a strict reviewer'.")
    model: str | None = Field(None, description="The model; the CLI's own choice if unset.")
    repo: Path | None = Field(None, description="The git repository; that of the tasks upstream if unset.")
    base: str | None = Field(None, description="The branch or commit that a first task starts from; HEAD if unset.")
    follows: str | None = Field(None, description="The id of an earlier task to carry on, in its session and worktree.")
    attachments: list[Path] = Field([], description="Files for the agent to read. They are not committed.")
    check: str | None = Field(None, description="A command that has to pass in the worktree, such as 'pytest -q'.")
    repairs: int = Field(2, ge=0, le=20, description="How often a failed check goes back to the agent.")
    approval: Literal["auto", "manual"] = Field("auto", description="With manual, it asks you before it starts.")
    review: bool = Field(False, description="Show you the diff, and ask, before anything downstream starts.")
    allow: list[str] = Field([], description="Commands that need no approval, such as 'npm test *'.")
    priority: int = Field(0, ge=-(10**9), le=10**9, description="Higher goes first when the pool is full.")
    env: list[str] = Field([], description="Further variables to pass on, from the environment or the park's .env.")
    timeout: float | None = Field(
        None, gt=0, description="Seconds that one turn or check may take, without waits; 1800 if unset."
    )

    @field_validator("allow")
    @classmethod
    def _are_patterns(cls, patterns: list[str]) -> list[str]:
        if not all(map(str.strip, patterns)):
            raise ValueError("A pattern is empty. Remove it")
        return patterns
