from urllib.parse import quote, urlsplit

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field
from starlette.responses import Response

from agentpark.core.errors import NotFound
from agentpark.service import remotes
from agentpark.sidecar.policies import CSP, MEDIA
from agentpark.sidecar.proxy import Relayed, relay, target_of
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import PREFIX_HEADER, Here, Sidecar

router = APIRouter(tags=["remotes"])


class NewRemote(BaseModel):
    host: str = ""
    port: int | None = Field(None, ge=1, le=65535)
    address: str = Field("", description="In place of host and port: `192.168.1.5:8788` or `https://pc.example`.")
    name: str = Field("", max_length=200)
    id: str = ""
    token: str = Field("", max_length=1000, description="What `agentpark token` prints there. It is never given back.")


def _listed(here: Sidecar) -> Json:
    own = urlsplit(here.address)
    default = {"id": "default", "name": "This PC", "host": own.hostname, "port": own.port, "url": here.address}
    return {"remotes": [default, *map(remotes.describe, remotes.list_remotes(here.park))]}


@router.get("/api/remotes")
def list_remotes(here: Here) -> Json:
    """`{remotes: [{id, name, host, port, url}]}`; `default` is this PC. Put `/pcs/ID` before a path to call one."""
    return _listed(here)


@router.post("/api/remotes")
def add(here: Here, body: NewRemote) -> Json:
    given = body.model_dump(exclude={"host", "address"})
    remote = remotes.add_remote(here.park, body.address or body.host, **given)
    return OK | {"remote": remotes.describe(remote)} | _listed(here)


@router.delete("/api/remotes/{id}")
def remove(here: Here, id: str) -> Json:
    remotes.remove_remote(here.park, id)
    return OK | _listed(here)


@router.api_route("/pcs/{pc}/{path:path}", methods=["GET", "HEAD", "POST", "PUT", "DELETE"], include_in_schema=False)
async def on_remote(here: Here, request: Request, pc: str, path: str) -> Response:
    if not path.startswith(("api/", "memories/")) and path != "health":
        raise NotFound("Only /api and /memories are passed on. Open that PC's own address for its editor and apps.")
    return await forward(here, request, pc, f"/{path}")


async def forward(here: Sidecar, request: Request, pc: str, path: str) -> Relayed:
    """The same request, with the remote's token. Its answer can run nothing in our origin."""
    remote = remotes.find_remote(here.park, pc)
    added = {"authorization": f"Bearer {remote.token}".strip(), PREFIX_HEADER: f"/pcs/{quote(pc)}"}
    response = await relay(here.client, request, remote.url + target_of(request, path), added, remote.name)
    if response.status_code == 401:  # which a page would take for the end of its own login
        await response.upstream.aclose()
        raise HTTPException(502, f"{remote.name} refuses its token. Remove the remote, and add it with the right one.")
    kind = response.headers.get("content-type", "").lower()
    if "script" in kind or "css" in kind:
        response.headers["content-type"] = "text/plain"
    elif kind.startswith(("audio/", "video/")):
        response.headers[CSP] = MEDIA
    return response
