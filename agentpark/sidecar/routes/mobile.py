"""The phone's routes. `pc` is `local` or a remote's id."""

import asyncio
import json
import socket
from collections.abc import Callable

from fastapi import APIRouter, HTTPException, Request
from httpx import HTTPError
from pydantic import AliasChoices, Field

from agentpark.core.contract import OWNER
from agentpark.core.errors import UsageError
from agentpark.core.park import Park
from agentpark.service.graphs import list_graphs
from agentpark.service.nodes import list_nodes, node_memory, pending_count, send_message
from agentpark.service.remotes import THIS_PC, list_remotes
from agentpark.sidecar.routes.bodies import OK, Json, Payload, Sending
from agentpark.sidecar.routes.nodes import MaxChars
from agentpark.sidecar.routes.remotes import forward
from agentpark.sidecar.state import Conversation, Here, Prefix, Sidecar, ThePark

router = APIRouter(prefix="/api/mobile/pcs", tags=["mobile"])


class Say(Sending):
    payload: Payload = Field(validation_alias=AliasChoices("payload", "message"))


def _instance(park: Park) -> Json:
    return {"id": "default", "name": park.root.name, "path": str(park.root)}


async def _on(here: Sidecar, request: Request, pc: str, locally: Callable[[], Json]) -> Json:
    if pc in THIS_PC:
        return await asyncio.to_thread(locally)
    path = request.scope["path"].replace(f"/pcs/{pc}/", "/pcs/local/", 1)
    upstream = (await forward(here, request, pc, path)).upstream
    try:
        answer = dict(json.loads(await upstream.aread()))
    except (HTTPError, ValueError, TypeError):
        raise HTTPException(502, f"'{pc}' does not answer as an AgentPark. Check its address.") from None
    finally:
        await upstream.aclose()
    if upstream.is_error:
        raise HTTPException(upstream.status_code, answer.get("detail"))
    return answer | {"pc_id": pc} if "pc_id" in answer else answer


@router.get("")
def pcs(park: ThePark) -> Json:
    """`{pcs: [{id, name, instance_count, instances}]}`: this PC, then the remotes, which are not contacted."""
    found = [("local", socket.gethostname(), _instance(park))]
    found += [(r.id, r.name, {"id": "default", "name": r.name, "path": r.url}) for r in list_remotes(park)]
    return {"pcs": [{"id": id, "name": name, "instance_count": 1, "instances": [one]} for id, name, one in found]}


@router.get("/{pc}/graphs")
async def graphs(here: Here, request: Request, pc: str) -> Json:
    """`{pc_id, instances: [{id, name, path, graphs}]}`."""

    def locally() -> Json:
        instance = _instance(here.park)
        place = {f"instance_{key}": value for key, value in instance.items()}
        found = [graph | place | {"display_name": graph["name"]} for graph in list_graphs(here.park)]
        return {"pc_id": pc, "instances": [instance | {"graphs": found}]}

    return await _on(here, request, pc, locally)


@router.get("/{pc}/graphs/{graph}/nodes")
async def nodes(here: Here, request: Request, pc: str, graph: str, conversation: Conversation = OWNER) -> Json:
    """`{pc_id, graph_id, nodes}`."""
    about = {"pc_id": pc, "graph_id": graph}
    return await _on(here, request, pc, lambda: about | {"nodes": list_nodes(here.park, graph, conversation)})


@router.get("/{pc}/graphs/{graph}/nodes/{node}/conversation")
async def read_conversation(
    here: Here,
    request: Request,
    prefix: Prefix,
    pc: str,
    graph: str,
    node: str,
    max_chars: MaxChars = 20_000,
    conversation: Conversation = OWNER,
) -> Json:
    """As the node's memory."""
    options: Json = {"conversation": conversation, "max_chars": max_chars, "prefix": prefix}
    return await _on(here, request, pc, lambda: node_memory(here.park, graph, node, **options))


@router.post("/{pc}/graphs/{graph}/nodes/{node}/messages")
async def say(here: Here, request: Request, pc: str, graph: str, node: str, body: Say) -> Json:
    """`{ok, queued, trace_id, pending_count}`."""

    def locally() -> Json:
        if body.payload is None:
            raise UsageError("There is no message. Send it as `payload`.")
        run = send_message(here.park, graph, node, body.payload, is_chat=True, **body.options())
        waiting = pending_count(here.park, graph, node, body.conversation)
        return OK | {"queued": True, "trace_id": run.id, "pending_count": waiting}

    return await _on(here, request, pc, locally)
