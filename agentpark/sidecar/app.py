"""The application: the routers, behind the guard."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from starlette.responses import JSONResponse

from agentpark.core.jsonio import dumps, encodable
from agentpark.sidecar.errors import explain_errors
from agentpark.sidecar.guard import OPEN, OWN_SECRET, Guard
from agentpark.sidecar.masking import MaskJson
from agentpark.sidecar.routes import ROUTERS
from agentpark.sidecar.state import Sidecar

_ERROR = {
    "description": "The cause, and what to do.",
    "content": {"application/json": {"schema": {"type": "object", "properties": {"detail": {"type": "string"}}}}},
}


class _Json(JSONResponse):
    """Takes all that the journal does. FastAPI's own would fail a whole list for one cut emoji."""

    def render(self, content: Any) -> bytes:
        return encodable(dumps(content)).encode()


def create_app(sidecar: Sidecar, hosts: list[str]) -> FastAPI:
    app = FastAPI(
        title="AgentPark",
        version=version("agentpark"),
        docs_url=None,
        redoc_url=None,
        lifespan=_running,
        default_response_class=_Json,
    )
    app.state.sidecar = sidecar
    for router in ROUTERS:
        app.include_router(router)
    explain_errors(app)
    app.add_middleware(MaskJson, sidecar.park.secrets)
    app.add_middleware(Guard, sidecar.auth, hosts)
    app.openapi = lambda: _spec(app)  # type: ignore[method-assign]
    return app


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    sidecar: Sidecar = app.state.sidecar
    reaping = asyncio.create_task(sidecar.children.reap())
    async with sidecar.host, sidecar.client:
        try:
            yield
        finally:
            reaping.cancel()
            sidecar.children.close()


def _spec(app: FastAPI) -> dict[str, Any]:
    """FastAPI's own, with what the guard and the error handlers add."""
    if app.openapi_schema is None:
        spec = app.openapi_schema = get_openapi(title=app.title, version=app.version, routes=app.routes)
        spec["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path, operations in spec["paths"].items():
            for operation in operations.values():
                operation["security"] = [] if path in OPEN or path.startswith(OWN_SECRET) else [{"token": []}]
                operation["responses"].pop("422", None)
                operation["responses"]["4XX"] = _ERROR
    return app.openapi_schema
