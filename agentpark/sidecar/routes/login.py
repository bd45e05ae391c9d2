from dataclasses import asdict

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from agentpark.service import devices
from agentpark.sidecar.auth import keep_cookie, unauthorised
from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import Here, ThePark

router = APIRouter(prefix="/api", tags=["login"])


class Login(BaseModel):
    token: str = ""
    code: str = Field("", description="A one-time pairing code, in place of the token.")
    name: str = Field("A browser", max_length=100, description="How the list of devices shows it.")


@router.post("/login")
async def log_in(here: Here, request: Request, response: Response, body: Login) -> Json:
    """Sets this browser's cookie, which stands in for the token until its device is revoked."""
    known = here.auth.by_cookie(request)
    device = known.device if known else None
    if not here.auth.accepts(request, body.code or body.token.strip(), or_code=bool(body.code)) and not device:
        if body.code:
            raise unauthorised("That code was used, or has expired. `agentpark devices pair` makes another.")
        raise unauthorised("That is not the token. `agentpark token` prints it.")
    if device is None:
        device, key = devices.add_device(here.park, body.name)
        keep_cookie(response, request, here.auth.cookie, key)
    return OK | {"device": asdict(device)}


@router.post("/logout")
def log_out(here: Here, request: Request, response: Response) -> Json:
    if device := request.scope["caller"].device:
        devices.revoke_device(here.park, device.id)
    response.delete_cookie(here.auth.cookie)
    return OK


@router.get("/devices")
def list_devices(park: ThePark, request: Request) -> Json:
    """`{devices: [{id, name, created, current}]}`."""
    current = request.scope["caller"].device
    return {"devices": [asdict(device) | {"current": device == current} for device in devices.list_devices(park)]}


@router.post("/devices/pair")
def pair(here: Here) -> Json:
    """`{url, qr, seconds}`: a link that logs one browser in, and its QR code as a data URL."""
    import segno

    url = devices.pairing_link(here.park, here.address)
    return {"url": url, "qr": segno.make_qr(url).png_data_uri(scale=6), "seconds": devices.CODE_SECONDS}


@router.delete("/devices/{id}")
def revoke(park: ThePark, id: str) -> Json:
    devices.revoke_device(park, id)
    return OK
