"""Turns errors into `{"detail": "..."}` with the right status."""

from __future__ import annotations

import json

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from agentpark.core.confine import OffLimits
from agentpark.core.contract import explain_invalid
from agentpark.core.errors import AgentParkError, Conflict, NotFound, StoreError
from agentpark.core.limits import QueueFull
from agentpark.service.webhooks import Refused

# The nearest class counts.
_STATUS: dict[type[Exception], int] = {
    AgentParkError: 400,
    RequestValidationError: 400,
    ClientDisconnect: 400,
    UnicodeError: 400,
    RecursionError: 400,
    OSError: 400,
    Refused: 401,
    OffLimits: 403,
    NotFound: 404,
    Conflict: 409,
    QueueFull: 429,
    StoreError: 503,
}


def explain_errors(app: FastAPI) -> None:
    for kind in _STATUS:
        app.add_exception_handler(kind, _explained)


async def _explained(request: Request, error: Exception) -> Response:
    status = next(_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS)
    match error:
        case RequestValidationError(body=bytes()):
            detail = "The body is not labelled as JSON. Send it with `Content-Type: application/json`."
        case RequestValidationError():
            detail = explain_invalid(error)  # type: ignore[arg-type]
        case UnicodeError():
            detail = "The request holds text that is not valid Unicode. Send it as UTF-8."
        case RecursionError():
            detail = "The request is nested too deeply. Flatten it."
        case OSError():
            detail = f"{error.strerror or error}. Check the path and its permissions."
        case _:
            detail = str(error)
    return Response(json.dumps({"detail": detail}), status, media_type="application/json")
