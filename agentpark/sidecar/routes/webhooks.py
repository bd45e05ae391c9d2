from fastapi import APIRouter, Request

from agentpark.service.graphs import known_id
from agentpark.service.webhooks import LARGEST_BODY, webhook_path
from agentpark.sidecar.limits import bounded
from agentpark.sidecar.routes.bodies import Json
from agentpark.sidecar.state import Here, Sidecar

router = APIRouter(tags=["webhooks"])


@router.post("/hooks/{graph}/{node}")
async def deliver_signed(here: Here, request: Request, graph: str, node: str) -> Json:
    """For a Webhook with a `secret_env`: the body's HMAC stands in for the token."""
    return await deliver(here, request, graph, node, "")


@router.post("/hooks/{graph}/{node}/{token}")
async def deliver(here: Here, request: Request, graph: str, node: str, token: str) -> Json:
    """`{id, status, repeated}`, with `text` and `data` if the Webhook waits for its result."""
    receive = bounded(request.receive, request.headers.get("content-length", ""), LARGEST_BODY)
    body = await Request(request.scope, receive).body()
    return await here.host.webhook(graph, node, token=token, headers=dict(request.headers), body=body)


@router.get("/api/graphs/{graph}/nodes/{node}/webhook")
def address(here: Here, graph: str, node: str) -> Json:
    """`{path, url}` of a Webhook in a started graph."""
    return _address(here, graph, node, renew=False)


@router.post("/api/graphs/{graph}/nodes/{node}/webhook/renew")
def renew(here: Here, graph: str, node: str) -> Json:
    """A new address. The old one stops working."""
    return _address(here, graph, node, renew=True)


def _address(here: Sidecar, graph: str, node: str, *, renew: bool) -> Json:
    path = webhook_path(here.park, known_id(here.park, graph), node, renew=renew)
    return {"path": path, "url": here.address + path}
