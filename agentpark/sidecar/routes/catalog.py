from fastapi import APIRouter

from agentpark.service.catalog import catalog, node_template
from agentpark.sidecar.routes.bodies import Json
from agentpark.sidecar.state import ThePark

router = APIRouter(prefix="/api", tags=["catalog"])


@router.get("/tools")
def tools(park: ThePark) -> Json:
    """`{tools: [NAME], details: [{name, description, effect}]}`."""
    found = catalog(park)["tools"]
    return {"tools": [tool["name"] for tool in found], "details": found}


@router.get("/nodes")
def node_types(park: ThePark) -> Json:
    """`{nodes: [{id, name, description, effect, input_num, output_num, accepts, produces, settings}], broken}`."""
    found = catalog(park)
    return {"nodes": found["nodes"], "broken": found["broken"]}


@router.get("/nodes/{type_id}/template")
def template(park: ThePark, type_id: str) -> Json:
    """One type, with the JSON Schema of its `settings` and their `defaults`."""
    return node_template(park, type_id)
