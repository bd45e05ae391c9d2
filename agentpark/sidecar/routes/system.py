import os
from importlib.metadata import version

from fastapi import APIRouter

from agentpark.sidecar.routes.bodies import OK, Json
from agentpark.sidecar.state import Here

router = APIRouter(tags=["system"])
_BOOT = os.urandom(4).hex()


@router.head("/health", include_in_schema=False)
@router.get("/health")
async def health() -> Json:
    """`{ok, status, boot}`. `boot` changes with each restart."""
    return OK | {"status": "ok", "boot": _BOOT}


@router.get("/api/system")
def about(here: Here) -> Json:
    """`{version, park, address}`. `address` is the one to give another device."""
    return {"version": version("agentpark"), "park": str(here.park.root), "address": here.address}


@router.post("/api/system/restart")
async def restart(here: Here) -> Json:
    """Running steps may finish first, and every run goes on afterwards. The address stays."""
    here.restart()
    return OK
