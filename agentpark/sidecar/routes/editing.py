import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from agentpark.core.errors import AgentParkError
from agentpark.notebook.edits.kinds import Edit
from agentpark.service import editing
from agentpark.service.canvas import drawn, edited, version_of
from agentpark.service.graphs import remove_graph
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.sse import KEEP_ALIVE, KEEP_ALIVE_SECONDS, EventStream, encode
from agentpark.sidecar.state import Here, Sidecar, ThePark

router = APIRouter(prefix="/api", tags=["editing"])
Opened = Annotated[tuple[str, ...], Query(alias="open", description="Boxes to lay out open, as `outer/inner`.")]
LOOK_SECONDS = 0.15
FIRST_WARMING_SECONDS = 0.5  # after the first drawing, which it would slow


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
    return edited(park, "create_graph", body.id, empty=body.empty, source=body.source)


@router.get("/graphs/{graph}")
def read_graph(park: ThePark, graph: str, opened: Opened = ()) -> Json:
    """`{id, version, source, error, outline: {nodes, edges, cells}, diagram, can_undo, can_redo}`, as edits do."""
    return drawn(park, graph, opened)


@router.get("/graphs/{graph}/versions", response_class=EventStream)
def versions(here: Here, graph: str) -> EventStream:
    """A `version` event at first and after each save, whoever made it. It is null while the file is gone."""
    editing.read_graph(here.park, graph)
    return EventStream(_versions(here, graph))


async def _versions(here: Sidecar, graph: str) -> AsyncIterator[str]:
    seen: str | None = ""
    due = time.monotonic() + FIRST_WARMING_SECONDS
    async with aclosing(here.pulse.beats(LOOK_SECONDS / 2, at_most_every=LOOK_SECONDS / 2)) as beats:
        async for _ in beats:
            if (version := await asyncio.to_thread(version_of, here.park, graph)) != seen:
                yield encode(here.park.secrets, seen := version, name="version")
            if time.monotonic() > due:
                due = time.monotonic() + KEEP_ALIVE_SECONDS
                asyncio.get_running_loop().run_in_executor(None, _keep_warm, here, graph)
                yield KEEP_ALIVE


def _keep_warm(here: Sidecar, graph: str) -> None:
    """The process that makes edits takes a second to start, and ends when it is not used."""
    with suppress(AgentParkError, OSError):
        edited(here.park, "read_graph", graph)


@router.delete("/graphs/{graph}")
def delete_graph(park: ThePark, graph: str, version: str | None = None) -> Json:
    """Stop it and move it to the trash: `{ok, trash_id}`."""
    return OK | {"trash_id": remove_graph(park, graph, version)}


@router.post("/trash/{trash_id}/restore")
def restore_graph(park: ThePark, trash_id: str) -> Json:
    return edited(park, "restore_graph", trash_id)


@router.post("/graphs/{graph}/edits")
def edit(park: ThePark, graph: str, body: Edits, opened: Opened = ()) -> Json:
    return edited(park, "apply_edit", graph, body.edits, body.version, opened=opened)


@router.post("/graphs/{graph}/undo")
def undo(park: ThePark, graph: str, body: OnVersion, opened: Opened = ()) -> Json:
    return edited(park, "undo", graph, body.version, opened=opened)


@router.post("/graphs/{graph}/redo")
def redo(park: ThePark, graph: str, body: OnVersion, opened: Opened = ()) -> Json:
    return edited(park, "redo", graph, body.version, opened=opened)
