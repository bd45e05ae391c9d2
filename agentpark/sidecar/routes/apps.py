from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field
from starlette.responses import RedirectResponse

from agentpark.service import shares
from agentpark.service.apart import apart
from agentpark.service.apps import export_app, list_apps
from agentpark.service.graphs import known_id
from agentpark.sidecar.auth import SHARE_COOKIE, keep_cookie
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import Here, Sidecar
from agentpark.store.access import Share

router = APIRouter(tags=["apps"])


class Export(BaseModel):
    graph: str


class NewShare(BaseModel):
    per_minute: int = Field(
        default=shares.ACTIONS_A_MINUTE, ge=1, le=100_000, description="Actions, of all its visitors."
    )


def _link(here: Sidecar, share: Share) -> Json:
    path = f"/share/{share.secret}"
    about = {"id": share.id, "app": share.app, "per_minute": share.per_minute, "created": share.created}
    return about | {"path": path, "url": here.address + path}


def _app(here: Sidecar, name: str) -> Json:
    links = [_link(here, share) for share in shares.list_shares(here.park, name)]
    return {"id": name, "name": name, "url": f"/apps/{quote(name)}/", "shares": links}


@router.get("/api/apps")
def apps(here: Here) -> Json:
    """`{apps: [{id, name, url, shares: [{id, path, url, per_minute, created}]}]}`."""
    return {"apps": [_app(here, name) for name in list_apps(here.park)]}


@router.post("/api/apps")
def export(here: Here, body: Export) -> Json:
    """Export a graph as an app."""
    return _app(here, apart(export_app, here.park, known_id(here.park, body.graph)).stem)


@router.post("/api/apps/{app}/shares")
def share(here: Here, app: str, body: NewShare | None = None) -> Json:
    """A link that opens this app, and nothing else, to whoever holds it."""
    return _link(here, shares.share_app(here.park, app, (body or NewShare()).per_minute))


@router.delete("/api/apps/{app}/shares/{id}")
def revoke(here: Here, app: str, id: str) -> Json:
    shares.revoke_share(here.park, app, id)
    return OK


@router.get("/share/{secret}", response_class=RedirectResponse, status_code=303)
def visit(here: Here, request: Request, secret: str) -> RedirectResponse:
    """Leads to the link's app, with a cookie that goes to that app alone."""
    if not (found := shares.share_with(here.park, secret)):
        raise HTTPException(401, "This link is not valid, or was revoked. Ask its owner for a new one.")
    response = RedirectResponse(path := f"/apps/{quote(found.app)}/", 303)
    keep_cookie(response, request, SHARE_COOKIE, secret, path)
    return response
