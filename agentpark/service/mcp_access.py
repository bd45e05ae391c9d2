"""What the owner lets MCP clients do. No tool writes these settings."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict

from agentpark.core.contract import validated
from agentpark.core.errors import UsageError
from agentpark.core.park import Park


class Access(BaseModel):
    model_config = ConfigDict(extra="forbid")

    write_graphs: bool = False
    answer_approvals: bool = False

    @classmethod
    def of(cls, park: Park) -> Access:
        """Read anew for each call, so that switching off takes effect at once."""
        return validated(
            cls,
            park.settings.get("mcp_server", {}),
            "[mcp_server] in agentpark.toml",
            "It takes write_graphs and answer_approvals, each true or false.",
        )


def require(park: Park, what: str, *switches: str) -> None:
    access = Access.of(park)
    if off := [f"{switch} = true" for switch in switches if not getattr(access, switch)]:
        raise UsageError(
            f"{what} is switched off for MCP clients. Ask the owner to do it, "
            f"or to set {' and '.join(off)} under [mcp_server] in agentpark.toml."
        )
