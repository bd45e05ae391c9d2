from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel, Field

from agentpark.core.contract import OWNER
from agentpark.service import memory
from agentpark.service.graphs import describe_node, open_graph
from agentpark.service.nodes import control_node, list_nodes, node_memory
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import Conversation, Prefix, ThePark

router = APIRouter(prefix="/api", tags=["nodes"])
MaxChars = Annotated[int, Query(ge=0, description="The most that `text` holds, from its end.")]


class Control(BaseModel):
    action: str = Field(description="`stop`; for a Clock, Webhook or receiver, also `start` and `status`.")


@router.get("/graphs/{graph}/nodes")
def nodes(park: ThePark, graph: str, conversation: Conversation = OWNER) -> Json:
    """`{graph_id, nodes: [{id, name, type, type_id, state, pending_count, last_message, last_run_at, ...}]}`."""
    return {"graph_id": graph, "nodes": list_nodes(park, graph, conversation)}


@router.get("/graphs/{graph}/nodes/{node}")
def node(park: ThePark, graph: str, node: str) -> Json:
    """`{name, type, type_id, inputs, settings, expressions, effect, working_path, flows_to, flows_to_external}`.

    `flows_to_external` names the nodes that a message to this one may reach, and that may change the world.
    """
    return describe_node(park, open_graph(park, graph), node)


@router.get("/nodes/instances/{node}/memory")
def read_memory(
    park: ThePark,
    prefix: Prefix,
    node: str,
    graph_id: str,
    max_chars: MaxChars = 20_000,
    conversation: Conversation = OWNER,
) -> Json:
    """`{messages: [{id, role, text, parts, created_at}], text, state, last_message, live_message, ...}`."""
    return node_memory(park, graph_id, node, conversation=conversation, max_chars=max_chars, prefix=prefix)


@router.delete("/nodes/instances/{node}/memory")
def clear_memory(park: ThePark, node: str, graph_id: str, conversation: Conversation = OWNER) -> Json:
    """`{ok, deleted}`: how many messages went."""
    return OK | {"deleted": memory.clear_memory(park, graph_id, node, conversation=conversation)}


@router.get("/memory")
def memories(park: ThePark, graph: str | None = None) -> Json:
    """`{memories: [{graph, conversation, node, messages, last}]}`."""
    return {"memories": memory.list_memories(park, graph=graph)}


@router.get("/memory/search")
def search(
    park: ThePark, q: Annotated[str, Query(max_length=1000)], graph: str | None = None, node: str | None = None
) -> Json:
    """`{messages: [{id, graph, conversation, node, role, created, text, parts}]}`, the best first."""
    return {"messages": memory.search_memory(park, q, graph=graph, node=node, limit=50)}


@router.get("/memory/messages")
def messages(
    park: ThePark,
    graph: str,
    node: str,
    conversation: Conversation = OWNER,
    before: Annotated[int | None, Query(ge=0, le=2**53, description="The first id of the page after.")] = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> Json:
    """`{messages}` as a search gives them: the last ones, oldest first. The graph may have been deleted."""
    return {"messages": memory.read_memory(park, graph, node, conversation=conversation, limit=limit, before=before)}


@router.delete("/memory/messages/{id}")
def delete_message(park: ThePark, id: Annotated[int, Path(ge=0, le=2**53)]) -> Json:
    """`{ok, deleted}`: the ids that went. A tool call and its result go together."""
    return OK | {"deleted": memory.delete_message(park, id)}


@router.post("/nodes/instances/{node}/control")
def control(park: ThePark, node: str, graph_id: str, body: Control, conversation: Conversation = OWNER) -> Json:
    """`{ok, state, cancelled}`, or a trigger's status."""
    return OK | control_node(park, graph_id, node, body.action, conversation=conversation)
