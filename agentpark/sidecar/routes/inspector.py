from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from agentpark.core.contract import NodeState
from agentpark.service import forks
from agentpark.service.compare import Comparison
from agentpark.service.model_requests import model_request
from agentpark.service.timeline import Timeline
from agentpark.service.trends import trends
from agentpark.sidecar.routes.bodies import Json
from agentpark.sidecar.routes.runs import LARGEST_NUMBER
from agentpark.sidecar.state import Here, Prefix, ThePark

router = APIRouter(prefix="/api", tags=["runs"])
Limit = Annotated[int, Query(ge=1, le=1000)]
Parent = Annotated[str, Query(description="A step's path. Empty for the run's own nodes.")]


class Branching(BaseModel):
    edited: bool = Field(False, description="Use the file as it is now, not the source that the run began with.")
    set: Json = {}
    trace_id: str | None = Field(None, description="The new run's id. Sending one twice makes one run.")


class Retry(Branching):
    node: str


class Fork(Branching):
    node: str | None = Field(None, description="The node whose input changes. The run's start if unset.")
    text: str | None = Field(None, description="Replaces the input's text. Its files stay.")


@router.get("/runs/{id:path}/overview")
def overview(park: ThePark, prefix: Prefix, id: str, seen: str | None = None) -> Json:
    """A run without its steps. With the last `version` as `seen`, an unchanged run gives only that."""
    return Timeline(park, id, prefix).overview(seen)


@router.get("/runs/{id:path}/steps")
def steps(
    park: ThePark,
    id: str,
    parent: Parent = "",
    status: Annotated[NodeState | None, Query(description="List those in this state, at any depth.")] = None,
    after: Annotated[int, Query(ge=0, le=LARGEST_NUMBER, description="The `next` of the page before.")] = 0,
    limit: Limit = 100,
) -> Json:
    """`{steps, next}`, each with its `spans`: its tries, the pauses between them, and its waits."""
    return Timeline(park, id).steps(parent, status=status, after=after, limit=limit)


@router.get("/runs/{id:path}/step")
def step(park: ThePark, prefix: Prefix, id: str, path: str) -> Json:
    """One step's inputs, settings, outputs, tool calls, error and usage."""
    return Timeline(park, id, prefix).step(path)


@router.get("/runs/{id:path}/model-request")
def request_of_turn(park: ThePark, id: str, path: str) -> Json:
    """What the model was sent in one of a step's `turns`."""
    return model_request(park, id, path)


@router.get("/runs/{id:path}/board")
def board(park: ThePark, id: str, limit: Limit = 30) -> Json:
    """`{columns}`: the run's tasks by state, at most `limit` of each."""
    return Timeline(park, id).board(limit)


@router.get("/runs/{id:path}/reach")
def reach(park: ThePark, id: str, node: str | None = None, edited: bool = False) -> Json:
    """`{nodes}` that a retry or a fork at `node` may run, each with its `effect`."""
    return {"nodes": forks.fork(park, id, node=node, edited=edited).reach()}


@router.post("/runs/{id:path}/retry")
def retry(park: ThePark, id: str, body: Retry) -> Json:
    """Queue a new run of `node` and its descendants. The other nodes give what they gave in this run."""
    return forks.retry_from(park, id, body.node, edited=body.edited, set=body.set).queue(body.trace_id).to_json()


@router.post("/runs/{id:path}/fork")
def fork(park: ThePark, id: str, body: Fork) -> Json:
    """Queue a new run like this one, with another input."""
    branch = forks.fork(park, id, body.text, node=body.node, edited=body.edited, set=body.set)
    return branch.queue(body.trace_id).to_json()


@router.get("/compare")
def compare(park: ThePark, a: str, b: str) -> Json:
    """`{a, b, diff}`: both runs, and how their notebooks and `mo.ui` values differ."""
    return Comparison(park, a, b).overview()


@router.get("/compare/nodes")
def compare_nodes(park: ThePark, a: str, b: str, parent: Parent = "", after: str = "a0", limit: Limit = 100) -> Json:
    """`{nodes, next}`: each step in both runs, and what `changed`."""
    return Comparison(park, a, b).nodes(parent, after=after, limit=limit)


@router.get("/compare/diff")
def compare_step(park: ThePark, a: str, b: str, path: str) -> Json:
    """`{diff}`: a unified diff of one step's input, settings, output and error."""
    return {"diff": Comparison(park, a, b).diff(path)}


@router.get("/trends")
def cost_and_failures(park: ThePark, days: int = 30, graph: str | None = None, zone: str | None = None) -> Json:
    """`{total, days, graphs, models}`. `cost` is null where a call had no price; `known_cost` is that of the others."""
    return trends(park, days=days, graph=graph, zone=zone)


@router.get("/run-graphs")
def graphs_with_runs(here: Here) -> Json:
    """`{graphs}`: the names of all that have runs, scripts and deleted graphs too."""
    return {"graphs": here.store.history.graphs()}
