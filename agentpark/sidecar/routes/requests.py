from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from agentpark.notebook.views import Views
from agentpark.service.files import link_to
from agentpark.service.runs import pending_requests
from agentpark.service.submit import queue_answer
from agentpark.sidecar.routes.bodies import Json
from agentpark.sidecar.sse import EventStream
from agentpark.sidecar.state import Here, Prefix, ThePark
from agentpark.store import Store

router = APIRouter(prefix="/api", tags=["requests"])


class Reply(BaseModel):
    reply: str | bool = Field(description="One of the request's `choices`, or the answer to its question.")
    text: str | None = Field(None, description="Edited text, to pass on in place of what was approved.")
    comment: str = ""


@router.get("/requests")
def pending(here: Here, prefix: Prefix, limit: Annotated[int | None, Query(ge=1, le=1_000_000)] = None) -> Json:
    """`{requests: [{id, run, graph, node, kind, question, choices, text, parts, created, expires}]}`, oldest first."""
    views = Views(here.store, link_to(here.park, prefix))
    return {"requests": [views.request(request) for request in pending_requests(here.park, limit)]}


@router.get("/requests/{id}")
def request(here: Here, prefix: Prefix, id: str) -> Json:
    return Views(here.store, link_to(here.park, prefix)).request(here.store.requests.get(id))


@router.post("/requests/{id}/answer")
def answer(park: ThePark, id: str, body: Reply) -> Json:
    """Gives the run. The same answer twice changes nothing; another, or a late one, is a 409."""
    return queue_answer(park, id, **dict(body)).to_json()


@router.get("/events", response_class=EventStream)
async def events(here: Here) -> EventStream:
    """`inbox` events `{count, ids}` and `activity` events `{graphs: {ID: state}, started}`, at once and on change."""
    return EventStream(here.topics.follow("park", lambda: _Overview(here.store)))


class _Overview:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._revision: object = None
        self._told: Json = {}

    def changes(self) -> list[tuple[str, Any]]:
        if (revision := self._store.revision()) == self._revision:
            return []
        store, before, self._revision = self._store, self._told, revision
        ids = store.requests.all_pending_ids()
        activity = {"graphs": store.runs.activity(), "started": [graph.graph for graph in store.triggers.started()]}
        self._told = {"inbox": {"count": len(ids), "ids": ids}, "activity": activity}
        return [(name, data) for name, data in self._told.items() if data != before.get(name)]

    def snapshot(self) -> list[tuple[str, Any]]:
        return list(self._told.items())
