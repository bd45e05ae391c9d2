from fastapi import APIRouter
from pydantic import BaseModel, Field

from agentpark.notebook.edits.kinds import Edit
from agentpark.service.apart import apart
from agentpark.service.graphs import edited, remove_graph
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import ThePark

router = APIRouter(prefix="/api", tags=["editing"])


class NewGraph(BaseModel):
    id: str = Field(max_length=200)
    empty: bool = Field(False, description="Without the Trigger and Agent that a new graph has.")
    source: str | None = None


class OnVersion(BaseModel):
    version: str = Field(description="The one that was read. If the file has changed since, the reply is a 409.")


class Edits(OnVersion):
    edits: list[Edit] = Field(max_length=1000, description="Made whole, as one step, or not at all.")


@router.post("/graphs")
def create_graph(park: ThePark, body: NewGraph) -> Json:
    return apart(edited, park, "create_graph", body.id, empty=body.empty, source=body.source)


@router.get("/graphs/{graph}")
def read_graph(park: ThePark, graph: str) -> Json:
    """`{id, version, source, error, outline: {nodes, edges, cells}, diagram, can_undo, can_redo}`, as edits do."""
    return apart(edited, park, "read_graph", graph)


@router.delete("/graphs/{graph}")
def delete_graph(park: ThePark, graph: str, version: str | None = None) -> Json:
    """Stop it and move it to the trash: `{ok, trash_id}`."""
    return OK | {"trash_id": remove_graph(park, graph, version)}


@router.post("/trash/{trash_id}/restore")
def restore_graph(park: ThePark, trash_id: str) -> Json:
    return apart(edited, park, "restore_graph", trash_id)


@router.post("/graphs/{graph}/edits")
def edit(park: ThePark, graph: str, body: Edits) -> Json:
    return apart(edited, park, "apply_edit", graph, body.edits, body.version)


@router.post("/graphs/{graph}/undo")
def undo(park: ThePark, graph: str, body: OnVersion) -> Json:
    return apart(edited, park, "undo", graph, body.version)


@router.post("/graphs/{graph}/redo")
def redo(park: ThePark, graph: str, body: OnVersion) -> Json:
    return apart(edited, park, "redo", graph, body.version)
