"""What the owner lets MCP clients do. No tool writes these settings."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, ValidationError

from agentpark.core.contract import explain_invalid
from agentpark.core.errors import UsageError
from agentpark.core.park import Park


class Access(BaseModel):
    model_config = ConfigDict(extra="forbid")

    write_graphs: bool = False
    answer_approvals: bool = False

    @classmethod
    def of(cls, park: Park) -> Access:
        """Read anew for each call, so that switching off takes effect at once."""
        try:
            return cls.model_validate(park.settings.get("mcp_server", {}))
        except ValidationError as error:
            raise UsageError(
                f"[mcp_server] in agentpark.toml is wrong. {explain_invalid(error)} "
                "It takes write_graphs and answer_approvals, each true or false."
            ) from None


def require(park: Park, what: str, *switches: str) -> None:
    access = Access.of(park)
    if off := [f"{switch} = true" for switch in switches if not getattr(access, switch)]:
        raise UsageError(
            f"{what} is switched off for MCP clients. Ask the owner to do it, "
            f"or to set {' and '.join(off)} under [mcp_server] in agentpark.toml."
        )
