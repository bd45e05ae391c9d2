"""Setting a park up from the pages: examples and capabilities."""

from fastapi import APIRouter
from pydantic import BaseModel

from agentpark.service import examples
from agentpark.service.apart import apart
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import ThePark

router = APIRouter(prefix="/api", tags=["setup"])


class Switch(BaseModel):
    kind: str
    name: str
    enabled: bool


@router.get("/examples")
def list_examples() -> Json:
    """`{examples: [{id, title, about}]}`."""
    return {"examples": examples.list_examples()}


@router.post("/examples/{id}")
def use_example(park: ThePark, id: str) -> Json:
    """Add it as a graph, unless there is one of that name: `{id, trigger, input}`."""
    return examples.use_example(park, id)


@router.get("/capabilities")
def list_capabilities(park: ThePark) -> Json:
    """`{capabilities: [{kind, name, description, source, status, diagnostics}]}`."""
    from agentpark.service import capabilities

    return {"capabilities": apart(capabilities.list_capabilities, park)}


@router.post("/capabilities")
def switch_capability(park: ThePark, body: Switch) -> Json:
    """Turn a tool, MCP server, skill or plugin on or off for the whole park."""
    from agentpark.service import capabilities

    return OK | apart(capabilities.set_enabled, park, body.kind, body.name, body.enabled)
