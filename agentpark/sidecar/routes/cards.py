from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from agentpark.core.contract import OWNER
from agentpark.service.cards import GraphCards, perform
from agentpark.service.graphs import open_graph
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.sse import EventStream
from agentpark.sidecar.state import Conversation, Here, Prefix, ThePark

router = APIRouter(prefix="/api/graphs/{graph}", tags=["cards"])
Picked = Annotated[str | None, Query(description="Show this run, as after the bar's `pick`.")]


class Attachment(BaseModel):
    name: str
    data: str = Field(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$", description="Base64.")


class Action(BaseModel):
    """The `detail` of a card's or the bar's `action` event."""

    action: Literal[
        "run",
        "run_from_here",
        "retry",
        "pause",
        "continue",
        "stop",
        "pin",
        "unpin",
        "send",
        "answer",
        "merge",
        "discard",
    ]
    node: str | None = None
    text: str | None = None
    files: list[Attachment] = Field([], max_length=100)
    only: bool = Field(False, description="For `send`: keep the message to this node.")
    trace_id: str | None = Field(None, description="For `send`: the run's id, so that a repeat makes one run.")
    run: str | None = Field(None, description="For `continue`: the picked run.")
    request: str = ""
    reply: str = ""
    comment: str = ""


@router.get("/cards")
def cards(park: ThePark, prefix: Prefix, graph: str, conversation: Conversation = OWNER, run: Picked = None) -> Json:
    """`{names, cards: {NAME: view}, bar}`: the `view` of each `<agentpark-card>` and of `<agentpark-run-bar>`."""
    return GraphCards(park, graph, conversation, run, prefix).view()


@router.get("/events", response_class=EventStream)
def card_events(
    here: Here, prefix: Prefix, graph: str, conversation: Conversation = OWNER, run: Picked = None
) -> EventStream:
    """`cards` events as `GET cards` gives them: whole at first, then with only the cards that changed.

    Each item of a `text` event's list goes to `stream()` of the card named by its `node`.
    """
    open_graph(here.park, graph)
    key = (graph, conversation, here.store.runs.get(run).id if run else None, prefix)
    return EventStream(here.topics.follow(key, lambda: GraphCards(here.park, *key)))


@router.post("/actions")
def act(park: ThePark, graph: str, body: Action, conversation: Conversation = OWNER) -> Json:
    """`{ok, run}`: the id of the run that it began or carried on, if any."""
    run = perform(park, graph, conversation, body.model_dump())
    return OK | {"run": run.id if run else None}
