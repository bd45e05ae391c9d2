import asyncio

from fastapi import APIRouter
from pydantic import AliasChoices, Field

from agentpark.core.errors import UsageError
from agentpark.service import triggers
from agentpark.service.graphs import known_id, list_graphs
from agentpark.service.nodes import send_message
from agentpark.sidecar.routes.bodies import LONGEST_WAIT, OK, Json, Payload, Sending
from agentpark.sidecar.state import Here, ThePark

router = APIRouter(prefix="/api/graphs", tags=["graphs"])


class NewRun(Sending):
    node: str | None = Field(None, description="Where to start; the graph's trigger if unset.")
    input: Payload = None
    set: Json = Field({}, description="Values of `mo.ui` elements, by variable.")
    wait: float = Field(0, ge=0, le=LONGEST_WAIT, description="Seconds to wait for the run to end or to ask.")


class Emit(Sending):
    from_id: str = Field(min_length=1, validation_alias=AliasChoices("from_id", "from"), description="Receives it.")
    payload: Payload = Field(validation_alias=AliasChoices("payload", "input"))
    wait: float = Field(0, ge=0, le=LONGEST_WAIT, description="Seconds to wait; the reply then has the `run`.")


@router.get("")
def graphs(park: ThePark) -> Json:
    """`{graphs: [{id, name, updated_at, state, started, error}]}`. `state` is that of the owner's newest run."""
    return {"graphs": list_graphs(park)}


@router.post("/{graph}/emit")
async def emit(here: Here, graph: str, body: Emit) -> Json:
    """Send a message to a node: `{ok, queued, trace_id, request_id}`. It is on disk before the reply."""
    if body.payload is None:
        raise UsageError("There is no message. Send it as `payload`.")
    run = await asyncio.to_thread(send_message, here.park, graph, body.from_id, body.payload, **body.options())
    reply = OK | {"queued": True, "trace_id": run.id, "request_id": run.id}
    return reply | {"run": (await here.host.at_rest(run, body.wait)).to_json()} if body.wait else reply


@router.post("/{graph}/runs")
async def start_run(here: Here, graph: str, body: NewRun) -> Json:
    """Queue a run, and give it as `GET /api/runs/{id}` does."""
    run = await asyncio.to_thread(send_message, here.park, graph, body.node, body.input, set=body.set, **body.options())
    return (await here.host.at_rest(run, body.wait)).to_json()


@router.post("/{graph}/runner/start")
def start_graph(park: ThePark, graph: str) -> Json:
    """Arm the graph's triggers. The reply is its status."""
    return OK | {"graph_id": graph} | triggers.start_graph(park, known_id(park, graph))


@router.post("/{graph}/runner/stop")
def stop_graph(park: ThePark, graph: str) -> Json:
    """Disarm them. Runs that were accepted go on."""
    return OK | {"graph_id": graph} | triggers.stop_graph(park, known_id(park, graph))


@router.get("/{graph}/runner/status")
def graph_status(park: ThePark, graph: str) -> Json:
    """`{started, error, queued, triggers: [{node, type_id, state, next, next_local, remaining, fired, count}]}`."""
    return OK | {"graph_id": graph} | triggers.graph_status(park, known_id(park, graph))
